#include "modelorder/sinusoids/model.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/sinusoids/grid_sums.hpp"

namespace modelorder::sinusoids {
namespace {

// A decay is cut off here, far below rounding error and above the slow subnormal numbers.
constexpr double kDeepestDecay = -100;

template <typename Scalar>
Vec<Scalar> grid_residual(Context& context, const Record<Scalar>& record,
                          const Model<Scalar>& model, const WaveTables<Scalar>& tables) {
  Vec<Scalar> result = tables.synthesise(context);
  result = record.y - result;
  subtract_trend<Scalar>(record.sampling, model.trend, result);
  return result;
}

template <typename Scalar>
NormalEquations from_closed_forms(Context& context, const Record<Scalar>& record,
                                  const Model<Scalar>& model) {
  const Sampling& sampling = record.sampling;
  const WaveTables<Scalar> tables(sampling, model.tones);
  Vec<Scalar> x = model.noise->whitened(grid_residual(context, record, model, tables));
  const double rss = x.squaredNorm();
  if (model.noise->order()) x = lagged_noise(model).adjoint(x);

  Vector gradient(model.n_trend() + 4 * model.order());
  gradient.tail(4 * model.order()) = tables.correlate(context, x);
  Scalar* trend = reinterpret_cast<Scalar*>(gradient.data());
  for (Index m = 0; m <= model.degree(); ++m) {
    if (m) x.array() *= sampling.centred(sampling.u);
    trend[m] = x.sum();
  }
  return {closed_form_gram(context, sampling, model), std::move(gradient), rss};
}

template <typename Scalar>
NormalEquations from_columns(Context& context, const Record<Scalar>& record,
                             const Model<Scalar>& model) {
  const Sampling& sampling = record.sampling;
  const Index n_columns = model.n_trend() + 4 * model.order();
  Vector coefficients(model.n_linear());
  coefficients.head(model.n_trend()) = as_real<Scalar>(model.trend);
  for (Index j = 0; j < model.order(); ++j) {
    const Complex a = model.tones[j].amplitude;
    coefficients.segment<2>(model.n_trend() + 2 * j) << a.real(), a.imag();
  }
  const auto fill = [&](Index first, Eigen::Ref<Mat<Scalar>> block) {
    fill_columns<Scalar>(sampling, model, sampling.u.segment(first, block.rows()), block);
  };
  return streamed_sums<Scalar>(context, record, *model.noise,
                               {std::move(coefficients), {sampling.size, n_columns, fill}});
}

}  // namespace

void waveform(Complex z, const double* __restrict u, Index count, double* __restrict real,
              double* __restrict imaginary) {
  for (Index i = 0; i < count; ++i) phasor(z.real() * u[i], real[i], imaginary[i]);
  for (Index first = 0; z.imag() != 0 && first < count; first += kRunLength) {
    const Index size = std::min(kRunLength, count - first);
    const Run<double> envelope =
        (-2 * kPi * z.imag() * Array::Map(u + first, size)).max(kDeepestDecay).exp();
    Array::Map(real + first, size) *= envelope;
    Array::Map(imaginary + first, size) *= envelope;
  }
}

template <typename Scalar>
void fill_columns(const Sampling& sampling, const Model<Scalar>& model, Eigen::Ref<const Array> u,
                  Eigen::Ref<Mat<Scalar>> columns) {
  const Run<double> v = sampling.centred(u);
  Run<double> real(u.size()), imag(u.size());
  fill_trend<Scalar>(v, columns.leftCols(model.n_trend()));
  for (Index j = 0; j < model.order(); ++j) {
    const Index c = model.n_trend() + 2 * j;
    waveform(model.tones[j].z, u.data(), u.size(), real.data(), imag.data());
    fill_wave(real, imag, &columns(0, c), &columns(0, c + 1));
    for (const Index part : {c, c + 1}) {
      columns.col(part + 2 * model.order()) = columns.col(part).array() * v;
    }
  }
}

template <typename Scalar>
NormalEquations normal_equations(Context& context, const Record<Scalar>& record,
                                 const Model<Scalar>& model) {
  context.checkpoint();
  return record.sampling.regular ? from_closed_forms(context, record, model)
                                 : from_columns(context, record, model);
}

template <typename Scalar>
Vec<Scalar> residual(Context& context, const Record<Scalar>& record, const Model<Scalar>& model) {
  const Sampling& sampling = record.sampling;
  if (sampling.regular) return grid_residual(context, record, model, {sampling, model.tones});
  Vec<Scalar> result = record.y;
  subtract_trend<Scalar>(sampling, model.trend, result);
  double real[kRunLength], imag[kRunLength];
  for (Index first = 0; first < result.size(); first += kRunLength) {
    context.checkpoint();
    const Index count = std::min(kRunLength, result.size() - first);
    for (const Tone& tone : model.tones) {
      waveform(tone.z, &sampling.u[first], count, real, imag);
      const double a = tone.amplitude.real(), b = tone.amplitude.imag();
      for (Index i = 0; i < count; ++i) {
        result[first + i] -=
            as_sample<Scalar>({a * real[i] - b * imag[i], a * imag[i] + b * real[i]});
      }
    }
  }
  return result;
}

MODELORDER_REAL_AND_COMPLEX(fill_columns);
MODELORDER_REAL_AND_COMPLEX(normal_equations);
MODELORDER_REAL_AND_COMPLEX(residual);

}  // namespace modelorder::sinusoids
