// Eigenvalues of small real symmetric matrices, one matrix in each SIMD lane.
#pragma once

#include "modelorder/types.hpp"

namespace modelorder::rank {

inline constexpr Index kMatricesAtOnce = 8;
// Beyond this size the lanes outgrow the cache, and a matrix fills the registers by itself.
inline constexpr Index kLargestInLanes = 32;

// A column of descending eigenvalues for each of up to kMatricesAtOnce matrices of one size.
// A matrix's answer does not depend on the others, to the bit.
Matrix eigenvalues_in_lanes(const std::vector<const Matrix*>& matrices);

}  // namespace modelorder::rank
