#include "modelorder/sinusoids/spectrum.hpp"

#include <algorithm>

#include "modelorder/base/special.hpp"

namespace modelorder::sinusoids {
namespace {

// Points of the periodogram in a bin, at least. A parabola through three finds the peak.
constexpr double kPadding = 2.5;
// Times on no grid are spread over one with a cubic spline. At this many points in the shortest
// period its images are 1% of a tone.
constexpr double kSpreadRate = 4;
// Peaks below this share of the highest wait for a later scan.
constexpr float kLowestPeak = 0.02f;
constexpr Index kMostPeaks = 2 * kMostTones;
// Of an even record: the first sidelobe of sin(x) / x.
constexpr double kEvenSidelobe = 0.217;

}  // namespace

template <typename Scalar>
Scanner<Scalar>::Scanner(const Sampling& sampling, const Domain& domain, bool damped, Vector known)
    : sampling_(sampling),
      domain_(domain),
      known_(std::move(known)),
      decays_{0},
      rate_(sampling.cells ? sampling.cells : kSpreadRate * domain.top),
      size_(next_power_of_two(std::max(128.0, kPadding * (rate_ + 4 * !sampling.cells)))),
      spectrum_(size_, kIsComplex<Scalar>) {
  for (double decay = 0.5; damped && decay < domain.most_decay; decay *= 4) {
    decays_.push_back(decay);
  }
  if (!sampling.cells) {
    // The spline passes a frequency by sinc^4. The series is that of 1 / sinc, good to the top.
    const Index count = kIsComplex<Scalar> ? size_ : size_ / 2 + 1;
    droop_ = Eigen::ArrayXf::LinSpaced(count, 0, float(count - 1) / size_);
    droop_ = (float(kPi) * droop_.min(1 - droop_)).square();
    droop_ = (1 + droop_ * (1.f / 6 + droop_ * (7.f / 360))).square().square().square();
  }
  sidelobe_ = sampling.regular ? kEvenSidelobe : measure_sidelobe();
}

template <typename Scalar>
void Scanner<Scalar>::transform(const Vec<Scalar>& x, Eigen::ArrayXf& power) {
  constexpr Index c = kParts<Scalar>;
  Eigen::ArrayXf grid;
  const auto parts = as_real<Scalar>(x).col(0);
  if (sampling_.cells && sampling_.position.empty()) {
    grid = parts.template cast<float>();
  } else if (sampling_.cells) {
    grid.setZero(c * sampling_.cells);
    for (Index i = 0; i < x.size(); ++i) {
      const Index cell = sampling_.u[i] * rate_ + 0.5;
      for (Index part = 0; part < c; ++part) grid[c * cell + part] += parts[c * i + part];
    }
  } else {
    grid.setZero(c * (Index(rate_) + 4));
    for (Index i = 0; i < x.size(); ++i) {
      const Index cell = sampling_.u[i] * rate_;
      const float f = sampling_.u[i] * rate_ - cell, g = 1 - f;
      const float spline[] = {g * g * g / 6, 2.f / 3 - f * f * (1 - f / 2),
                              2.f / 3 - g * g * (1 - g / 2), f * f * f / 6};
      for (Index j = 0; j < 4 * c; ++j) grid[c * cell + j] += spline[j / c] * parts[c * i + j % c];
    }
  }
  spectrum_.of_parts(grid, power);
  if (droop_.size()) power *= droop_;
}

template <typename Scalar>
double Scanner<Scalar>::measure_sidelobe() {
  Vec<Scalar> window = Vec<Scalar>::Ones(sampling_.size);
  if (sampling_.weight.size()) window = (sampling_.weight / sampling_.weight.maxCoeff()).square();
  transform(window, power_);
  const Index first = index_of(1), last = std::min(index_of(domain_.top) * 3 / 2, size_ / 2);
  if (last <= first) return 1;
  return std::clamp<double>(std::sqrt(power_.segment(first, last - first).maxCoeff() / power_[0]),
                            kEvenSidelobe, 1);
}

template <typename Scalar>
Index Scanner<Scalar>::index_of(double frequency) const {
  const Index index = std::lrint(frequency * size_ / rate_) & (size_ - 1);
  return kIsComplex<Scalar> ? index : std::min(index, size_ - index);
}

template <typename Scalar>
std::vector<Peak> Scanner<Scalar>::maxima(const Eigen::ArrayXf& power,
                                          const std::vector<char>& window) const {
  const double per_bin = size_ / rate_;
  const Index last = std::min<Index>(domain_.top * per_bin + 1e-6, size_ / 2);
  const Index first =
      kIsComplex<Scalar> ? 1 - last : std::min<Index>(domain_.low * per_bin + 1, last);
  const auto at = [&](Index i) {
    return power[kIsComplex<Scalar> ? i & (size_ - 1) : std::min(i, size_ - i)];
  };
  float highest =
      power.segment(std::max<Index>(first, 0), last + 1 - std::max<Index>(first, 0)).maxCoeff();
  if (first < 0) highest = std::max(highest, power.tail(-first).maxCoeff());

  // The bar rises as the list fills, so that a long record's noise is passed over quickly.
  std::vector<std::pair<float, Index>> found;
  float bar = kLowestPeak * highest;
  const auto trim = [&] {
    std::nth_element(found.begin(), found.begin() + kMostPeaks, found.end(), std::greater());
    bar = found[kMostPeaks].first;
    found.resize(kMostPeaks);
  };
  for (Index i = first; i <= last; ++i) {
    const float value = at(i);
    if (value <= bar) continue;
    if ((i > first && value <= at(i - 1)) || (i < last && value < at(i + 1))) continue;
    found.emplace_back(value, i);
    if (length(found) == 2 * kMostPeaks) trim();
  }
  if (length(found) > kMostPeaks) trim();

  std::vector<Peak> peaks;
  peaks.reserve(found.size());
  for (const auto& [value, i] : found) {
    const double left = std::sqrt(at(i - 1)), middle = std::sqrt(value),
                 right = std::sqrt(at(i + 1));
    const bool crest = middle > left && middle >= right;
    const double shift = crest ? (right - left) / (2 * (2 * middle - left - right)) : 0;
    const double decay = window.empty() ? 0 : decays_[window[i & (size_ - 1)]];
    Complex z((i + shift) / per_bin, decay);
    // A fit cannot move off an edge, where a tone's two columns are one.
    for (const double edge : domain_.edges) {
      if (std::abs(z.real() - edge) < 0.1) z.real(edge + std::copysign(0.1, edge ? -1 : z.real()));
    }
    peaks.push_back(
        {{domain_.confine(z), 0, decays_.size() > 1}, abs2(middle + (right - left) * shift / 4)});
  }
  return peaks;
}

template <typename Scalar>
Scan Scanner<Scalar>::operator()(Context& context, const Model<Scalar>& model,
                                 const Vec<Scalar>& residual) {
  context.checkpoint();
  const Index n = sampling_.size;
  Vec<Scalar> x = model.noise->whitened(residual);
  // At unit energy, single precision has the range for any record.
  const double rss = x.squaredNorm() + kTiny;
  const Span of_samples = model.noise->gains();
  const Eigen::Map<const Array> gains(of_samples.data(), of_samples.size());
  if (gains.size()) x.array() *= gains;
  x /= std::sqrt(rss * (gains.size() ? gains.square().sum() : n) / n);
  transform(x, power_);
  const double to_gain = 2.0 / kParts<Scalar> * rss / n;

  Scan scan;
  const Index top = domain_.top, first_bin = kIsComplex<Scalar> ? -top : 0;
  Eigen::ArrayXf bins(top - first_bin + 1);
  for (Index i = 0; i < bins.size(); ++i) bins[i] = power_[index_of(first_bin + i)];
  const auto empty = [&](double frequency, double reach) {
    const Index low = std::max<Index>(std::ceil(frequency - reach) - first_bin, 0);
    const Index high = std::min<Index>(std::floor(frequency + reach) - first_bin + 1, bins.size());
    if (high > low) bins.segment(low, high - low) = 0;
  };
  for (const Tone& tone : model.tones) empty(tone.z.real(), 1);
  empty(0, 0.5 * model.degree() + 0.1);
  // Fitting leaves the energy in fewer bins, as it leaves it in fewer degrees of freedom.
  const double free_share = 1 - (1.5 * model.n_linear()) / (kParts<Scalar> * n);
  scan.excess = Excess(bins * float(std::max(free_share, 0.1)), first_bin, model.noise->order());
  const double slow = std::min(1 + 0.5 * model.degree(), domain_.top);
  for (double f = -slow; f <= slow; f += 0.25) {
    scan.slow_gain = std::max(scan.slow_gain, to_gain * power_[index_of(f)]);
  }

  std::vector<char> window(decays_.size() > 1 ? size_ : 0);
  Eigen::ArrayXf windowed;
  for (Index w = 1; w < length(decays_); ++w) {
    context.checkpoint();
    const Array envelope = (-2 * kPi * decays_[w] * sampling_.u).max(-30).exp();
    const double energy = gains.size() ? (envelope * gains).square().sum() / gains.square().mean()
                                       : envelope.square().sum();
    transform(x.array() * envelope * std::sqrt(n / energy), windowed);
    for (Index i = 0; i < power_.size(); ++i) {
      if (windowed[i] > power_[i]) std::tie(power_[i], window[i]) = std::pair(windowed[i], char(w));
    }
  }

  if (known_.size() == 0) scan.peaks = maxima(power_, window);
  std::vector<bool> taken(known_.size());
  for (const Tone& tone : model.tones) {
    if (tone.known >= 0) taken[tone.known] = true;
  }
  for (Index j = 0; j < known_.size(); ++j) {
    const Index i = index_of(known_[j]);
    const Complex z(known_[j], window.empty() ? 0 : decays_[window[i]]);
    if (!taken[j]) scan.peaks.push_back({{z, 0, !window.empty(), j}, power_[i]});
  }
  for (Peak& peak : scan.peaks) peak.gain *= to_gain;
  std::sort(scan.peaks.begin(), scan.peaks.end(), [](const Peak& a, const Peak& b) {
    return a.gain != b.gain ? a.gain > b.gain : a.tone.z.real() < b.tone.z.real();
  });
  return scan;
}

template class Scanner<double>;
template class Scanner<Complex>;

}  // namespace modelorder::sinusoids
