#include "modelorder/chirp/refine.hpp"

#include "modelorder/linalg.hpp"
#include "modelorder/special.hpp"

namespace modelorder::chirp {
namespace {

constexpr Index kBlockRows = 248;
constexpr int kMostSteps = 60;
using Run = Eigen::Array<double, Eigen::Dynamic, 1, 0, kBlockRows>;

void fill_wave(const Vector& phase, const Run& t, Run& real, Run& imag) {
  Run turns = Run::Zero(t.size());
  for (Index m = phase.size() - 1; m >= 0; --m) turns = (turns + phase[m] / (2 * kPi)) * t;
  real.resize(t.size());
  imag.resize(t.size());
  for (Index i = 0; i < t.size(); ++i) phasor(turns[i], real[i], imag[i]);
}

Run times(Index first, Index count, Index n_samples) {
  return Run::LinSpaced(count, 0, count - 1) + (first - (n_samples - 1) / 2.0);
}

// Moves a phase to the nearest within the bounds. Frequencies a turn apart are the same one.
Vector confined(const Vector& phase, const Options& options) {
  if (options.bounds.rows() == 0) return phase;
  Vector own = shifted(phase, -options.shift);
  for (Index m = std::min(own.size(), options.bounds.rows()) - 1; m >= 0; --m) {
    const double low = options.bounds(m, 0), high = options.bounds(m, 1);
    if (std::isnan(low)) continue;
    if (m == 0) own[0] -= 2 * kPi * std::rint((own[0] - (low + high) / 2) / (2 * kPi));
    // Pivoting on mid-record keeps as much as possible of the waveform there.
    Vector change = Vector::Zero(own.size());
    change[m] = std::clamp(own[m], low, high) - own[m];
    own += shifted(change, -options.shift);
  }
  return shifted(own, options.shift);
}

// One pass at the fit's own coefficients, which then move to their best for this phase.
template <typename Scalar>
void evaluate(Context& context, const Record<Scalar>& record, Fit& fit) {
  constexpr Index c = kParts<Scalar>;
  const Index n = record.size(), linear = fit.linear.size(), size = linear + fit.phase.size();
  const Complex a = fit.amplitude();
  Matrix sums = Matrix::Zero(size + 1, size + 1), block(c * std::min(kBlockRows, n), size + 1);
  Run real, imag;
  for (Index first = 0; first < n; first += kBlockRows) {
    context.checkpoint();
    // A complex record's imaginary parts are the lower half of the block.
    const Index count = std::min(kBlockRows, n - first);
    const auto set = [&](Index column, const auto& upper, const auto& lower) {
      block.col(column).head(count) = upper;
      if constexpr (c == 2) block.col(column).segment(count, count) = lower;
    };
    const Run t = times(first, count, n), v = t * (2.0 / n),
              present = record.present.segment(first, count);
    Run power = present;
    for (Index column = 0; column < record.n_trend(); column += c, power *= v) {
      set(column, power, Run::Zero(count));
      if constexpr (c == 2) set(column + 1, Run::Zero(count), power);
    }
    if (fit.phase.size()) {
      fill_wave(fit.phase, t, real, imag);
      set(linear - 2, real *= present, imag *= present);
      set(linear - 1, -imag, real);
      Run along = -a.real() * imag - a.imag() * real, across = a.real() * real - a.imag() * imag;
      for (Index column = linear; column < size; ++column)
        set(column, along *= v, c == 2 ? across *= v : across);
    }
    set(size, record.y.segment(first, count).real(), record.y.segment(first, count).imag());
    for (Index j = 0; j < linear; ++j)
      block.col(size).head(c * count) -= fit.linear[j] * block.col(j).head(c * count);
    add_gram(block.topRows(c * count), sums);
  }
  mirror(sums);
  fit.gram = sums.topLeftCorner(size, size);
  fit.gradient = sums.col(size).head(size);
  const Vector change =
      solve_factored<double>(ridged_cholesky<double>(fit.gram.topLeftCorner(linear, linear), 1e-12),
                             fit.gradient.head(linear));
  fit.linear += change;
  fit.rss = std::max({sums(size, size) - change.dot(fit.gradient.head(linear)),
                      1e-10 * sums(size, size), record.floor});
  fit.gradient -= product<double>(fit.gram.leftCols(linear), change);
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
  Run real, imag;
  for (Index first = 0; first < n_samples; first += kBlockRows) {
    const Index count = std::min(kBlockRows, n_samples - first);
    fill_wave(phase, times(first, count, n_samples), real, imag);
    wave.segment(first, count).real() = real;
    wave.segment(first, count).imag() = imag;
  }
  return wave;
}

template <typename Scalar>
Fit refine(Context& context, const Record<Scalar>& record, Vector phase, double tolerance) {
  const Index degree = phase.size(), linear = record.n_trend() + (degree ? 2 : 0);
  const double nats = kParts<Scalar> * record.size() / 2.0;
  Fit fit;
  fit.phase = confined(phase, record.options);
  fit.linear.setZero(linear);
  // The derivatives need an amplitude, which the first pass finds.
  evaluate(context, record, fit);
  evaluate(context, record, fit);
  double damping = 1e-13;
  for (int step = 0; degree && step < kMostSteps && fit.rss > record.floor && damping < 1e3;
       ++step) {
    const Vector change =
        solve_factored<double>(ridged_cholesky<double>(fit.gram, damping), fit.gradient);
    if (!(nats * change.dot(fit.gradient) / fit.rss > tolerance)) break;
    Fit next = fit;
    next.linear += change.head(linear);
    for (Index m = 0; m < degree; ++m)
      next.phase[m] += change[linear + m] * std::pow(2.0 / record.size(), m + 1);
    next.phase = confined(next.phase, record.options);
    evaluate(context, record, next);
    damping = next.rss < fit.rss ? std::max(damping / 100, 1e-13) : std::max(damping * 10, 0.01);
    if (next.rss < fit.rss) fit = std::move(next);
  }
  return fit;
}

template Fit refine(Context&, const Record<double>&, Vector, double);
template Fit refine(Context&, const Record<Complex>&, Vector, double);

}  // namespace modelorder::chirp
