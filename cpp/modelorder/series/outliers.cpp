#include "modelorder/series/outliers.hpp"

#include "modelorder/base/special.hpp"

namespace modelorder {
namespace {

// In medians of the deviations: seven standard deviations of Gaussian noise.
constexpr double kFar = 10.4;
// A run of outliers exceeds the samples on either side of it by this factor.
constexpr Fitted kClear{"outliers.clear", 3};
// More than this share of the samples are part of the signal, by convention.
constexpr double kMostOutliers = 0.05;
// The median of 2 kReach + 1 samples is unmoved by a run of kReach outliers.
constexpr Index kReach = 5;

// The median of each part of a stretch.
template <typename Scalar>
Scalar typical(const VecRef<Scalar>& values) {
  if constexpr (kIsComplex<Scalar>) {
    return {median(values.real()), median(values.imag())};
  } else {
    return median(values);
  }
}

Indices clear_runs(const Array& deviations, double clear) {
  const Index n = deviations.size();
  const double bar = kFar * median(deviations);
  Indices found;
  for (Index first = 0, end; first < n; first = end + 1) {
    for (end = first; end < n && deviations[end] > bar;) ++end;
    if (end == first) continue;
    const double beside =
        std::max(first ? deviations[first - 1] : 0, end < n ? deviations[end] : 0);
    if (deviations.segment(first, end - first).minCoeff() < clear * beside) continue;
    for (Index i = first; i < end; ++i) found.push_back(i);
  }
  return length(found) <= std::max(kMostOutliers * n, n >= 16 ? 2.0 : 0.0) ? found : Indices();
}

}  // namespace

template <typename Scalar>
Indices find_outliers(const Context& context, VecRef<Scalar> residual) {
  // There is nothing to look for without a jump of five standard deviations, or in a long record
  // one that noise would not make. The mean jump is 0.8 of a deviation.
  const Index n = residual.size();
  const auto jumps = (residual.tail(n - 1) - residual.head(n - 1)).array().abs2();
  const double least = std::min(std::max(5.0, 1 + std::sqrt(2 * std::log(n))) / 0.8, n / 4.0);
  if (jumps.maxCoeff() <= abs2(least * jumps.sqrt().mean())) return {};

  // A stuck run shows against the whole record; a spike in a wandering one only against its
  // neighbourhood.
  Array deviations = (residual.array() - typical<Scalar>(residual)).abs();
  const Indices found = clear_runs(deviations, context.value(kClear));
  if (!found.empty() || n < 4 * kReach) return found;
  for (Index i = 0; i < n; ++i) {
    const Index reach = std::max<Index>(1, std::min({kReach, i, n - 1 - i}));
    const Index first = std::clamp<Index>(i - reach, 0, n - 1 - 2 * reach);
    deviations[i] = std::abs(residual[i] - typical<Scalar>(residual.segment(first, 2 * reach + 1)));
  }
  // On a smooth stretch a sample is its own median, so the jumps give the scale a floor.
  return clear_runs(deviations.max(median(jumps.sqrt())), context.value(kClear));
}

MODELORDER_REAL_AND_COMPLEX(find_outliers);

}  // namespace modelorder
