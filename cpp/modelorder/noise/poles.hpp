// Keeps an autoregression from standing in for a line.
#pragma once

#include "modelorder/noise/autoregressive.hpp"

namespace modelorder {

// The autoregression with every pole moved inward to be at least kNarrowest wide, and its
// narrowness set. Poles within a bin of zero frequency stay: they are a drift.
template <typename Scalar>
std::shared_ptr<const Autoregressive<Scalar>> with_wide_poles(const Sampling& sampling,
                                                              Vec<Scalar> reflection);

}  // namespace modelorder
