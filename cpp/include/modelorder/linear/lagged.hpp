// Least squares of one or several series on their own past, every order on one common sample.
#pragma once

#include "modelorder/evidence.hpp"
#include "modelorder/parallel.hpp"

namespace modelorder::linear {

// Series with their trend taken out, each scaled to order one. Rows are times.
template <typename Scalar>
struct Detrended {
  // A row with any NaN is a gap. `degree` is -1 for no trend.
  Detrended(Mat<Scalar> values, Index degree, const Precision& precision);

  // The trend's variable, from -1 to 1.
  double time(Index row) const { return (2.0 * row + 1) / x.rows() - 1; }
  // The number of rows whose last `lags` predecessors are all there.
  Index complete(Index lags) const;

  Mat<Scalar> x;    // zero at gaps
  Indices history;  // rows that lead up to each without a gap, -1 at a gap; empty if none is
  Index degree;
  Mat<Scalar> level;  // the trend, in powers of `time` and the data's units
  Vector units;
  Vector rounding;  // the size of each series' rounding error, in its unit
};

struct LagEvidence : Evidence {
  bool exact = false;  // the last order scored leaves only rounding error
};

// Orders 0 ... max_lag, with the trend in the regression (Djuric 1998, eq. 43-48).
template <typename Scalar>
LagEvidence lagged_evidence(Context& context, const Detrended<Scalar>& data, Index max_lag);

// A quick test that is true wherever `lagged_evidence` would find an exact fit.
template <typename Scalar>
bool is_nearly_singular(Context& context, const Detrended<Scalar>& data, Index max_lag);

// y[t] - level(t) = sum_i coefficients_i (y - level)[t - i] + drift(t) + noise.
template <typename Scalar>
struct LagFit {
  Mat<Scalar> coefficients;  // row (i - 1) n + a, column b: series a at lag i, in series b
  Matrix errors;
  Mat<Scalar> level, drift;  // in powers of Detrended::time, a column for each series
  Mat<Scalar> noise_root;    // the noise covariance is this times its adjoint
};

// On every row that has `lags` predecessors.
template <typename Scalar>
LagFit<Scalar> lagged_fit(Context& context, const Detrended<Scalar>& data, Index lags);

}  // namespace modelorder::linear
