// The number of lags of an autoregression, of one series or several.
#pragma once

#include "modelorder/linear/lagged.hpp"

namespace modelorder::linear {

// No model has more lagged columns: time grows with their cube.
inline constexpr Index kMostLagged = 2000;

// kBest is Burg's method for one series, unless that grows or wanders without bound, or least
// squares finds a noise-free recursion.
enum class Method { kBest, kBurg, kLeastSquares, kYuleWalker };

struct LagOptions {
  Method method = Method::kBest;
  Index min_degree = 0, max_degree = 0;  // of the trend; the default rule chooses between them
  Index min_lag = 0, max_lag = 0;
  bool flexible = false;  // max_lag may be lowered where gaps leave few complete stretches
  Index reach = 0;        // and raised up to this, while the data asks for more
  bool tame = false;      // wild samples of a single series become gaps
  Precision precision{};
};

struct AutoregressionEvidence : LagEvidence {
  Index degree = 0;
  Index method = 0;  // the Method used
  Indices wild{};
};

// Rows of `y` are times; a row with NaN is a gap. Several series are fitted by least squares.
template <typename Scalar>
AutoregressionEvidence autoregression_evidence(Context& context, const Table<Scalar>& y,
                                               const LagOptions& options);

template <typename Scalar>
LagFit<Scalar> fit_autoregression(Context& context, const Table<Scalar>& y, Index lags,
                                  Method method, Index degree);

}  // namespace modelorder::linear
