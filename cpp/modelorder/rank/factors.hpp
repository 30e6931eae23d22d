// Factor analysis by EM: x = U y + e with U'U = I, y ~ N(0, Lambda) and e ~ N(0, Psi).
#pragma once

#include "modelorder/rank/observations.hpp"

namespace modelorder::rank {

// A component's variance is kept this far above zero, in units of the noise.
inline constexpr double kLeastPower = 1e-6;

struct FactorPath {
  // For each order: the least of ln det Sigma + tr(Sigma^-1 S), and the diagonal of Psi. The first
  // is infinite where the model is not identified.
  Vector discrepancies;
  Matrix noise;
};

// Fits orders 0 ... max_order to a covariance, each started from the one below. Columns of zero
// variance are left out, and get no noise.
// Psi is a multiple of the identity unless `per_channel`. A sweep costs O(n^2 order).
template <typename Scalar>
FactorPath fit_factors(Context& context, const Table<Scalar>& covariance, Index max_order,
                       bool per_channel);

}  // namespace modelorder::rank
