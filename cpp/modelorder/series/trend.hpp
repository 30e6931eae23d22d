// A polynomial trend, in ascending powers of a variable v that runs from about -1 to 1.
#pragma once

#include "modelorder/series/record.hpp"

namespace modelorder {

// Column m becomes v^m.
template <typename Scalar>
void fill_powers(Eigen::Ref<const Array> v, Eigen::Ref<Mat<Scalar>> columns);

// The same with a column for each real coefficient: for complex data, v^m and then i v^m.
template <typename Scalar>
void fill_trend(Eigen::Ref<const Array> v, Eigen::Ref<Mat<Scalar>> columns);

// x holds an entry for each sample.
template <typename Scalar>
void subtract_trend(const Sampling& sampling, VecRef<Scalar> coefficients, Vec<Scalar>& x);

// Subtracts the least-squares trend, and returns its coefficients.
template <typename Scalar>
Vec<Scalar> remove_trend(const Sampling& sampling, Index degree, Vec<Scalar>& x);

// What the caller needs to evaluate a trend: v = (t - middle) / half_span.
struct TrendDomain {
  TrendDomain() = default;
  explicit TrendDomain(const Sampling& sampling)
      : middle(sampling.origin + sampling.span * sampling.centre), half_span(sampling.span / 2) {}

  double middle = 0, half_span = 1;
};

}  // namespace modelorder
