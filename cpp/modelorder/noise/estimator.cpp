#include "modelorder/noise/estimator.hpp"

#include "modelorder/base/optimise.hpp"
#include "modelorder/noise/lattice.hpp"
#include "modelorder/noise/poles.hpp"

namespace modelorder {
namespace {

// Limits of work. Each resonator and each lag is a pass over every column that is whitened.
constexpr Index kMostResonators = 8, kUsualLags = 16, kMostLags = 128, kLongestEcho = 256;
// Samples times resonators up to which every refit of the noise tunes them again.
constexpr Index kCheapTuning = 8192;
constexpr Effort kTuning{12, 0.1};
// Across gaps, an order needs this share of the samples to have a full set of predecessors.
constexpr double kLeastComplete = 0.1;
// A relaxation may outlast the record, as a random walk does.
constexpr double kSlowestRelaxation = 0.02;
// The sides of a lower peak than this are lost in the floor, however steep.
constexpr double kSteepHeight = 10;
// Samples. What lasts longer at the start of a record is a decay.
constexpr double kLongestTransient = 4;
// The noise's level may differ in so many runs, of at least so many samples, and fall to this share
// of its mean. Most noise is steady, by odds of so many nats.
constexpr Index kMostGusts = 64, kShortestGust = 32;
constexpr double kQuietest = 1e-4, kGustPenalty = 6;
constexpr Step kGusts{"noise.gusts"};
// Beyond this logarithm of a ratio of variances, the recursions have no digits left.
constexpr double kWidestRatio = 25;

template <typename Scalar>
struct Innovations {
  Vec<Scalar> errors;
  Array scale;
  double log_determinant;
  double penalty = 0;
};

template <typename Scalar>
Innovations<Scalar> innovations(const Noise<Scalar>& noise, const Vec<Scalar>& x) {
  return {noise.whitened(x), noise.scale(), noise.log_determinant()};
}

// Maximises a likelihood by Fisher's scoring, with derivatives from differences. `whiten` gives the
// Innovations at some parameters, which stay within bounds and have this prior precision.
template <typename Scalar, typename Whiten>
Vector scored(Context& context, Vector start, const Vector& low, const Vector& high,
              const Matrix& prior, const Whiten& whiten) {
  constexpr double c = kParts<Scalar>, kNudge = 1e-4;
  struct Point {
    Vector at;
    Innovations<Scalar> white;
    double loss;
  };
  const auto evaluate = [&](const Vector& at) {
    context.checkpoint();
    Point point{at, whiten(at), at.dot(prior * at) / 2};
    const Vec<Scalar>& errors = point.white.errors;
    point.loss += point.white.penalty +
                  misfit<Scalar>(errors.size(), errors.squaredNorm(), point.white.log_determinant);
    return point;
  };
  const auto expand = [&](const Point& point) {
    const Index count = point.at.size(), n = point.white.errors.size();
    const double root = std::sqrt(c * n / (point.white.errors.squaredNorm() + kTiny));
    // The information in the predictions, and then in the variances of their errors.
    Matrix slopes(Index(c + 1) * n, count), hessian = prior;
    Vector descent(count);
    for (Index j = 0; j < count; ++j) {
      const Point next = evaluate(point.at + kNudge * Vector::Unit(count, j));
      const Array ratio = point.white.scale / next.white.scale;
      Vec<Scalar>::Map(reinterpret_cast<Scalar*>(&slopes(0, j)), n) =
          (next.white.errors.array() * ratio - point.white.errors.array()) * (root / kNudge);
      slopes.col(j).tail(n) = (ratio - ratio.mean()) * (std::sqrt(2 * c) / kNudge);
      descent[j] = (point.loss - next.loss) / kNudge;
      if (descent[j] > 0 ? point.at[j] < high[j] : point.at[j] > low[j]) continue;
      slopes.col(j).setZero();
      descent[j] = 0;
    }
    add_gram(slopes, hessian);
    // No step is much over a unit, where the data says little.
    hessian.diagonal().array() += 0.01 + descent.array().abs() / 2;
    return Quadratic{std::move(hessian), std::move(descent)};
  };
  const auto within = [&](const Vector& at) { return evaluate(at.cwiseMax(low).cwiseMin(high)); };
  Point point = within(start);
  minimise(point, kTuning, expand,
           [&](const Point& from, const Vector& step) { return within(from.at + step); });
  return point.at;
}

template <typename Fit>
Fit better(Fit kept, Fit other) {
  return other.cost < kept.cost ? std::move(other) : std::move(kept);
}

template <typename Scalar>
Noise<Scalar> without(Noise<Scalar> noise, Index resonator) {
  noise.resonators.erase(noise.resonators.begin() + resonator);
  return noise;
}

struct Band {
  double gain = 0, centre = 0, half_width = 0;
};

// The band that gains most from a level of its own. `power` has a value for each bin from `first`.
Band highest_band(const Array& power, Index first, bool is_folded) {
  const Index n = power.size();
  Array sums = Array::Zero(n + 1);
  for (Index i = 0; i < n; ++i) sums[i + 1] = sums[i] + power[i];
  sums *= n / (sums[n] + kTiny);
  Band best;
  for (Index width = 4; width <= n / 2; width *= 2) {
    for (Index start = 0; start + width <= n; start += width / 4) {
      const double inside = (sums[start + width] - sums[start]) / width;
      if (inside < 1 || (2 * inside * width < n && width * (inside - 1) < best.gain)) continue;
      const double outside = std::max((n - inside * width) / (n - width), 1e-12);
      const double gain = -width * std::log(inside) - (n - width) * std::log(outside);
      if (gain > best.gain) best = {gain, first + start + (width - 1) / 2.0, width / 2.0};
    }
  }
  if (std::abs(best.centre) < best.half_width * (is_folded ? 1.6 : 0.25))
    best = {best.gain, 0, std::abs(best.centre) + best.half_width};
  return best;
}

}  // namespace

template <typename Scalar>
NoiseEstimator<Scalar>::NoiseEstimator(Context& context, Periodogram<Scalar>& periodogram,
                                       NoiseChoice choice, const Vec<Scalar>& residual)
    : most_lags(std::clamp<Index>(residual.size() / 8, 1, kMostLags)),
      context_(context),
      periodogram_(periodogram),
      sampling_(periodogram.sampling),
      choice_(choice),
      residual_(residual) {}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::judged(Noise<Scalar> noise, double rss) const {
  const bool barred = choice_ == NoiseChoice::kColored && !noise.is_coloured();
  const double cost = barred ? kInfinity : noise.cost(rss);
  return {std::move(noise), rss, cost};
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::judged(Noise<Scalar> noise) const {
  const double rss = noise.whitened(residual_).squaredNorm();
  return judged(std::move(noise), rss);
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::with_levels(Fit fit) const {
  const Index count = sampling_.n_groups;
  if (sampling_.weight.size() ? trusts_errors : count == 1) return fit;
  Noise<Scalar> noise = fit.noise;
  const Matrix centring = Matrix::Identity(count, count).array() - 1.0 / count;
  const Vector bound = Vector::Constant(count, kWidestRatio / 2);
  noise.set_levels(scored<Scalar>(context_,
                                  noise.levels.size() ? noise.levels : Vector::Zero(count), -bound,
                                  bound, centring / kLevelVariance, [&](const Vector& levels) {
                                    noise.set_levels(levels);
                                    return innovations(noise, residual_);
                                  }));
  fit = better(std::move(fit), judged(noise));
  noise.set_levels({});
  return better(std::move(fit), judged(std::move(noise)));
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::with_transient(Noise<Scalar> noise) const {
  const Array power = noise.whitened(residual_).array().abs2();
  const Eigen::Vector2d start(
      std::log(noise.transient ? noise.transient->height
                               : 1 + power.head(3).maxCoeff() / (median(power) + kTiny)),
      noise.transient ? std::log(noise.transient->duration) : 0);
  const auto set = [&](const Vector& at) {
    noise.transient =
        std::make_shared<Transient<Scalar>>(sampling_, std::exp(at[0]), std::exp(at[1]));
  };
  set(scored<Scalar>(context_, start, Eigen::Vector2d(0, -2),
                     Eigen::Vector2d(kWidestRatio, std::log(kLongestTransient)), Matrix::Zero(2, 2),
                     [&](const Vector& at) {
                       set(at);
                       return innovations(noise, residual_);
                     }));
  return judged(std::move(noise));
}

// Burg's method, on what the other stages leave.
template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::with_lags(Fit fit, Index most) const {
  if (!sampling_.steps) return fit;
  const Index n = sampling_.size;
  Noise<Scalar> noise = fit.noise;
  noise.lagged.reset();
  const bool is_bare = noise.is_identity();
  const Vec<Scalar> weighted = is_bare ? Vec<Scalar>() : noise.whitened(residual_);
  const Vec<Scalar>& x = is_bare ? residual_ : weighted;
  const double rest = noise.log_determinant(), each = lag_penalty<Scalar>(n);
  const double base = noise.penalty() + kChoicePenalty * !noise.is_coloured();
  Array complete = Array::Zero(most + 1);
  for (const Index run : sampling_.history) complete[std::min(run, most)] += 1;
  for (Index p = most - 1; p >= 0; --p) complete[p] += complete[p + 1];
  while (complete[0] && most > 1 && complete[most] < kLeastComplete * n) --most;

  // The steep edge of a filter takes many lags, which are tried once a few have paid.
  const Index usual = std::clamp<Index>(std::sqrt(n) / 2, 1, kUsualLags);
  for (Index highest = std::min(most, std::max(usual, 3 * fit.noise.n_lags() / 2));;
       highest = std::min(most, 4 * highest)) {
    const Lattice<Scalar> lattice = burg<Scalar>(context_, x, highest, sampling_.history);
    Index order = 0;
    double energy = lattice.energy[0], least = judged(noise, energy).cost;
    for (Index p = 1; p <= highest; ++p) {
      // Across gaps the lattice has no exact likelihood, only what each lag takes off the energy.
      energy = complete[0] ? energy * std::pow(1 - abs2(lattice.reflection[p - 1]), complete[p] / n)
                           : lattice.energy[p];
      const double start_up = complete[0] ? 0 : lattice.log_determinant[p];
      const double value = misfit<Scalar>(n, energy, rest + start_up) + base + p * each;
      if (value < least) std::tie(least, order) = std::pair(value, p);
    }
    if (highest < most && 2 * order > highest) continue;
    if (order == 0) return better(std::move(fit), Fit{std::move(noise), lattice.energy[0], least});
    noise.lagged = with_wide_poles<Scalar>(sampling_, lattice.reflection.head(order));
    return better(std::move(fit), judged(std::move(noise)));
  }
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::with_gusts(Fit fit) const {
  if (!context_.takes(kGusts)) return fit;
  const Index n = sampling_.size;
  Noise<Scalar> noise = fit.noise;
  noise.gusts.reset();
  const Array power = noise.whitened(residual_).array().abs2() + kTiny;
  const double mean = power.mean();
  Array best;
  Index chosen = 0;
  double least = 0, penalty = 0;
  for (Index runs = 2; runs <= std::min(kMostGusts, n / kShortestGust); runs *= 2) {
    Array logs(runs);
    for (Index j = 0; j < runs; ++j)
      logs[j] = std::log(std::max(
          power.segment(j * n / runs, (j + 1) * n / runs - j * n / runs).mean() / mean, kQuietest));
    // Each variance is measured to within the root of 2 / its numbers, under a prior as wide as 1.
    const double own =
        kGustPenalty + (runs - 1) * (1 + std::log(kParts<Scalar> * n / (2.0 * runs))) / 2;
    const double value = own + kParts<Scalar> * n * logs.mean() / 2;
    if (value < least) std::tie(least, penalty, chosen, best) = std::tuple(value, own, runs, logs);
  }
  if (chosen) {
    Array variances(n);
    for (Index j = 0; j < chosen; ++j)
      variances.tail(n - j * n / chosen).setConstant(std::exp(best[j]));
    noise.gusts = std::make_shared<Loudness<Scalar>>(sampling_, variances, chosen - 1, penalty);
  }
  return chosen || fit.noise.gusts ? better(std::move(fit), judged(std::move(noise))) : fit;
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::with_echo(Fit fit) const {
  const Index n = sampling_.size, longest = std::min(n / 6, kLongestEcho);
  if (sampling_.cells != n || !sampling_.steps || longest < 2) return fit;
  Noise<Scalar> noise = fit.noise;
  noise.echo.reset();
  const Vec<Scalar> x = noise.whitened(residual_);
  const Vector products = lag_products<Scalar>(context_, x, longest).real();
  Index lag;
  products.tail(longest - 1).cwiseAbs().maxCoeff(&lag);
  lag += 2;
  const double correlation = products[lag] / (products[0] + kTiny);
  if (kParts<Scalar> * n * abs2(correlation) < 2 * std::log(n)) return fit;
  const Vector strength = scored<Scalar>(
      context_, Vector::Constant(1, 1.5 * correlation), -Vector::Ones(1), Vector::Ones(1),
      Matrix::Zero(1, 1), [&](const Vector& at) {
        const Echo<Scalar> echo(sampling_, lag, at[0]);
        return Innovations<Scalar>{echo.whitened(x), echo.scale, echo.log_determinant};
      });
  noise.echo = std::make_shared<Echo<Scalar>>(sampling_, lag, strength[0]);
  return better(std::move(fit), judged(std::move(noise)));
}

// The best peak near this one, for `x`, which the `others` have whitened.
template <typename Scalar>
Bump NoiseEstimator<Scalar>::tuned(const Noise<Scalar>& others, const Vec<Scalar>& x,
                                   Bump peak) const {
  const Index count = peak.frequency ? 3 : 2;
  const double top = periodogram_.top, unit = peak.width;
  // Times on no grid may come in bursts, within which noise is alike.
  const double widest = peak.frequency || sampling_.cells ? top / 2 : 100 * top;
  const auto decoded = [&](const Vector& at) {
    return Bump{std::exp(at[0]), count == 3 ? unit * at[2] : 0, std::exp(at[1]), peak.is_steep};
  };
  const Eigen::Vector3d start(std::log(peak.height), std::log(peak.width), peak.frequency / unit);
  const Eigen::Vector3d low(-4, std::log(peak.frequency ? kNarrowest : kSlowestRelaxation),
                            (kIsComplex<Scalar> ? -top - unit : kNarrowest) / unit);
  const Eigen::Vector3d high(kWidestRatio - 5 * peak.is_steep, std::log(widest),
                             top / unit + kIsComplex<Scalar>);
  return decoded(scored<Scalar>(
      context_, start.head(count), low.head(count), high.head(count), Matrix::Zero(count, count),
      [&](const Vector& at) {
        Resonator<Scalar> stage(sampling_, others.weight(), decoded(at));
        return Innovations<Scalar>{stage.whitened(x), std::move(stage.scale), stage.log_determinant,
                                   others.narrow_penalty * stage.narrowness};
      }));
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::retuned(Fit fit) const {
  for (Index j = 0; j < length(fit.noise.resonators); ++j) {
    Noise<Scalar> noise = without(fit.noise, j);
    noise.add(tuned(noise, noise.whitened(residual_), fit.noise.resonators[j]->peak));
    std::rotate(noise.resonators.begin() + j, noise.resonators.end() - 1, noise.resonators.end());
    fit = better(std::move(fit), judged(std::move(noise)));
  }
  return fit;
}

// Off the grid, a relaxation does the work of the lags.
template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::with_relaxation(Fit fit) const {
  for (const auto& resonator : fit.noise.resonators) {
    if (resonator->peak.frequency == 0) return fit;
  }
  // It makes neighbours alike. If they are not, by even a standard error, it cannot win.
  const Index n = sampling_.size;
  const Vec<Scalar> x = fit.noise.whitened(residual_);
  const double alike = std::real(x.head(n - 1).dot(x.tail(n - 1))) / (fit.rss + kTiny);
  if (alike * std::sqrt(kParts<Scalar> * n) <= 1 && fit.cost < kInfinity) return fit;
  const double variance = std::clamp(2 * alike / std::max(1 - alike, 0.01), 0.1, 100.0);
  Bump start{};
  double least = kInfinity;
  for (double width = 0.3; width < 2 * n; width *= 6) {
    const Resonator<Scalar> stage(sampling_, fit.noise.weight(),
                                  {variance * n / (kPi * width), 0, width});
    const double value = misfit<Scalar>(n, stage.whitened(x).squaredNorm(), stage.log_determinant);
    if (value < least) least = value, start = stage.peak;
  }
  Noise<Scalar> noise = fit.noise;
  noise.add(tuned(noise, x, start));
  return better(std::move(fit), judged(std::move(noise)));
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::with_resonator(const Noise<Scalar>& others,
                                                           double centre, double half_width) const {
  const Vec<Scalar> x = others.whitened(residual_);
  const Array power = periodogram_.of_bins(x, others.scale());
  const Index first = periodogram_.first_bin(), last = power.size() - 1;
  const Index low = std::clamp<Index>(std::floor(centre - half_width) - first, 0, last);
  const Index high = std::clamp<Index>(std::ceil(centre + half_width) - first, low, last);
  const double floor = median(power) / std::log(2) + kTiny;
  const double height = std::max(power.segment(low, high + 1 - low).mean() / floor, 1.0);
  const auto started_at = [&](Bump start) {
    Noise<Scalar> noise = others;
    noise.add(tuned(others, x, start));
    return judged(std::move(noise));
  };
  const Fit round = started_at({height, centre, std::max(half_width / 2, kNarrowest)});
  // A round peak fitted to a steep band is much higher and narrower than the band.
  const Bump peak = round.noise.resonators.back()->peak;
  if (peak.height < kSteepHeight) return round;
  return better(round,
                started_at({height, peak.frequency, std::max(0.7 * half_width, peak.width), true}));
}

// With up to `most` lags.
template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::with_best_band(Fit fit, Index most) const {
  if (length(fit.noise.resonators) >= std::min(kMostResonators, sampling_.size / 32)) return fit;
  const Array power = periodogram_.of_bins(fit.noise.whitened(residual_), fit.noise.scale());
  const Band band = highest_band(power, periodogram_.first_bin(), !kIsComplex<Scalar>);
  if (band.gain < (band.centre ? 1 : 0.5) * std::log(sampling_.size) + 1) return fit;
  Fit other = with_lags(with_resonator(fit.noise, band.centre, band.half_width), most);
  if (sampling_.size * length(other.noise.resonators) <= kCheapTuning)
    other = with_lags(retuned(std::move(other)), most);
  return better(std::move(fit), std::move(other));
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::refitted(Fit fit) const {
  fit = with_levels(std::move(fit));
  if (fit.noise.gusts) fit = with_gusts(std::move(fit));
  if (fit.noise.transient) fit = better(fit, with_transient(fit.noise));
  if (choice_ == NoiseChoice::kWhite) return fit;
  const bool is_cheap = sampling_.size * length(fit.noise.resonators) <= kCheapTuning;
  if (is_cheap) fit = retuned(std::move(fit));
  for (Index j = length(fit.noise.resonators) - 1; is_cheap && j >= 0; --j)
    fit = better(fit, judged(without(fit.noise, j)));
  return sampling_.steps ? with_lags(std::move(fit), most_lags) : with_relaxation(std::move(fit));
}

template <typename Scalar>
FittedNoise<Scalar> NoiseEstimator<Scalar>::revised(Fit fit) const {
  if (choice_ == NoiseChoice::kWhite) return refitted(std::move(fit));
  // It gives up once a few more gains like the last could not reach the `target`.
  const auto grown = [&](Fit from, Index most, double target) {
    for (double before = kInfinity;
         from.cost < before - 1 && from.cost - 3 * (before - from.cost) < target;) {
      before = from.cost;
      if (from.noise.is_coloured() && !from.noise.echo) from = with_echo(std::move(from));
      from = with_best_band(std::move(from), most);
    }
    return from;
  };
  fit = refitted(retuned(std::move(fit)));
  for (Index j = length(fit.noise.resonators) - 1; j >= 0; --j)
    fit = better(fit, with_lags(judged(without(fit.noise, j)), most_lags));
  if (Noise<Scalar> noise = fit.noise; noise.echo) {
    noise.echo.reset();
    fit = better(with_echo(fit), with_lags(judged(std::move(noise)), most_lags));
  }
  // Many lags may be a poor copy of a peak or an echo, and would hide it.
  if (Noise<Scalar> noise = fit.noise; noise.n_lags() > 2) {
    noise.lagged.reset();
    fit = better(fit,
                 with_lags(grown(with_lags(judged(std::move(noise)), 1), 1, fit.cost), most_lags));
  }
  return with_gusts(grown(std::move(fit), most_lags, kInfinity));
}

template <typename Scalar>
double NoiseEstimator<Scalar>::roughness(const Noise<Scalar>& noise) const {
  // Bins this far apart are independent, even beside a fitted line, but share the level around
  // them.
  constexpr Index kNearest = 3, kLags = 4;
  if (!sampling_.regular || sampling_.size < 16 * kLags) return 0;
  Array logs = periodogram_.of_bins(noise.whitened(residual_), noise.scale()).max(0.02).log();
  logs -= logs.mean();
  const Index count = logs.size() - kNearest - kLags;
  double covariance = 0;
  for (Index lag = kNearest; lag < kNearest + kLags; ++lag)
    covariance += (logs.head(count) * logs.segment(lag, count)).mean() / kLags;
  return std::max(covariance - 2 * logs.square().mean() / std::sqrt(count * kLags), 0.0);
}

template class NoiseEstimator<double>;
template class NoiseEstimator<Complex>;

}  // namespace modelorder
