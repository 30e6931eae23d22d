// Scalar functions that several families need.
#pragma once

#include <algorithm>
#include <array>

#include "modelorder/base/types.hpp"

namespace modelorder {

// The remainder of Stirling's formula for ln Gamma(x), to rounding error for x >= 10.
inline double stirling_remainder(double x) {
  const double r = 1 / x, r2 = r * r;
  return r * (1. / 12 -
              r2 * (1. / 360 -
                    r2 * (1. / 1260 - r2 * (1. / 1680 - r2 * (1. / 1188 - r2 * (691. / 360360))))));
}

// ln Gamma(x) for x > 0. std::lgamma writes a global, so threads cannot share it.
inline double log_gamma(double x) {
  double shift = 1;
  for (; x < 10; x += 1) shift *= x;
  const double value = (x - 0.5) * std::log(x) - x + 0.91893853320467274178 + stirling_remainder(x);
  return shift == 1 ? value : value - std::log(shift);
}

// ln Gamma(x + d) - ln Gamma(x), without the cancellation at large x.
inline double log_gamma_ratio(double x, double d) {
  double below = 1, above = 1;
  for (; x < 10; x += 1) {
    below *= x;
    above *= x + d;
  }
  const double value =
      (x - 0.5) * std::log(1 + d / x) + stirling_remainder(x + d) - stirling_remainder(x) - d;
  return value + d * std::log(x + d) + (below == 1 ? 0 : std::log(below / above));
}

// ln(e^a + e^b).
inline double log_add(double a, double b) {
  const double high = std::max(a, b), gap = std::min(a, b) - high;
  // Below -37 the smaller term is lost to rounding; the test also passes over NaN from two -inf.
  return gap > -37 ? high + std::log(1 + std::exp(gap)) : high;
}

// ln of the sum of e^x, where some x is finite.
inline double log_sum(const Array& logs) {
  const double top = logs.maxCoeff();
  return top + std::log((logs - top).exp().sum());
}

// The maximised Gaussian log-likelihood of `n_samples` values with `parts` real numbers each,
// whose residual energy is `rss` in units of `unit`.
inline double gaussian_log_likelihood(double rss, double n_samples, Index parts, double unit) {
  return -0.5 * parts * n_samples *
         (std::log(2 * kPi / parts * rss / n_samples) + 2 * std::log(unit) + 1);
}

// `values` must not be empty.
inline double median(Array values) {
  double* middle = values.data() + values.size() / 2;
  std::nth_element(values.data(), middle, values.data() + values.size());
  return values.size() % 2 ? *middle : (*middle + *std::max_element(values.data(), middle)) / 2;
}

inline constexpr auto kInverseFactorials = [] {
  std::array<double, 17> values{1};
  for (int n = 1; n < 17; ++n) values[n] = values[n - 1] / n;
  return values;
}();

// cos and sin of 2 pi `turns`, for |turns| < 2^51. Free of branches, so loops over it vectorise.
inline void phasor(double turns, double& cosine, double& sine) {
  constexpr double kRounder = 6755399441055744.0;  // 1.5 * 2^52: adding it rounds to an integer
  const double x = (turns - ((turns + kRounder) - kRounder)) * (kPi / 2), xx = x * x;
  double s = kInverseFactorials[15], c = kInverseFactorials[16];
#pragma GCC unroll 8
  for (int n = 14; n >= 0; n -= 2) {
    if (n) s = kInverseFactorials[n - 1] - xx * s;
    c = kInverseFactorials[n] - xx * c;
  }
  s *= x;
  const double s2 = 2 * s * c, c2 = 1 - 2 * s * s;
  sine = 2 * s2 * c2;
  cosine = 1 - 2 * s2 * s2;
}

inline Complex phasor(double turns) {
  double cosine, sine;
  phasor(turns, cosine, sine);
  return {cosine, sine};
}

}  // namespace modelorder
