#include "modelorder/sinusoids/spectrum.hpp"

#include <algorithm>

#include "modelorder/base/special.hpp"

namespace modelorder::sinusoids {
namespace {

// Peaks below this share of the highest wait for a later scan.
constexpr float kLowestPeak = 1e-4f;
// Below this many times the median, a peak matters only in a comb, where level ones hold the
// energy.
constexpr float kOverFloor = 8;
constexpr Index kMostPeaks = 2 * kMostTones;
// A peak is sharp if it is this much higher than the mean from kAround to twice as many bins away.
constexpr float kSharp = 20;
constexpr Index kAround = 4;

// A few samples of far the most weight pin the fit, and leave no residual to scan.
Array tempered(Array scale) {
  constexpr Index kFew = 3;
  if (scale.size() <= 4 * kFew) return scale;
  Array sorted = scale;
  std::nth_element(sorted.begin(), sorted.begin() + kFew, sorted.end(), std::greater());
  return scale.min(3 * sorted[kFew]);
}

}  // namespace

template <typename Scalar>
Scanner<Scalar>::Scanner(const Sampling& sampling, const Domain& domain, bool damped, Vector known)
    : periodogram(sampling, domain.top),
      sampling_(sampling),
      domain_(domain),
      known_(std::move(known)),
      decays_{0} {
  for (double decay = 0.5; damped && decay < domain.most_decay; decay *= 4) {
    decays_.push_back(decay);
  }
  if (sampling.regular && sampling.position.empty()) return;
  window_ = periodogram(Vec<Scalar>::Ones(sampling.size), tempered(sampling.weight).square());
  window_ /= float(window_[0]);
  const Index first = periodogram.per_bin + 1;
  const Index last = std::min<Index>(2 * domain.top * periodogram.per_bin, periodogram.size / 2);
  highest_sidelobe =
      last > first ? std::min(std::sqrt(window_.segment(first, last - first).maxCoeff()), 1.f) : 1;
}

template <typename Scalar>
double Scanner<Scalar>::leakage(Complex from, Complex to) const {
  const double apart = std::abs(domain_.gap(from, to).real()), width = 1 + kPi * (from + to).imag();
  if (apart < width) return 1;
  double most = abs2(width / (kPi * apart));
  // A real tone is one at minus its frequency too.
  for (Index side = 0; window_.size() && side < 2 / kParts<Scalar>; ++side) {
    const double offset = side ? (from + to).real() : apart;
    for (const double shift : {-0.4, 0.0, 0.4})
      most = std::max<double>(most, window_[periodogram.place_of(offset + shift)]);
  }
  return most;
}

template <typename Scalar>
std::vector<Peak> Scanner<Scalar>::maxima(const Eigen::ArrayXf& power,
                                          const std::vector<char>& window) const {
  const double per_bin = periodogram.per_bin;
  const Index last = std::min<Index>(domain_.top * per_bin + 1e-6, periodogram.size / 2);
  const Index first =
      kIsComplex<Scalar> ? 1 - last : std::min<Index>(domain_.low * per_bin + 1, last);
  const auto at = [&](Index i) { return power[periodogram.place(i)]; };
  float highest =
      power.segment(std::max<Index>(first, 0), last + 1 - std::max<Index>(first, 0)).maxCoeff();
  if (first < 0) highest = std::max(highest, power.tail(-first).maxCoeff());

  const Index stride = 1 + (last - first) / 64;
  const float floor = median(Array::NullaryExpr(
      1 + (last - first) / stride, [&](Index i) { return double(at(first + i * stride)); }));

  // The bar rises as the list fills, so that a long record's noise is passed over quickly.
  std::vector<std::pair<float, Index>> found;
  float bar = std::max(kLowestPeak * highest, std::min(highest / 3, kOverFloor * floor));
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
  double held = 0;
  for (const auto& [value, i] : found) held += value;
  if (held < 0.55 * (last - first) / per_bin) {
    bar = std::min(0.7f * highest, kOverFloor * floor);
    found.erase(std::remove_if(found.begin(), found.end(),
                               [&](const auto& peak) { return peak.first < bar; }),
                found.end());
  }
  std::sort(found.begin(), found.end(), std::greater());

  std::vector<Peak> peaks;
  peaks.reserve(found.size());
  for (const auto& [value, i] : found) {
    const double left = std::sqrt(at(i - 1)), middle = std::sqrt(value),
                 right = std::sqrt(at(i + 1));
    const bool crest = middle > left && middle >= right;
    const double shift = crest ? (right - left) / (2 * (2 * middle - left - right)) : 0;
    const double decay = window.empty() ? 0 : decays_[window[periodogram.place(i)]];
    Complex z((i + shift) / per_bin, decay);
    // A fit cannot move off an edge, where a tone's two columns are one.
    for (const double edge : domain_.edges) {
      if (std::abs(z.real() - edge) < 0.1) z.real(edge + std::copysign(0.1, edge ? -1 : z.real()));
    }
    float around = 0;
    for (Index bin = kAround; bin < 2 * kAround; ++bin) {
      const Index away = bin * per_bin * (1 + 2 * decay);
      around += (at(i - away) + at(i + away)) / (2 * kAround);
    }
    Peak& peak = peaks.emplace_back(Peak{{domain_.confine(z), 0, decays_.size() > 1},
                                         abs2(middle + (right - left) * shift / 4),
                                         value > kSharp * around});
    if (!kIsComplex<Scalar> && z.real() < decay) peak.tone.z.real(0), peak.tone.pinned = true;
  }
  return peaks;
}

template <typename Scalar>
Scan Scanner<Scalar>::operator()(Context& context, const Model<Scalar>& model,
                                 const Vec<Scalar>& residual) {
  context.checkpoint();
  const Index n = sampling_.size;
  const Vec<Scalar> x = model.noise.whitened(residual);
  const Array scale = tempered(model.noise.scale());
  const double to_gain = 2.0 / kParts<Scalar> * x.squaredNorm() / n;
  const Eigen::ArrayXf* power = &periodogram(x, scale);

  Scan scan;
  const double slow = std::min(1 + 0.5 * model.degree(), domain_.top);
  for (double f = -slow; f <= slow; f += 0.25)
    scan.slow_gain = std::max(scan.slow_gain, to_gain * (*power)[periodogram.place_of(f)]);

  // A decay is sought through a window that matches it.
  std::vector<char> window;
  Eigen::ArrayXf highest;
  if (decays_.size() > 1) {
    power = &(highest = *power);
    window.resize(highest.size());
  }
  for (Index w = 1; w < length(decays_); ++w) {
    context.checkpoint();
    const Array since = sampling_.u - model.onset;
    Array envelope = (since < 0).select(0, (-2 * kPi * decays_[w] * since.abs()).max(-30).exp());
    if (scale.size()) envelope *= scale;
    const Eigen::ArrayXf& windowed = periodogram(x, envelope);
    for (Index i = 0; i < highest.size(); ++i) {
      if (windowed[i] > highest[i]) highest[i] = windowed[i], window[i] = char(w);
    }
  }

  scan.peaks = maxima(*power, window);
  const auto is_listed = [&](const Peak& peak) {
    return ((known_.array() - peak.tone.frequency()).abs() < kUnlisted + peak.tone.decay()).any();
  };
  if (known_.size())
    scan.peaks.erase(std::remove_if(scan.peaks.begin(), scan.peaks.end(), is_listed),
                     scan.peaks.end());
  std::vector<bool> taken(known_.size());
  for (const Tone& tone : model.tones) {
    if (tone.known >= 0) taken[tone.known] = true;
  }
  for (Index j = 0; j < known_.size(); ++j) {
    const Index i = periodogram.place_of(known_[j]);
    const Complex z(known_[j], window.empty() ? 0 : decays_[window[i]]);
    if (!taken[j]) scan.peaks.push_back({{z, 0, !window.empty(), j}, (*power)[i]});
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
