// The least-squares estimate of a table's signal.
#pragma once

#include "modelorder/rank/rank.hpp"

namespace modelorder::rank {

// Keeps every component that stands above the noise floor, and shrinks each by what the noise has
// added to it. Missing cells are filled, and an empty row gets the mean. `out` has the table's
// shape.
template <typename Scalar>
void denoise(
    Context& context, const Input<Scalar>& input, ColumnNoise choice,
    Eigen::Map<Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>> out);

}  // namespace modelorder::rank
