// How many leading columns of a design matter (Djuric 1998, eq. 22-27).
#pragma once

#include "modelorder/nested/serial.hpp"

namespace modelorder::regression {

template <typename Scalar>
struct Fit {
  // The intercept, if there is one, comes first. A dependent column gets zero, with error NaN.
  Vec<Scalar> coefficients;
  Vector errors;
  double noise_deviation;
};

struct Result : nested::SerialCandidates {
  Indices dependent;  // columns that those before them determine
};

template <typename Scalar>
class Design {
 public:
  // The sampling is borrowed.
  Design(Context& context, const Table<Scalar>& columns, const Sampling& sampling, bool intercept,
         const Precision& precision);
  Design(const Design&) = delete;

  // Order k holds the first ends[k] columns. y must have this design's sampling.
  Result select(Context& context, VecRef<Scalar> y, const Indices& ends, double precision) const;
  Fit<Scalar> fit(Context& context, VecRef<Scalar> y, double correlation) const;

 private:
  const Sampling& sampling_;
  Index intercept_;
  Vector units_;
  Vec<Scalar> means_;
  Indices independent_;  // counting the intercept as column 0
  Mat<Scalar> basis_;    // nearly orthonormal
  Mat<Scalar> factor_;   // of the independent columns, centred and in their units
  std::optional<nested::NestedDesign<Scalar>> nested_;
};

}  // namespace modelorder::regression
