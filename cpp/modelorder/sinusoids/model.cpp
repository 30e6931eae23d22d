#include "modelorder/sinusoids/model.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/sinusoids/grid_sums.hpp"

namespace modelorder::sinusoids {
namespace {

// An envelope is cut off here, far beyond rounding error and short of the slow subnormal numbers.
constexpr double kDeepestDecay = -100, kHighestSwell = 50;

// Calls visit(j, column) for each of a shape's first `count` terms.
template <typename Column, typename Visit>
void visit_terms(const Shape& shape, Eigen::Ref<const Array> u, Index count, const Visit& visit) {
  const Column v = ((u - shape.start) / (shape.end - shape.start)).max(0).min(1);
  Column cosine(v.size()), sine(v.size()), earlier = Column::Zero(v.size());
  for (Index i = 0; i < v.size() && count > 3; ++i) phasor(v[i] / 2, cosine[i], sine[i]);
  if (count > 0) visit(0, Column(Column::Ones(v.size())));
  if (count > 1) visit(1, v);
  if (count > 2) visit(2, Column(4 * v * (1 - v)));
  for (Index j = 3; j < count; ++j) {
    earlier = 2 * cosine * sine - earlier;
    earlier.matrix().swap(sine.matrix());
    visit(j, sine);
  }
}

// The tones that the grid's tables serve, and the rest.
std::pair<Indices, Indices> by_tables(const Sampling& sampling, const Tones& tones, double onset) {
  std::pair<Indices, Indices> parts;
  for (Index j = 0; j < length(tones); ++j)
    (sampling.regular && onset == 0 && !tones[j].shape ? parts.first : parts.second).push_back(j);
  return parts;
}

Tones some_of(const Tones& tones, const Indices& some) {
  Tones taken;
  taken.reserve(some.size());
  for (const Index j : some) taken.push_back(tones[j]);
  return taken;
}

template <typename Scalar>
NormalEquations from_closed_forms(Context& context, const Record<Scalar>& record,
                                  const Model<Scalar>& model) {
  const Sampling& sampling = record.sampling;
  const WaveTables<Scalar> tables(sampling, model.tones);
  Vec<Scalar> x = tables.synthesise(context);
  x = record.y - x;
  subtract_trend<Scalar>(sampling, model.trend, x);
  x = model.noise.whitened(std::move(x));
  const double rss = x.squaredNorm();
  x = model.noise.adjoint(std::move(x));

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
  constexpr Index c = kParts<Scalar>;
  const Sampling& sampling = record.sampling;
  const Index n_columns = model.n_trend() + 4 * model.order();
  Vector coefficients(model.n_linear());
  coefficients.head(model.n_trend()) = as_real<Scalar>(model.trend);
  for (Index j = 0; j < model.order(); ++j) {
    const Complex a = model.tones[j].amplitude;
    coefficients.segment<2>(model.n_trend() + 2 * j) << a.real(), a.imag();
  }
  const auto fill = [&](Index first, Eigen::Ref<Mat<Scalar>> block) {
    for (Index j = 0; j < c * sampling.nuisance.cols(); ++j) {
      block.col(j) = as_sample<Scalar>(j % c ? Complex(0, 1) : 1.0) *
                     sampling.nuisance.col(j / c).segment(first, block.rows());
    }
    fill_columns<Scalar>(model, sampling.u.segment(first, block.rows()), block);
  };
  return streamed_sums<Scalar>(context, record, model.noise,
                               {std::move(coefficients), {sampling.size, n_columns, fill}});
}

}  // namespace

Matrix Shape::basis(Eigen::Ref<const Array> u, Index count) const {
  Matrix columns(u.size(), count);
  visit_terms<Array>(*this, u, count, [&](Index j, const Array& term) { columns.col(j) = term; });
  return columns;
}

template <typename Scalar>
bool Model<Scalar>::is_plain() const {
  return sampling().regular && noise.is_lagged() && onset == 0 &&
         std::none_of(tones.begin(), tones.end(),
                      [](const Tone& tone) { return bool(tone.shape); });
}

template <typename Scalar>
Model<Scalar> Model<Scalar>::only(const Indices& some) const {
  return {some_of(tones, some), trend, noise, onset, trend_norms};
}

template <typename Scalar>
Model<Scalar> Model<Scalar>::without(const Indices& some) const {
  std::vector<bool> gone(order());
  for (const Index j : some) gone[j] = true;
  Indices others;
  for (Index j = 0; j < order(); ++j) {
    if (!gone[j]) others.push_back(j);
  }
  return only(others);
}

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

void waveform(const Tone& tone, double onset, Eigen::Ref<const Array> u, Run<double>& real,
              Run<double>& imag) {
  const Index n = u.size();
  real.resize(n);
  imag.resize(n);
  if (!tone.shape && onset == 0) return waveform(tone.z, u.data(), n, real.data(), imag.data());
  static const Shape kSteady;
  const Shape& shape = tone.shape ? *tone.shape : kSteady;
  Run<double> turns = tone.frequency() * (u - onset), logs = -2 * kPi * tone.decay() * (u - onset);
  visit_terms<Run<double>>(shape, u, shape.terms.size(), [&](Index j, const Run<double>& term) {
    logs += shape.terms[j].real() * term;
    turns += shape.terms[j].imag() / (2 * kPi) * term;
  });
  logs = logs.max(kDeepestDecay).min(kHighestSwell).exp();
  const double on = std::max(onset, shape.on);
  for (Index i = 0; i < n; ++i) {
    phasor(turns[i], real[i], imag[i]);
    const double envelope = (u[i] >= on) & (u[i] < shape.off) ? logs[i] : 0;
    real[i] *= envelope;
    imag[i] *= envelope;
  }
}

Eigen::ArrayXcd waveform(const Tone& tone, double onset, const Array& u) {
  Eigen::ArrayXcd wave(u.size());
  Run<double> real, imag;
  for (Index first = 0; first < u.size(); first += kRunLength) {
    waveform(tone, onset, u.segment(first, std::min(kRunLength, u.size() - first)), real, imag);
    for (Index i = 0; i < real.size(); ++i) wave[first + i] = {real[i], imag[i]};
  }
  return wave;
}

template <typename Scalar>
void fill_tones(const Sampling& sampling, const Tones& tones, double onset,
                Eigen::Ref<const Array> u, Eigen::Ref<Mat<Scalar>> columns) {
  const Run<double> v = sampling.centred(u);
  Run<double> real, imag;
  for (Index j = 0; j < length(tones); ++j) {
    waveform(tones[j], onset, u, real, imag);
    fill_wave(real, imag, &columns(0, 2 * j), &columns(0, 2 * j + 1));
    for (const Index part : {2 * j, 2 * j + 1})
      columns.col(part + 2 * length(tones)) = columns.col(part).array() * v;
  }
}

template <typename Scalar>
void fill_columns(const Model<Scalar>& model, Eigen::Ref<const Array> u,
                  Eigen::Ref<Mat<Scalar>> columns) {
  const Sampling& sampling = model.sampling();
  const Index n_powers = kParts<Scalar> * (model.degree() + 1);
  fill_trend<Scalar>(Run<double>(sampling.centred(u)),
                     columns.middleCols(model.n_trend() - n_powers, n_powers));
  fill_tones<Scalar>(sampling, model.tones, model.onset, u,
                     columns.middleCols(model.n_trend(), 4 * model.order()));
}

template <typename Scalar>
NormalEquations normal_equations(Context& context, const Record<Scalar>& record,
                                 const Model<Scalar>& model) {
  context.checkpoint();
  return model.is_plain() ? from_closed_forms(context, record, model)
                          : from_columns(context, record, model);
}

template <typename Scalar>
Vec<Scalar> synthesise(Context& context, const Sampling& sampling, const Tones& tones,
                       double onset) {
  const auto [tabled, rest] = by_tables(sampling, tones, onset);
  Vec<Scalar> sum = tabled.empty()
                        ? Vec<Scalar>::Zero(sampling.size)
                        : WaveTables<Scalar>(sampling, some_of(tones, tabled)).synthesise(context);
  Run<double> real, imag;
  for (Index first = 0; first < sum.size() && !rest.empty(); first += kRunLength) {
    context.checkpoint();
    const Index count = std::min(kRunLength, sum.size() - first);
    Scalar* __restrict out = &sum[first];
    for (const Index j : rest) {
      waveform(tones[j], onset, sampling.u.segment(first, count), real, imag);
      const double a = tones[j].amplitude.real(), b = tones[j].amplitude.imag();
      for (Index i = 0; i < count; ++i)
        out[i] += as_sample<Scalar>({a * real[i] - b * imag[i], a * imag[i] + b * real[i]});
    }
  }
  return sum;
}

template <typename Scalar>
Vector correlate(Context& context, const Sampling& sampling, const Tones& tones, double onset,
                 const Vec<Scalar>& x) {
  const Index k = length(tones);
  const auto [tabled, rest] = by_tables(sampling, tones, onset);
  Vector products = Vector::Zero(4 * k);
  Eigen::Map<Mat<Complex>> sums(reinterpret_cast<Complex*>(products.data()), k, 2);
  if (const Index count = length(tabled)) {
    const Vector own = WaveTables<Scalar>(sampling, some_of(tones, tabled)).correlate(context, x);
    sums(tabled, Eigen::placeholders::all) =
        Mat<Complex>::Map(reinterpret_cast<const Complex*>(own.data()), count, 2);
  }
  Run<double> real, imag;
  for (Index first = 0; first < x.size() && !rest.empty(); first += kRunLength) {
    context.checkpoint();
    const Run<double> u = sampling.u.segment(first, std::min(kRunLength, x.size() - first));
    const Run<Scalar> plain = x.segment(first, u.size());
    const Run<Scalar> both[] = {plain, plain * sampling.centred(u)};
    for (const Index j : rest) {
      waveform(tones[j], onset, u, real, imag);
      for (const Index m : {0, 1})
        sums(j, m) += (both[m] * real).sum() - Complex(0, 1) * (both[m] * imag).sum();
    }
  }
  return products;
}

template <typename Scalar>
Vec<Scalar> residual(Context& context, Vec<Scalar> y, const Model<Scalar>& model) {
  const Sampling& sampling = model.sampling();
  if (model.order()) y -= synthesise<Scalar>(context, sampling, model.tones, model.onset);
  subtract_trend<Scalar>(sampling, model.trend.tail(model.degree() + 1), y);
  for (Index j = 0; j < sampling.nuisance.cols(); ++j)
    y -= model.trend[j] * sampling.nuisance.col(j);
  return y;
}

template struct Model<double>;
template struct Model<Complex>;
MODELORDER_REAL_AND_COMPLEX(fill_tones);
MODELORDER_REAL_AND_COMPLEX(fill_columns);
MODELORDER_REAL_AND_COMPLEX(normal_equations);
MODELORDER_REAL_AND_COMPLEX(synthesise);
MODELORDER_REAL_AND_COMPLEX(correlate);
MODELORDER_REAL_AND_COMPLEX(residual);

}  // namespace modelorder::sinusoids
