// Factor analysis by EM: x = U y + e with U'U = I, y ~ N(0, Lambda) and e ~ N(0, Psi).
#pragma once

#include "modelorder/rank/observations.hpp"

namespace modelorder::rank {

struct FactorPath {
  // For each order: the least of ln det Sigma + tr(Sigma^-1 S), and the diagonal of Psi.
  Vector discrepancies;
  Matrix noise;
};

// Fits orders 0 ... max_order to a positive-diagonal covariance, each started from the one below.
// Psi is a multiple of the identity unless `per_channel`. A sweep costs O(n^2 order).
template <typename Scalar>
FactorPath fit_factors(Context& context, const Mat<Scalar>& covariance, Index max_order,
                       bool per_channel);

// The table with each NaN drawn from the factor model, given the rest of its row, and with empty
// rows left out. The model is refitted to the completed table until it settles: stochastic EM.
// A draw, unlike a mean, leaves the noise floor as it was. The random numbers are fixed.
template <typename Scalar>
Mat<Scalar> completed(Context& context, const Table<Scalar>& table, bool center);

}  // namespace modelorder::rank
