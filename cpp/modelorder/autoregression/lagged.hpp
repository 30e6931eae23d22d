// Least squares of one or several series on their own past, every order on one common sample.
#pragma once

#include "modelorder/base/candidates.hpp"
#include "modelorder/base/context.hpp"
#include "modelorder/nested/steps.hpp"
#include "modelorder/series/trend.hpp"

namespace modelorder::autoregression {

// Records of one sampling, each with a trend of one degree taken out.
template <typename Scalar>
struct Channels : std::vector<Record<Scalar>> {
  // Rows of `y` are times.
  Channels(const Sampling& sampling, const Table<Scalar>& y, Index degree,
           const Precision& precision) {
    for (Index j = 0; j < y.cols(); ++j) {
      const bool is_packed = y.innerStride() == 1;
      this->emplace_back(
          sampling,
          is_packed ? Vec<Scalar>(Vec<Scalar>::Map(&y.coeffRef(0, j), y.rows())) : y.col(j), degree,
          precision[j]);
    }
  }

  const Sampling& sampling() const { return this->front().sampling; }
  Index degree() const { return this->front().level.size() - 1; }
};

// For so many series. For one, a shape of one is a uniform prior on a partial autocorrelation.
nested::StepPrior lag_prior(const Context& context, Index width);

// Orders 0 ... max_lag, with the trend in the regression (Djuric 1998, eq. 43-48).
template <typename Scalar>
Candidates lagged_candidates(Context& context, const Channels<Scalar>& data, Index max_lag);

// A quick test that is true wherever `lagged_candidates` would find an exact fit.
template <typename Scalar>
bool is_nearly_singular(Context& context, const Channels<Scalar>& data, Index max_lag);

// y[t] - level(t) = sum_i coefficients_i (y - level)[t - i] + drift(t) + noise.
template <typename Scalar>
struct Fit : TrendDomain {
  Mat<Scalar> coefficients;  // row (i - 1) n + a, column b: series a at lag i, in series b
  Matrix errors;
  Mat<Scalar> level, drift;  // trends, a column for each series
  Mat<Scalar> noise_root;    // the noise covariance is this times its adjoint
};

// On every row that has `lags` predecessors.
template <typename Scalar>
Fit<Scalar> lagged_fit(Context& context, const Channels<Scalar>& data, Index lags);

}  // namespace modelorder::autoregression
