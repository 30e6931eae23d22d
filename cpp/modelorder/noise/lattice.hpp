// Linear prediction by reflection coefficients. A filter a leaves the error sum_j a_j x[t - j].
#pragma once

#include "modelorder/base/context.hpp"
#include "modelorder/base/types.hpp"

namespace modelorder {

template <typename Scalar>
struct Lattice {
  Vec<Scalar> reflection;  // of orders 1 ... p
  // For orders 0 ... p: the energy of the whitened record, start-up included, and the log
  // determinant of the covariance at unit innovation variance. Undefined across gaps.
  Vector energy, log_determinant;
};

// sum_t x[t] conj(x[t - lag]) for lag = 0 ... max_lag, in O(N max_lag).
template <typename Scalar>
Vec<Scalar> lag_products(Context& context, VecRef<Scalar> x, Index max_lag);

// Burg's method. `history` is empty for an unbroken record; otherwise it counts, for each sample,
// those that lead up to it without a gap, and no product spans a gap.
template <typename Scalar>
Lattice<Scalar> burg(Context& context, VecRef<Scalar> x, Index max_order, const Indices& history);

// Reflection coefficients that solve the Yule-Walker equations for these autocovariances.
template <typename Scalar>
Vec<Scalar> levinson(VecRef<Scalar> covariances);

// Raises the filter in the first `order` entries to `order` + 1 entries.
template <typename Scalar>
void step_up(Vec<Scalar>& filter, Index order, Scalar reflection) {
  filter[order] = 0;
  for (Index i = 0, j = order; i <= j; ++i, --j) {
    const Scalar low = filter[i], high = filter[j];
    filter[i] = low + reflection * conj(high);
    filter[j] = high + reflection * conj(low);
  }
}

template <typename Scalar>
Vec<Scalar> filter_from(VecRef<Scalar> reflection) {
  Vec<Scalar> filter = Vec<Scalar>::Unit(reflection.size() + 1, 0);
  for (Index m = 1; m <= reflection.size(); ++m) step_up(filter, m, reflection[m - 1]);
  return filter;
}

// The autocovariances at lags 0 ... max_lag of the process with unit innovation variance.
template <typename Scalar>
Vec<Scalar> autocovariances(VecRef<Scalar> reflection, Index max_lag);

}  // namespace modelorder
