#include "modelorder/noise/poles.hpp"

#include <optional>

#include "modelorder/base/special.hpp"
#include "modelorder/noise/lattice.hpp"

namespace modelorder {
namespace {

// The lattice in reverse. There are none if a pole lies outside the unit circle (Schur and Cohn).
template <typename Scalar>
std::optional<Vec<Scalar>> reflection_of(Vec<Scalar> filter) {
  Vec<Scalar> reflection(filter.size() - 1);
  for (Index m = reflection.size(); m >= 1; --m) {
    const Scalar k = reflection[m - 1] = filter[m];
    if (!(abs2(k) < 1)) return {};
    filter.head(m + 1) =
        (filter.head(m + 1) - k * filter.head(m + 1).reverse().conjugate()).eval() / (1 - abs2(k));
  }
  return reflection;
}

// Aberth's method.
Vec<Complex> poles_of(const Vec<Complex>& filter) {
  const Index p = filter.size() - 1;
  Vec<Complex> poles =
      Vec<Complex>::NullaryExpr(p, [&](Index j) { return 0.9 * phasor((j + 0.3) / p); });
  const auto inverse = [](Complex x) { return conj(x) / (abs2(x) + kTiny); };
  std::vector<bool> found(p);
  for (int iteration = 0; iteration < 60; ++iteration) {
    for (Index j = 0; j < p; ++j) {
      if (found[j]) continue;
      Complex value = 0, slope = 0, others = 0;
      for (const Complex coefficient : filter)
        slope = slope * poles[j] + value, value = value * poles[j] + coefficient;
      for (Index i = 0; i < p; ++i) others += inverse(poles[j] - poles[i]);
      const Complex step = value * inverse(slope - value * others);
      poles[j] -= step;
      found[j] = abs2(step) < 1e-16;
    }
  }
  return poles;
}

}  // namespace

template <typename Scalar>
std::shared_ptr<const Autoregressive<Scalar>> with_wide_poles(const Sampling& sampling,
                                                              Vec<Scalar> reflection) {
  const Index p = reflection.size();
  const double bin = 2 * kPi / sampling.steps,
               wide = bin * std::max(narrow_width(sampling), kNarrowest);
  const Vec<Scalar> given = filter_from<Scalar>(reflection);
  double total = 0;
  if (!reflection_of<Scalar>(given.array() * (Array::LinSpaced(p + 1, 0, p) * wide).exp())) {
    Vec<Complex> filter = given.template cast<Complex>();
    bool is_moved = false;
    for (const Complex pole : poles_of(filter)) {
      if (std::abs(std::arg(pole)) < bin) continue;
      const double width = -std::log(std::abs(pole) + kTiny) / bin;
      total += narrowness(sampling, std::max(width, kNarrowest)) * kParts<Scalar> / 2;
      if (width >= kNarrowest) continue;
      const Complex inward = std::polar(std::exp(-kNarrowest * bin), std::arg(pole));
      for (Index j = 1; j <= p; ++j) filter[j] += pole * filter[j - 1];
      filter[p] = 0;
      for (Index j = p; j >= 1; --j) filter[j] -= inward * filter[j - 1];
      is_moved = true;
    }
    if (is_moved) {
      reflection = reflection_of<Scalar>(filter.unaryExpr([](Complex x) {
                     return as_sample<Scalar>(x);
                   })).value_or(reflection.head(1));
    }
  }
  const auto stage = std::make_shared<Autoregressive<Scalar>>(sampling, reflection);
  stage->narrowness = total;
  return stage;
}

MODELORDER_REAL_AND_COMPLEX(with_wide_poles);

}  // namespace modelorder
