// Eigenvalues of several Hermitian matrices at once, one matrix in each SIMD lane.
#pragma once

#include "modelorder/base/context.hpp"
#include "modelorder/base/simd.hpp"

namespace modelorder {

inline constexpr Index kMatricesAtOnce = 4 * kDoubleLanes;
// Beyond this size the host's LAPACK is faster, one matrix at a time.
inline constexpr Index kLargestInLanes = 96;

// Descending, of one symmetric tridiagonal matrix whose largest entries are of order one.
Vector tridiagonal_eigenvalues(const Vector& diagonal, const Vector& below);

// A column of descending eigenvalues for each of up to kMatricesAtOnce matrices of one size.
// A matrix's answer does not depend on the others, to the bit.
template <typename Scalar>
Matrix eigenvalues_together(Context& context, const std::vector<const Mat<Scalar>*>& matrices);

}  // namespace modelorder
