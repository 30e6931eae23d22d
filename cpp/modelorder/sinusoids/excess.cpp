#include "modelorder/sinusoids/spectrum.hpp"

namespace modelorder::sinusoids {
namespace {

// The logarithm of an exponential variable of mean one has this mean and variance. Its average
// gives the level of a stretch of spectrum and, unlike the plain average, ignores a few lines.
constexpr double kLogMean = -0.5772156649;
constexpr double kLogVariance = kPi * kPi / 6;
constexpr double kStandardErrors = 3;
constexpr Index kHalfWidths[] = {8, 32, 128, 512};
// Nats by which a rise toward zero frequency must beat a flat spectrum.
constexpr double kRisePenalty = 2;
constexpr Index kFewLags = 6;
constexpr double kRipple = 0.5;

}  // namespace

Excess::Excess(const Eigen::ArrayXf& power, Index first_bin, Index n_lags)
    : first_bin_(first_bin), log_sums_(power.size() + 1), counts_(power.size() + 1) {
  const Eigen::ArrayXf logs = power.max(1e-30f).log();
  for (Index i = 0; i < power.size(); ++i) {
    counts_[i + 1] = counts_[i] + (power[i] > 0);
    log_sums_[i + 1] = log_sums_[i] + (power[i] > 0 ? logs[i] - kLogMean : 0);
  }
  fit_rise(power);
  // Where many lags were kept, as many again fell just short of their penalty, ln(N) / N each.
  const double n = power.size() + 2;
  least_ = std::exp(std::sqrt(kRipple * std::max<Index>(n_lags - kFewLags, 0) * std::log(n) / n));
}

// Whittle's likelihood, on bands that widen with frequency.
void Excess::fit_rise(const Eigen::ArrayXf& power) {
  const Index reach = (power.size() + first_bin_) / 4;
  Eigen::Array<double, Eigen::Dynamic, 3, 0, 128, 3> bands(128, 3);
  Index count = 0;
  for (Index low = 1, high; low < reach; low = high, ++count) {
    high = std::min(reach, low + 1 + low / 3);
    double used = 0, sum = 0;
    for (const Index start : {low - first_bin_, 1 - high - first_bin_}) {
      if (start < 0) continue;
      used += counts_[start + high - low] - counts_[start];
      sum += power.segment(start, high - low).sum();
    }
    bands.row(count) << 2.0 / (low + high - 1), used, sum;
  }
  const auto periods = bands.col(0).head(count), used = bands.col(1).head(count);
  const auto sums = bands.col(2).head(count);
  double least = sums.sum() - kRisePenalty;
  Eigen::Array<double, Eigen::Dynamic, 1, 0, 128> level;
  for (const double steepness : {1, 2}) {
    for (double knee = 1; knee < reach; knee *= 1.5) {
      level = knee * periods;
      level = 1 + (steepness == 1 ? level : level *= level);
      const double loss = (used * level.log() + sums / level).sum();
      if (loss < least) std::tie(least, knee_, steepness_) = std::tuple(loss, knee, steepness);
    }
  }
  rise_gain_ = sums.sum() - kRisePenalty - least;
}

double Excess::operator()(double frequency) const {
  double level = knee_ ? 1 + std::pow(knee_ / std::max(std::abs(frequency), 0.5), steepness_) : 1;
  const Index size = length(counts_) - 1, bin = std::lrint(frequency) - first_bin_;
  for (const Index half : kHalfWidths) {
    if (4 * half > size) break;
    const Index low = std::clamp<Index>(bin - half, 0, size);
    const Index high = std::clamp<Index>(bin + half + 1, 0, size);
    const double count = counts_[high] - counts_[low], sum = log_sums_[high] - log_sums_[low];
    if (sum > 0 && sum * sum > abs2(kStandardErrors) * kLogVariance * count) {
      level = std::max(level, std::exp(sum / count));
    }
  }
  return std::max(level, least_);
}

}  // namespace modelorder::sinusoids
