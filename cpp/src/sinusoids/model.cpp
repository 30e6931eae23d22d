#include "modelorder/sinusoids/model.hpp"

#include "modelorder/linalg.hpp"
#include "modelorder/sinusoids/grid_sums.hpp"
#include "modelorder/special.hpp"

namespace modelorder::sinusoids {
namespace {

// Rows formed at a time: few enough for the cache, and no power of two, whose columns would
// collide.
constexpr Index kBlockRows = 336;
using Run = Eigen::Array<double, Eigen::Dynamic, 1, 0, kBlockRows>;
template <typename Scalar>
using SampleRun = Eigen::Array<Scalar, Eigen::Dynamic, 1, 0, kBlockRows>;

// A decay is cut off here, far below rounding error and above the slow subnormal numbers.
constexpr double kDeepestDecay = -100;

template <typename Scalar>
void subtract_trend(const Sampling& sampling, const Vec<Scalar>& trend, Vec<Scalar>& x) {
  for (Index first = 0; trend.size() && first < x.size(); first += kBlockRows) {
    const Index count = std::min(kBlockRows, x.size() - first);
    SampleRun<Scalar> value = SampleRun<Scalar>::Constant(count, trend[trend.size() - 1]);
    for (Index m = trend.size() - 2; m >= 0; --m) {
      value = value * (2 * (sampling.u.segment(first, count) - sampling.centre)) + trend[m];
    }
    x.segment(first, count).array() -= value;
  }
}

template <typename Scalar>
Vec<Scalar> grid_residual(Context& context, const Record<Scalar>& record,
                          const Model<Scalar>& model, const WaveTables<Scalar>& tables) {
  Vec<Scalar> result = tables.synthesise(context);
  result = record.y - result;
  subtract_trend(record.sampling, model.trend, result);
  return result;
}

template <typename Scalar>
NormalEquations from_closed_forms(Context& context, const Record<Scalar>& record,
                                  const Model<Scalar>& model) {
  const Sampling& sampling = record.sampling;
  const WaveTables<Scalar> tables(sampling, model.tones);
  Vec<Scalar> x = model.noise->whitened(sampling, grid_residual(context, record, model, tables));
  const double rss = x.squaredNorm();
  if (model.noise->order()) x = model.noise->adjoint(x);

  Vector gradient(model.n_trend() + 4 * model.order());
  gradient.tail(4 * model.order()) = tables.correlate(context, x);
  Scalar* trend = reinterpret_cast<Scalar*>(gradient.data());
  for (Index m = 0; m <= model.degree(); ++m) {
    if (m) x.array() *= 2 * (sampling.u - sampling.centre);
    trend[m] = x.sum();
  }
  return {closed_form_gram(context, sampling, model), std::move(gradient), rss};
}

template <typename Scalar>
NormalEquations from_columns(Context& context, const Record<Scalar>& record,
                             const Model<Scalar>& model) {
  const Sampling& sampling = record.sampling;
  const Index n = sampling.size(), p = model.noise->order();
  const Index n_columns = model.n_trend() + 4 * model.order();
  Vector coefficients(model.n_linear());
  coefficients.head(model.n_trend()) = as_real<Scalar>(model.trend);
  for (Index j = 0; j < model.order(); ++j) {
    const Complex a = model.tones[j].amplitude;
    coefficients.segment<2>(model.n_trend() + 2 * j) << a.real(), a.imag();
  }

  // The residual rides along as a last column.
  Mat<Scalar> block(std::min(kBlockRows, n), n_columns + 1);
  Matrix sums = Matrix::Zero(n_columns + 1, n_columns + 1);
  Vec<Scalar> state = Vec<Scalar>::Zero(n_columns + 1);
  for (Index first = 0; first < n;) {
    context.checkpoint();
    const Index lead = std::min(p, first), rows = std::min(kBlockRows, n - first + lead);
    fill_columns<Scalar>(sampling, model, sampling.u.segment(first - lead, rows),
                         block.topRows(rows));
    block.col(n_columns).head(rows) = record.y.segment(first - lead, rows);
    for (Index j = 0; j < coefficients.size(); ++j) {
      block.col(n_columns).head(rows) -= coefficients[j] * block.col(j).head(rows);
    }
    model.noise->whiten(sampling, first, block.topRows(rows), state);
    add_gram(as_real<Scalar>(block.middleRows(lead, rows - lead)), sums);
    first += rows - lead;
  }
  mirror(sums);
  return {sums.topLeftCorner(n_columns, n_columns), sums.col(n_columns).head(n_columns),
          sums(n_columns, n_columns)};
}

}  // namespace

void waveform(Complex z, const double* __restrict u, Index count, double* __restrict real,
              double* __restrict imaginary) {
  for (Index i = 0; i < count; ++i) phasor(z.real() * u[i], real[i], imaginary[i]);
  for (Index first = 0; z.imag() != 0 && first < count; first += kBlockRows) {
    const Index size = std::min(kBlockRows, count - first);
    const Run envelope =
        (-2 * kPi * z.imag() * Array::Map(u + first, size)).max(kDeepestDecay).exp();
    Array::Map(real + first, size) *= envelope;
    Array::Map(imaginary + first, size) *= envelope;
  }
}

template <typename Scalar>
void fill_columns(const Sampling& sampling, const Model<Scalar>& model, Eigen::Ref<const Array> u,
                  Eigen::Ref<Mat<Scalar>> columns) {
  const Run v = 2 * (u - sampling.centre);
  Run real = Run::Ones(u.size()), imag(u.size());
  for (Index m = 0; m <= model.degree(); ++m, real *= v) {
    columns.col(kParts<Scalar> * m) = real.cast<Scalar>();
    if constexpr (kIsComplex<Scalar>) columns.col(2 * m + 1) = Complex(0, 1) * real;
  }
  for (Index j = 0; j < model.order(); ++j) {
    const Index c = model.n_trend() + 2 * j;
    waveform(model.tones[j].z, u.data(), u.size(), real.data(), imag.data());
    columns.col(c).real() = real;
    columns.col(c + 1).real() = -imag;
    if constexpr (kIsComplex<Scalar>) {
      columns.col(c).imag() = imag;
      columns.col(c + 1).imag() = real;
    }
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
  subtract_trend(sampling, model.trend, result);
  double real[kBlockRows], imag[kBlockRows];
  for (Index first = 0; first < result.size(); first += kBlockRows) {
    context.checkpoint();
    const Index count = std::min(kBlockRows, result.size() - first);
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

template void fill_columns(const Sampling&, const Model<double>&, Eigen::Ref<const Array>,
                           Eigen::Ref<Matrix>);
template void fill_columns(const Sampling&, const Model<Complex>&, Eigen::Ref<const Array>,
                           Eigen::Ref<Mat<Complex>>);
template NormalEquations normal_equations(Context&, const Record<double>&, const Model<double>&);
template NormalEquations normal_equations(Context&, const Record<Complex>&, const Model<Complex>&);
template Vector residual(Context&, const Record<double>&, const Model<double>&);
template Vec<Complex> residual(Context&, const Record<Complex>&, const Model<Complex>&);

}  // namespace modelorder::sinusoids
