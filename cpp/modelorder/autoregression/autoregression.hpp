// The number of lags of an autoregression, of one series or several.
#pragma once

#include "modelorder/autoregression/lagged.hpp"

namespace modelorder::autoregression {

// No model has more lagged columns: time grows with their cube.
inline constexpr Index kMostLagged = 2000;

// kBest is Burg's method for one series, unless that grows or wanders without bound, or least
// squares finds a noise-free recursion.
enum class Method { kBest, kBurg, kLeastSquares, kYuleWalker };

struct Options {
  Method method = Method::kBest;
  Index min_degree = 0, max_degree = 0;  // of the trend; the default rule chooses between them
  Index min_lag = 0, max_lag = 0;
  bool flexible = false;  // max_lag may be lowered where gaps leave few complete stretches
  Index reach = 0;        // and raised up to this, while the data asks for more
  bool robust = false;    // the outliers of a single series become gaps
};

struct Result : Candidates {
  Index degree = 0;
  bool by_least_squares = false;
  Indices outliers{};
};

// Rows of `y` are times; a row with NaN is a gap. Several series are fitted by least squares.
template <typename Scalar>
Result select(Context& context, const Table<Scalar>& y, const Precision& precision,
              const Options& options);

template <typename Scalar>
Fit<Scalar> fit(Context& context, const Table<Scalar>& y, Index lags, Method method, Index degree);

}  // namespace modelorder::autoregression
