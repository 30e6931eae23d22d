#include "modelorder/chirp/refine.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/separable/sums.hpp"

namespace modelorder::chirp {
namespace {

constexpr int kMostSteps = 60;

void fill_phasors(const Vector& phase, const Run<double>& t, Run<double>& real, Run<double>& imag) {
  Run<double> turns = Run<double>::Zero(t.size());
  for (Index m = phase.size() - 1; m >= 0; --m) turns = (turns + phase[m] / (2 * kPi)) * t;
  real.resize(t.size());
  imag.resize(t.size());
  for (Index i = 0; i < t.size(); ++i) phasor(turns[i], real[i], imag[i]);
}

Run<double> times(Index first, Index count, Index n_samples) {
  return Run<double>::LinSpaced(count, 0, count - 1) + (first - (n_samples - 1) / 2.0);
}

// Moves a phase to the nearest within the bounds. Frequencies a turn apart are the same one.
Vector confined(const Vector& phase, const Options& options, double middle) {
  const double shift = options.shift + middle;
  if (options.bounds.rows() == 0) return phase;
  Vector own = shifted(phase, -shift);
  for (Index m = std::min(own.size(), options.bounds.rows()) - 1; m >= 0; --m) {
    const double low = options.bounds(m, 0), high = options.bounds(m, 1);
    if (std::isnan(low)) continue;
    if (m == 0) own[0] -= 2 * kPi * std::rint((own[0] - (low + high) / 2) / (2 * kPi));
    // Pivoting on mid-record keeps as much as possible of the waveform there.
    Vector change = Vector::Zero(own.size());
    change[m] = std::clamp(own[m], low, high) - own[m];
    own += shifted(change, -shift);
  }
  return shifted(own, shift);
}

// One pass at the fit's own coefficients, which then move to their best for this phase.
template <typename Scalar>
Fit evaluated(Context& context, const Record<Scalar>& record, const Noise<Scalar>& noise,
              Stretch stretch, Fit fit) {
  const Sampling& sampling = record.sampling;
  const Index linear = fit.linear.size(), size = linear + fit.phase.size();
  const Index start = sampling.first_from(stretch.first);
  const Index n = sampling.first_from(stretch.first + stretch.count) - start;
  const Complex a = fit.amplitude();
  const auto fill = [&](Index first, Eigen::Ref<Mat<Scalar>> block) {
    const Index rows = block.rows(), n_trend = kParts<Scalar> * record.level.size();
    if (n_trend) fill_trend<Scalar>(sampling.centred(first, rows), block.leftCols(n_trend));
    if (fit.phase.size() == 0) return;
    Run<double> t = times(first - stretch.first, rows, stretch.count), real, imag;
    for (Index i = 0; i < rows && !sampling.source.empty(); ++i)
      t[i] += sampling.source[first + i] - first - i;
    fill_phasors(fit.phase, t, real, imag);
    fill_wave(real, imag, &block(0, linear - 2), &block(0, linear - 1));
    // The derivative in the constant phase is i a e, and each power of time multiplies that.
    t *= 2.0 / stretch.count;
    block.col(linear) =
        (a.real() * block.col(linear - 1) - a.imag() * block.col(linear - 2)).array() * t;
    for (Index j = linear + 1; j < size; ++j) block.col(j) = block.col(j - 1).array() * t;
  };
  NormalEquations sums =
      streamed_sums<Scalar>(context, record, noise, {fit.linear, {n, size, fill}}, start);
  fit.gram = std::move(sums.gram);
  fit.gradient = std::move(sums.gradient);
  const Vector change =
      solve_factored<double>(ridged_cholesky<double>(fit.gram.topLeftCorner(linear, linear), 1e-12),
                             fit.gradient.head(linear));
  fit.linear += change;
  fit.rss =
      std::max({sums.rss - change.dot(fit.gradient.head(linear)), 1e-10 * sums.rss, record.floor});
  fit.gradient -= product<double>(fit.gram.leftCols(linear), change);
  fit.loss = kParts<Scalar> * n / 2.0 * std::log(fit.rss);
  fit.n_real = kParts<Scalar> * n;
  return fit;
}

}  // namespace

Vector shifted(Vector phase, double shift) {
  for (Index lowest = 0; lowest < phase.size(); ++lowest) {
    for (Index m = phase.size() - 2; m >= std::max<Index>(lowest - 1, 0); --m)
      phase[m] += shift * phase[m + 1];
  }
  return phase;
}

Vec<Complex> waveform(const Vector& phase, Index n_samples) {
  Vec<Complex> wave(n_samples);
  Run<double> real, imag;
  for (Index first = 0; first < n_samples; first += kRunLength) {
    const Index count = std::min(kRunLength, n_samples - first);
    fill_phasors(phase, times(first, count, n_samples), real, imag);
    wave.segment(first, count).real() = real;
    wave.segment(first, count).imag() = imag;
  }
  return wave;
}

template <typename Scalar>
Fit refine(Context& context, const Record<Scalar>& record, const Noise<Scalar>& noise,
           Stretch stretch, const Options& options, const Vector& phase, double tolerance) {
  const Index degree = phase.size(),
              linear = kParts<Scalar> * record.level.size() + (degree ? 2 : 0);
  const double middle = stretch.middle(record.sampling.n_given);
  Fit fit;
  fit.phase = confined(phase, options, middle);
  fit.linear.setZero(linear);
  // The derivatives need an amplitude, which the first pass finds.
  fit = evaluated(context, record, noise, stretch,
                  evaluated(context, record, noise, stretch, std::move(fit)));
  const auto expand = [&](const Fit& at) {
    if (degree == 0 || at.rss <= record.floor) return Quadratic();
    return Quadratic{at.gram * (at.n_real / at.rss), at.gradient * (at.n_real / at.rss)};
  };
  const auto move = [&](Fit from, const Vector& step) {
    from.linear += step.head(linear);
    for (Index m = 0; m < degree; ++m)
      from.phase[m] += step[linear + m] * std::pow(2.0 / stretch.count, m + 1);
    from.phase = confined(from.phase, options, middle);
    return evaluated(context, record, noise, stretch, std::move(from));
  };
  minimise(fit, {kMostSteps, tolerance, true}, expand, move);
  return fit;
}

MODELORDER_REAL_AND_COMPLEX(refine);

}  // namespace modelorder::chirp
