#include "modelorder/chirp/chirp.hpp"

#include <algorithm>

#include "modelorder/base/fft.hpp"
#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/chirp/grid.hpp"
#include "modelorder/chirp/refine.hpp"
#include "modelorder/noise/estimator.hpp"

namespace modelorder::chirp {
namespace {

// The chance that noise passes for a tone, a sweep and a cubic: 1% in all.
constexpr double kFalseAlarms[] = {0.005, 0.003, 0.002};
// Nats that one useless coefficient gains once in a hundred records. No degree costs less.
constexpr double kLeastStep = 3.3;
// The grid loses at most about half a peak's power, so lower cells cannot hide the highest peak.
constexpr float kContender = 0.55f;
// A window grows by this factor at each step to the whole record. That about doubles a cubic's
// phase error at the ends, which stays within the reach of Newton's method.
constexpr double kGrowth = 1.3;
constexpr double kRanking = 0.05, kReporting = 1e-7;  // nats of convergence
// The chance that each test of the residual doubts white noise.
constexpr double kFalseDoubt = 3e-4;
// A product of residuals has heavier tails than noise, so its threshold is this much higher.
constexpr Fitted kHeaviness{"chirp.heaviness", 1.1};
constexpr double kFewestTested = 16;
// In bins, and over the background.
constexpr double kLineWidth = 4, kLineHeight = 100;

constexpr Step kColour{"chirp.colour"};

// ln det of the covariance of t, t^2, ... t^degree over n even samples, by the recurrence of their
// orthogonal polynomials.
double log_spread(double n, Index degree) {
  double total = 0, norm = 0;
  for (Index m = 1; m <= degree; ++m) {
    norm += std::log(m * m * std::max(n * n - m * m, 1.0) / (4.0 * (4 * m * m - 1)));
    total += norm;
  }
  return total;
}

// The gain in log-likelihood that noise exceeds somewhere in the region with the allowed chance:
// the expected Euler characteristic of the field's excursions. `nu` counts complex degrees of
// freedom.
double threshold(const Region& region, double span, double nu) {
  const double k = region.degree;
  const double peaks =
      std::max(std::log(region.volume()) + log_spread(span, region.degree) / 2, 0.0);
  double x = 10 / nu;
  for (int i = 0; i < 6; ++i) {
    const double height = k / 2 * std::log(std::max(-nu * std::expm1(-x) / kPi, 1.0));
    x = (peaks + height - std::log(kFalseAlarms[region.degree - 1])) /
        std::max(nu - 1 - k / 2, 0.5);
  }
  return x;
}

// The slowest of the phases that give one waveform. Adding 2 pi C(n, m) changes no sample.
Vector canonical(Vector phase, Index n_samples, bool is_real) {
  for (Index m = phase.size(); m >= 1; --m) {
    Vector binomial = Vector::Unit(m + 1, 0);  // in t, where n = t + first
    const double first = n_samples % 2 ? 0 : 0.5;
    for (Index j = 0; j < m; ++j) {
      for (Index i = j + 1; i >= 0; --i)
        binomial[i] = ((i ? binomial[i - 1] : 0) + (first - j) * binomial[i]) / (j + 1);
    }
    phase.head(m) -= 2 * kPi * std::rint(phase[m - 1] / (2 * kPi * binomial[m])) * binomial.tail(m);
  }
  return is_real && phase[0] < 0 ? -phase : phase;
}

// The start of the stretch with the fewest gaps; of equals, the one nearest the middle.
Index fullest_start(const Sampling& sampling, Index count) {
  const Vector present = sampling.spread<double>(Vector::Ones(sampling.size));
  const Index centred = (present.size() - count) / 2;
  Index best = 0;
  double held = present.head(count).sum(), highest = -kInfinity;
  for (Index first = 0; first + count <= present.size(); ++first) {
    if (first) held += present[first + count - 1] - present[first - 1];
    // Moving off centre must gain more than scattered gaps would by chance.
    const double worth = held - 0.1 * count * std::abs(first - centred) / (centred + 1.0);
    if (worth > highest) std::tie(highest, best) = std::pair(worth, first);
  }
  return best;
}

// Grids one stretch of `x`, the detrended record, and follows the best cells out to the whole
// record, halving their number at each step. `incumbent` is the best phase so far.
template <typename Scalar>
Fit best_from_grid(Context& context, const Record<Scalar>& record, const Options& options,
                   const Eigen::VectorXcf& x, Region region, const Vector& incumbent) {
  const Noise<Scalar> white(record.sampling);
  Index window = region.window;
  const Index n = x.size();
  Stretch stretch{fullest_start(record.sampling, window), window};
  region.middle = stretch.middle(n);
  const auto gridded = x.segment(stretch.first, window);
  const double to_beat = std::abs(waveform(shifted(incumbent, stretch.middle(n)), window)
                                      .dot(gridded.template cast<Complex>()));
  const std::vector<Cell> cells = search_grid(context, gridded, region, to_beat);

  std::vector<Fit> fits;
  for (const Cell& cell : cells) {
    Eigen::Vector3d start(cell.omega, cell.alpha, cell.beta);
    const auto reached = [&](const Fit& fit) {
      Eigen::Vector3d gap = start;
      gap.head(region.degree) -= fit.phase;
      return std::abs(gap[1]) < 2 * Region::alpha_step(window) &&
             std::abs(gap[2]) < 2 * Region::beta_step(window) &&
             std::abs(std::remainder(gap[0] + 0.15 * gap[2] * window * window, 2 * kPi)) <
                 2 * kPi / window;
    };
    if (cell.power < kContender * cells[0].power || std::any_of(fits.begin(), fits.end(), reached))
      continue;
    // At zero frequency and at Nyquist a real tone's derivative vanishes.
    if (!kIsComplex<Scalar> && std::abs(std::remainder(start[0], kPi)) < 1e-9)
      start[0] += 1.0 / window;
    fits.push_back(
        refine(context, record, white, stretch, options, start.head(region.degree), kRanking));
    if (region.degree == 1 && length(fits) == 4) break;
  }
  for (;;) {
    std::stable_sort(fits.begin(), fits.end(),
                     [](const Fit& a, const Fit& b) { return a.rss < b.rss; });
    if (window == n) return fits[0];
    fits.resize((fits.size() + 1) / 2);
    const Index wider = std::min<Index>(n, std::ceil(window * kGrowth));
    const Index first = std::clamp<Index>(stretch.first - (wider - window) / 2, 0, n - wider);
    const double before = stretch.middle(n);
    stretch = {first, window = wider};
    for (Fit& fit : fits)
      fit = refine(context, record, white, stretch, options,
                   shifted(fit.phase, stretch.middle(n) - before), 10 * kRanking);
  }
}

template <typename Scalar>
Vec<Scalar> trend_of(const Record<Scalar>& record, const Fit& fit) {
  return Vec<Scalar>::Map(reinterpret_cast<const Scalar*>(fit.linear.data()), record.level.size());
}

template <typename Scalar>
Vec<Scalar> residual_of(const Record<Scalar>& record, const Fit& fit) {
  Vec<Scalar> x = record.y;
  subtract_trend<Scalar>(record.sampling, trend_of(record, fit), x);
  if (fit.phase.size() == 0) return x;
  const Vec<Complex> wave = record.sampling.select(waveform(fit.phase, record.sampling.n_given));
  return x -
         (fit.amplitude() * wave).unaryExpr([](Complex value) { return as_sample<Scalar>(value); });
}

// Whether the noise has a peak, or the whitened residual holds a line or a colour, a second sweep
// (a line in its lag product), or a modulation of the fitted chirp (a line once that is removed).
template <typename Scalar>
bool has_structure(const Record<Scalar>& record, const Noise<Scalar>& noise, const Fit& fit,
                   PowerSpectrum& spectrum, double heavy) {
  if (fit.rss <= record.floor || record.y.size() < kFewestTested) return false;
  if (!resonances(noise).empty()) return true;
  const Index n = record.sampling.n_given;
  const Vec<Complex> wave = record.sampling.spread(record.sampling.select(waveform(fit.phase, n)));
  const Vec<Scalar> residual = record.sampling.spread(noise.whitened(residual_of(record, fit)));
  const auto has_line = [&](const Vec<Complex>& x, double heaviness) {
    const Eigen::VectorXcf unit = (x / (x.norm() + kTiny)).cast<std::complex<float>>();
    Eigen::ArrayXf power;
    spectrum(unit, power);
    // A real sequence's end bins have one degree of freedom, and twice the tail: their power
    // is halved, but for what leaks in from their neighbours.
    if (!kIsComplex<Scalar>) {
      for (const Index end : {Index(0), power.size() / 2}) {
        for (Index k = end - 2; k <= end + 2; ++k) power[k & (power.size() - 1)] *= 0.6f;
      }
    }
    const double nu = kParts<Scalar> * record.y.size() / 2.0;
    return power.maxCoeff() > -nu * std::expm1(-heaviness * std::log(3 * nu / kFalseDoubt) / nu);
  };
  Vec<Complex> lagged = Vec<Complex>::Zero(n);
  lagged.tail(n - 1) = (residual.tail(n - 1).array() * residual.head(n - 1).array().conjugate())
                           .template cast<Complex>();
  return has_line(residual.template cast<Complex>(), 1) || has_line(lagged, heavy) ||
         (fit.phase.size() > 1 && has_line(residual.array() * wave.array().conjugate(), heavy));
}

// What the published criteria need of a fit in white noise.
template <typename Scalar>
void record_evidence(const Record<Scalar>& record, const Fit& fit, Result& result) {
  constexpr Index c = kParts<Scalar>;
  const Index k = fit.phase.size(), linear = fit.linear.size(), size = linear + k;
  const double n = result.n_samples;
  result.log_likelihood[k] = gaussian_log_likelihood(fit.rss, n, c, record.unit);
  result.n_parameters[k] = size + 1;
  result.map_penalty[k] = (linear + k * k + 2 * k) / 2.0 * std::log(n);
  // Natural units: the amplitude in noise deviations, and time in samples.
  result.log_determinant[k] = log_determinant(ridged_cholesky<double>(fit.gram)) +
                              size * std::log(c) - k * std::log(fit.rss / n) +
                              k * (k + 1) * std::log(record.sampling.n_given / 2.0) +
                              std::log(c * n / 2);
}

template <typename Scalar>
void record_fit(const Record<Scalar>& record, const Fit& fit, double left, Index row,
                Result& result) {
  const double unit = record.unit, n = result.n_samples;
  const Index k = fit.phase.size(), size = fit.linear.size() + k, side = result.phases.cols() + 2;
  result.phases.row(row).head(k) = fit.phase;
  result.amplitudes[row] = unit * fit.amplitude();
  result.trends.row(row) = (unit * trend_of(record, fit) + record.level).template cast<Complex>();
  result.noise_deviations[row] = unit * std::sqrt(left / n);
  if (k == 0) return;
  Matrix root = invert_lower<double>(ridged_cholesky<double>(fit.gram)).rightCols(k + 2) *
                std::sqrt(fit.rss / std::max(kParts<Scalar> * n - size, 1.0));
  const Complex inverse = conj(fit.amplitude()) / (abs2(fit.amplitude()) + 1e-100);
  const Vector real = root.col(0);
  root.col(0) = inverse.real() * real - inverse.imag() * root.col(1);
  root.col(1) = inverse.imag() * real + inverse.real() * root.col(1);
  for (Index m = 1; m <= k; ++m) root.col(m + 1) *= std::pow(2.0 / record.sampling.n_given, m);
  Matrix covariance = Matrix::Zero(side, side);
  covariance.topLeftCorner(k + 2, k + 2) = inner_product<double>(root, root);
  result.covariances.row(row) = covariance.reshaped();
}

template <typename Scalar>
struct InNoise {
  Fit fit;
  Noise<Scalar> noise;

