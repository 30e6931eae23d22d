// Exponentially correlated noise plus white, at any times, by a Kalman filter in O(N).
#pragma once

#include "modelorder/noise/noise.hpp"

namespace modelorder {

// The best on a grid of correlation times and white shares. Needs the sampling's times u.
template <typename Scalar>
Colour<Scalar> best_relaxation(const Sampling& sampling, const Vec<Scalar>& residual,
                               const NoiseScore& score);

}  // namespace modelorder
