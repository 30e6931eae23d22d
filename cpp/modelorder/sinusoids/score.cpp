#include "modelorder/sinusoids/score.hpp"

namespace modelorder::sinusoids {
namespace {

// A line's strength is log-uniform over 60 dB, or else near that of a stronger line, with this
// standard deviation in its logarithm. The second is what lets a dense comb beat the noise.
constexpr double kLogRange = 13.8, kKinship = 0.5;
// Laplace's approximation needs a peak, which a weaker line does not make.
constexpr double kLeastSnr = 4;
// Off the grid there is no highest frequency. The prior is flat as far as even samples would reach,
// and falls by this power beyond, so that it is proper whatever the band.
constexpr double kTailPower = 1.5;
// Slow wander is the commonest nuisance, and a record holds too few of its cycles to measure it.
// The penalty is this at zero frequency, and half of it at kSlow cycles beyond those of the trend,
// which has about one for every four degrees.
constexpr Fitted kSlowPenalty{"sinusoids.slow_penalty", 16};
constexpr double kSlow = 1.5;
// Wander follows a sinusoid only so closely: the penalty fades from 30 dB, and is gone at 60.
constexpr double kLogRough = 6.9, kLogClean = 13.8;
// A slight shape is common, and has this penalty. A deep one is what two close lines make by
// beating, so the penalty rises by ln B plus the second, in full at the third's depth.
constexpr Fitted kShapePenalty{"sinusoids.shape_penalty", 2};
constexpr Fitted kDeepPenalty{"sinusoids.deep_penalty", 6};
constexpr Fitted kDeepShape{"sinusoids.deep_shape", 0.3};
constexpr double kSharedDepth = 0.75;
// A free decay is just what an autoregression does when left alone, and lags that a filter needs
// can add a peak for nothing. So among decays such a peak pays this share more of what it adds to
// ln det S.
constexpr Fitted kRinging{"sinusoids.ringing", 1};
// One decay in twenty grows instead, by more than these bins.
constexpr double kGrowthPenalty = 3, kSlightGrowth = 0.2;
// Beyond this variance, the fault is in the model of the noise, and no tail would do for it.
constexpr double kRoughest = 0.15;
// A decay with no oscillation is sought at one frequency, but over many rates.
constexpr double kLogRates = 3;

// The step of the lattice that all the values lie on, by Euclid's algorithm; zero if there is none.
template <typename Scalar>
double lattice_step(const Record<Scalar>& record) {
  // With fewer steps the lattice may be the signal's own, and with more it is lost in rounding.
  constexpr double kFewestSteps = 12, kMostSteps = 1 << 25;
  const Span values(reinterpret_cast<const double*>(record.y.data()),
                    kParts<Scalar> * record.y.size());
  const double range = values.maxCoeff() - values.minCoeff();
  const double rounding = 4 * kEpsilon * (range + std::abs(record.mean()) / record.unit);
  double step = 0, error = 0;
  for (Index i = kParts<Scalar>; i < values.size(); ++i) {
    const double gap = std::abs(values[i] - values[i - kParts<Scalar>]);
    for (double rest = gap, rest_error = rounding;;) {
      const double times = step > 0 ? std::rint(rest / step) : 0;
      rest = std::abs(rest - times * step);
      rest_error += times * error;
      if (rest <= rest_error) break;
      std::swap(rest, step);
      std::swap(rest_error, error);
      if (step * kMostSteps < range || error > 1e-3 * step) return 0;
    }
    // A whole number of steps measures one of them more finely.
    const double times = step > 0 ? std::rint(gap / step) : 0;
    if (rounding < times * error) step = gap / times, error = rounding / times;
  }
  return step * kFewestSteps <= range ? step : 0;
}

}  // namespace

template <typename Scalar>
Score<Scalar>::Score(const Context& context, const Record<Scalar>& record, const Domain& domain,
                     const Options& options)
    : log_bins(std::log(kParts<Scalar> * (record.sampling.cells ? domain.top : record.y.size()))),
      record_(record),
      domain_(domain),
      options_(options),
      // Rounding adds step^2 / 12 on average, and that of a periodic signal up to twice as much.
      rounding_(abs2(lattice_step(record)) / 6),
      slow_penalty_(options.max_degree >= 0 ? context.value(kSlowPenalty) : 0),
      shape_penalty_(context.value(kShapePenalty)),
      deep_penalty_(log_bins + context.value(kDeepPenalty)),
      deep_shape_(context.value(kDeepShape)),
      ringing_(options.damped ? context.value(kRinging) : 0) {}

template <typename Scalar>
double Score<Scalar>::freedom(const Model<Scalar>& model) const {
  double left = kParts<Scalar> * record_.y.size() - model.n_trend() - model.noise.n_parameters();
  for (const Tone& tone : model.tones)
    left -= tone.n_parameters() + (tone.shape ? tone.shape->freedom + tone.shape->n_switches() : 0);
  return left;
}

template <typename Scalar>
double Score<Scalar>::least_variance(const Model<Scalar>& model) const {
  const double n = record_.y.size();
  return std::max({rounding_ ? rounding_ * std::exp(-model.noise.log_determinant() / n) : 0,
                   record_.floor / std::max(freedom(model), 1.0), kTiny});
}

template <typename Scalar>
double Score<Scalar>::depth_penalty(const Tone& tone) const {
  return tone.shape ? deep_penalty_ * std::min(abs2(tone.shape->depth / deep_shape_), 1.0) : 0;
}

template <typename Scalar>
double Score<Scalar>::penalty(const Model<Scalar>& model, const Tone& tone, double snr) const {
  const double log_snr = std::log(std::max(snr, kLeastSnr)), cycles = std::abs(tone.frequency());
  double total = tone.n_parameters() * log_snr / 2 + std::log(kLogRange);
  if (tone.known >= 0) {
    total += std::log(options_.known.size());
  } else {
    total += tone.pinned && cycles == 0 ? kLogRates : log_bins;
    const double doubt = std::clamp((kLogClean - log_snr) / (kLogClean - kLogRough), 0.0, 1.0);
    total +=
        doubt * slow_penalty_ /
        (1 +
         std::pow((cycles + 4 * std::max(tone.decay(), 0.0)) / (kSlow + model.degree() / 4.0), 3));
    if (!record_.sampling.cells)
      total += kTailPower * std::log(std::max(2 * cycles / record_.y.size(), 1.0));
  }
  total += kGrowthPenalty * std::min(abs2(std::min(tone.decay(), 0.0) / kSlightGrowth), 1.0);
  // A spectrum of m lags is itself uncertain, by a variance of about m / N in its logarithm.
  const double uncertain =
      std::min(roughness + double(model.noise.n_lags()) / record_.y.size(), kRoughest);
  if (uncertain > 0) {
    // Where the level is inverse-gamma about the model's, noise has Student's tail, and reaches
    // this height as often as it otherwise reaches the usual one. Far above that it makes no
    // difference.
    const double usual = usual_snr(), height = std::expm1(usual * uncertain) / uncertain;
    const auto doubt = [&](double ratio) {
      return (height - usual) * std::exp(-abs2(ratio / (3 * height)));
    };
    // A slight shape is a weak pair of sidebands.
    total += doubt(snr) + (tone.shape ? doubt(snr * abs2(std::min(tone.shape->depth, 1.0))) : 0);
  }
  if (const auto& shape = tone.shape) {
    total += shape_penalty_ + depth_penalty(tone) + shape->n_switches() * log_bins +
             std::max(shape->penalty + shape->freedom / 2 * (log_snr - std::log(shape->snr)), 0.0);
  }
  return total;
}

template <typename Scalar>
Array Score<Scalar>::penalties(const Model<Scalar>& model, double variance) const {
  const Index k = model.order();
  Array values(k), logs(k);
  Indices clear;
  for (Index j = 0; j < k; ++j) {
    const double snr = snr_of(model.tones[j], variance);
    values[j] = penalty(model, model.tones[j], snr);
    logs[j] = std::log(snr + kTiny);
    if (snr > usual_snr()) clear.push_back(j);
  }
  // What makes one line unsteady does so to others, so only the deepest shape pays in full.
  Array depths = Array::NullaryExpr(k, [&](Index j) { return depth_penalty(model.tones[j]); });
  if (Index deepest = 0; k && depths.maxCoeff(&deepest) > 0) {
    depths[deepest] = 0;
    values -= kSharedDepth * depths;
  }
  std::stable_sort(clear.begin(), clear.end(), [&](Index a, Index b) { return logs[a] > logs[b]; });
  const Array sorted = logs(clear) / (kKinship * std::sqrt(2.0));
  for (Index i = 1; i < sorted.size(); ++i) {
    const double kin = (-(sorted.head(i) - sorted[i]).square().min(30)).exp().sum();
    values[clear[i]] -= std::log1p(kLogRange * kin / (kKinship * std::sqrt(2 * kPi)));
  }
  return values;
}

template <typename Scalar>
double Score<Scalar>::ringing_penalty(const Noise<Scalar>& noise) const {
  if (ringing_ && noise.lagged != last_noise_.lagged) {
    last_noise_ = Noise<Scalar>(record_.sampling);
    last_noise_.lagged = noise.lagged;
    last_excess_ = 0;
    for (const Resonance& peak : resonances(last_noise_)) last_excess_ += peak.log_excess;
  }
  return ringing_ * last_excess_;
}

template <typename Scalar>
double Score<Scalar>::trend_penalty(const Model<Scalar>& model, Index column,
                                    double variance) const {
  // Each is normal, as large as e times the data. A power m brings about 2^-m that is new.
  const Index power = std::max<Index>(column - model.sampling().nuisance.cols(), 0);
  const double prior = spread * std::exp(2.0) * std::pow(4.0, power);
  // Each degree is a third as likely as the one below.
  return kParts<Scalar> * std::log1p(prior * model.trend_norms[column] / variance) / 2 +
         (power > 0) * std::log(3.0);
}

template <typename Scalar>
double Score<Scalar>::operator()(const Model<Scalar>& model, double rss) const {
  constexpr double c = kParts<Scalar>;
  const double nu = freedom(model), s2 = variance(model, rss);
  if (nu < 2 && model.order()) return kInfinity;
  double total = (c * record_.y.size() * std::log(s2) + nu + std::log(std::max(nu, 1.0))) / 2 +
                 c / 2 * model.noise.log_determinant() + model.noise.penalty() +
                 ringing_penalty(model.noise) + penalties(model, s2).sum() +
                 separation_penalty(domain_, model.tones);
  for (Index j = 0; j < model.trend.size(); ++j) total += trend_penalty(model, j, s2);
  return total + (model.onset > 0) * log_bins;
}

template class Score<double>;
template class Score<Complex>;

}  // namespace modelorder::sinusoids