  double cost() const { return noise.cost(fit.rss); }
};

// The best fit of each degree in one noise. The grids search the whitened record, which holds the
// sweep at nearly its own phase.
template <typename Scalar>
std::vector<InNoise<Scalar>> fit_degrees(Context& context, const Record<Scalar>& record,
                                         const Options& options, const std::vector<Region>& regions,
                                         const Noise<Scalar>& noise) {
  const Index n = record.sampling.n_given;
  const auto refined = [&](const Vector& phase, double tolerance) {
    return refine(context, record, noise, {0, n}, options, phase, tolerance);
  };
  Fit fit = refined(Vector(), kReporting);
  std::vector<InNoise<Scalar>> fits{{fit, noise}};
  Record<Scalar> searched = record;
  searched.y = noise.whitened(residual_of(record, fit));
  const Eigen::VectorXcf x =
      record.sampling.template spread<Scalar>(searched.y / std::sqrt(fit.rss))
          .template cast<std::complex<float>>();
  for (Index k = 1; k <= options.max_degree; ++k) {
    const bool exact = fit.rss <= record.floor;
    Vector below = Vector::Zero(k);
    below.head(k - 1) = fit.phase;
    fit = refined(below, k > 1 ? kRanking : kInfinity);
    if (k <= kHighestSearched && !exact) {
      Fit gridded = best_from_grid(context, searched, options, x, regions[k - 1], fit.phase);
      if (noise.is_coloured()) gridded = refined(gridded.phase, kRanking);
      if (k == 1 || gridded.rss < fit.rss) fit = gridded;
    }
    fit = refined(fit.phase, kReporting);
    const Vector slowest = canonical(fit.phase, n, !kIsComplex<Scalar>);
    if (options.bounds.rows() == 0 && slowest != fit.phase) fit = refined(slowest, kReporting);
    fits.push_back({fit, noise});
  }
  return fits;
}

// The default rule's penalty for each degree.
template <typename Scalar>
Vector penalties(const Record<Scalar>& record, const std::vector<Region>& regions, Index top) {
  const double count = record.sampling.size,
               nu = kParts<Scalar> * (count - record.level.size()) / 2;
  Vector values = Vector::Zero(top + 1);
  for (Index k = 1; k <= top; ++k) {
    values[k] = k > kHighestSearched
                    ? values[k - 1] + std::max(2 * kLeastStep, std::log(count))
                    : std::max(values[k - 1] + kLeastStep,
                               kParts<Scalar> * count / 2 *
                                   threshold(regions[k - 1], record.sampling.n_given, nu));
  }
  return values;
}

// Each degree in the noise that suits it best. If the best of all is coloured, the search is made
// again in that noise, where a sweep may stand out that white noise hid.
template <typename Scalar>
std::vector<InNoise<Scalar>> in_best_noise(Context& context, const Record<Scalar>& record,
                                           const Options& options,
                                           const std::vector<Region>& regions,
                                           const Vector& penalty,
                                           std::vector<InNoise<Scalar>> fits) {
  const Sampling& sampling = record.sampling;
  if (sampling.size < kFewestTested || !context.takes(kColour)) return fits;
  Periodogram<Scalar> periodogram(sampling, sampling.span / 2);
  const auto recoloured = [&](InNoise<Scalar> best) {
    for (int round = 0; round < 2 && best.fit.rss > record.floor; ++round) {
      const Vec<Scalar> residual = residual_of(record, best.fit);
      const NoiseEstimator<Scalar> estimator(context, periodogram, NoiseChoice::kEither, residual);
      const auto next = estimator.refitted(estimator.judged(best.noise, best.fit.rss));
      if (next.cost > best.cost() - kRanking) break;
      // A narrow peak is a second component, and no noise.
      const auto peaks = resonances(next.noise);
      const auto is_line = [&](const Resonance& peak) {
        return peak.width < kLineWidth && peak.height > kLineHeight;
      };
      if (std::any_of(peaks.begin(), peaks.end(), is_line)) break;
      best = {refine(context, record, next.noise, {0, sampling.n_given}, options, best.fit.phase,
                     kReporting),
              next.noise};
    }
    return best;
  };
  Index leader = 0;
  for (Index k = 0; k < length(fits); ++k) {
    fits[k] = recoloured(fits[k]);
    if (fits[k].cost() + penalty[k] < fits[leader].cost() + penalty[leader]) leader = k;
  }
  if (!fits[leader].noise.is_coloured()) return fits;
  for (const InNoise<Scalar>& found :
       fit_degrees(context, record, options, regions, fits[leader].noise)) {
    const InNoise<Scalar> other = recoloured(found);
    if (InNoise<Scalar>& kept = fits[found.fit.phase.size()]; other.cost() < kept.cost())
      kept = other;
  }
  return fits;
}

// Coloured noise can stand in for a second sweep, and its whitening then hides that from the tests
// of structure. So a linear sweep is searched for in what the fit leaves.
template <typename Scalar>
bool has_second_sweep(Context& context, Record<Scalar> record, Options options,
                      const std::vector<Region>& regions, const Vector& penalty,
                      const InNoise<Scalar>& first) {
  record.y = residual_of(record, first.fit);
  options.max_degree = std::min<Index>(options.max_degree, 2);
  const auto fits = fit_degrees(context, record, options, regions, first.noise);
  return fits.back().cost() + penalty[options.max_degree] < fits[0].cost();
}

}  // namespace

template <typename Scalar>
Result select(Context& context, VecRef<Scalar> y, const Options& options) {
  const Index n = y.size(), top = options.max_degree, rows = 2 * (top + 1);
  std::vector<Region> regions;
  for (Index k = 1; k <= std::min(top, kHighestSearched); ++k)
    regions.emplace_back(n, !kIsComplex<Scalar>, k, options);

  Sampling sampling(n, present_rows(as_column<Scalar>(y)));
  sampling.fill_times();
  Record<Scalar> record(sampling, y, options.trend_degree, options.precision);
  // The values were rounded, and so were the phases behind them, which grow with the record.
  record.floor =
      4 * record.floor + abs2(1e-12 + 32 * kEpsilon * n) * record.y.squaredNorm() + kTiny;

  Result result;
  static_cast<TrendDomain&>(result) = TrendDomain(sampling);
  result.resize(top + 1);
  result.n_samples = sampling.size;
  result.phases.setZero(rows, top);
  result.amplitudes.setZero(rows);
  result.covariances.setZero(rows, abs2(top + 2));
  result.trends.setZero(rows, options.trend_degree + 1);
  result.noise_deviations = result.explained = result.leftover = Vector::Zero(rows);

  const Vector penalty = penalties(record, regions, top);
  const auto white = fit_degrees(context, record, options, regions,
                                 Noise<Scalar>(sampling, context.value(kNarrowPenalty)));
  const auto chosen = in_best_noise(context, record, options, regions, penalty, white);
  PowerSpectrum spectrum(next_power_of_two(std::max<Index>(128, 2 * n)), true);
  for (Index k = 0; k <= top; ++k) {
    record_evidence(record, white[k].fit, result);
    // Past an exact fit, or with nothing to spare, the fit is kept but is no candidate.
    if (k && (white[k - 1].fit.rss <= record.floor ||
              result.n_parameters[k] > kParts<Scalar> * sampling.size))
      result.log_likelihood[k] = -kInfinity;
    result.scores[k] = penalty[k] - result.log_likelihood[k] + chosen[k].cost() - white[k].cost();
    for (const Index row : {k, top + 1 + k}) {
      const auto& [fit, noise] = (row == k ? white : chosen)[k];
      const double left = noise.is_coloured() ? residual_of(record, fit).squaredNorm() : fit.rss;
      record_fit(record, fit, left, row, result);
      result.explained[row] = std::clamp(1 - left / white[0].fit.rss, 0.0, 1.0);
      result.leftover[row] =
          row == k || noise.is_coloured()
              ? has_structure(record, noise, fit, spectrum, context.value(kHeaviness))
              : result.leftover[k];
    }
  }
  Index best;
  result.scores.minCoeff(&best);
  if (double& leftover = result.leftover[top + 1 + best];
      best && !leftover && chosen[best].noise.is_coloured())
    leftover = has_second_sweep(context, record, options, regions, penalty, chosen[best]);
  return result;
}

MODELORDER_REAL_AND_COMPLEX(select);

}  // namespace modelorder::chirp
