// The degree of a polynomial phase, by maximum likelihood (Djuric 1998, eq. 56-61).
// Time is in samples from mid-record, and a phase is its coefficients from the linear term up.
#pragma once

#include "modelorder/base/candidates.hpp"
#include "modelorder/base/context.hpp"
#include "modelorder/series/trend.hpp"

namespace modelorder::chirp {

inline constexpr Index kHighestDegree = 8;
// Degrees above this are refined from the degree below, not searched.
inline constexpr Index kHighestSearched = 3;

struct Options {
  Index max_degree = kHighestSearched;
  Index trend_degree = -1;
  // A row (low, high) for each coefficient of a phase in the time t + `shift`; NaN leaves it free.
  Eigen::MatrixX2d bounds;
  double shift = 0;
  double precision = kEpsilon;
};

// Each row or entry describes a fit: trend + amplitude exp(i phase), or its real part. Those of
// degree 0, 1, ... in white noise come first, and then the default rule's, in the noise that it
// chose.
struct Result : Candidates, TrendDomain {
  Matrix phases;
  Vec<Complex> amplitudes;
  Matrix covariances;  // flattened; of ln |amplitude|, its angle and the phase, padded with zeros
  Mat<Complex> trends;
  Vector noise_deviations;
  Vector explained;  // share of the energy left by the trend
  Vector leftover;   // 1 where the residual holds more than a smooth background
};

// NaN marks a missing sample.
template <typename Scalar>
Result select(Context& context, VecRef<Scalar> y, const Options& options);

}  // namespace modelorder::chirp
