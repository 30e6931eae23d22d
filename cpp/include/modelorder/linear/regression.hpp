// How many leading columns of a design matter (Djuric 1998, eq. 22-27).
#pragma once

#include "modelorder/linear/samples.hpp"
#include "modelorder/linear/serial.hpp"

namespace modelorder::linear {

template <typename Scalar>
struct RegressionFit {
  // The intercept, if there is one, comes first. A dependent column gets zero, with error NaN.
  Vec<Scalar> coefficients;
  Vector errors;
  double noise_deviation;
};

struct RegressionEvidence : SerialEvidence {
  Indices dependent;  // columns that those before them determine
};

template <typename Scalar>
class RegressionDesign {
 public:
  // `precision` is that of the type that the columns came in.
  RegressionDesign(Context& context, const Table<Scalar>& columns, Weighting weighting,
                   bool intercept, const Precision& precision);
  RegressionDesign(const RegressionDesign&) = delete;

  // Order k holds the first ends[k] columns. y must have this design's weighting.
  RegressionEvidence evidence(Context& context, VecRef<Scalar> y, const Indices& ends,
                              double precision) const;
  RegressionFit<Scalar> fit(Context& context, VecRef<Scalar> y, double correlation) const;

 private:
  Weighting weighting_;
  Index intercept_;
  Vector units_;
  Vec<Scalar> means_;
  Indices independent_;  // counting the intercept as column 0
  Mat<Scalar> basis_;    // nearly orthonormal
  Mat<Scalar> factor_;   // of the independent columns, centred and in their units
  std::optional<NestedDesign<Scalar>> nested_;
};

}  // namespace modelorder::linear
