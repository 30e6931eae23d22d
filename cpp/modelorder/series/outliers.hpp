// Outliers, such as a logger's 999.
#pragma once

#include "modelorder/base/context.hpp"

namespace modelorder {

// The few entries of a residual that stand far from the rest and clear of their own neighbours.
// The start of a decay is far from the rest, but leads smoothly into it.
template <typename Scalar>
Indices find_outliers(const Context& context, VecRef<Scalar> residual);

}  // namespace modelorder
