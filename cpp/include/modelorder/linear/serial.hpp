// The step rule with the noise's correlation integrated out: white, or AR(1) in sample order.
#pragma once

#include "modelorder/evidence.hpp"
#include "modelorder/linear/nested.hpp"

namespace modelorder::linear {

struct SerialEvidence : Evidence {
  Vector correlation;  // of the noise at each order; 0 where white is the likelier
  bool exact = false;  // the last order scored leaves only rounding error
};

// The correlation of the residual's neighbours, in standard errors. Needs a serial design.
template <typename Scalar>
double serial_score(const Projection<Scalar>& projection, Index n_samples) {
  return (1 - std::real(projection.roughness[projection.roughness.size() - 1]) / 2) *
         std::sqrt(n_samples);
}

// Order k uses the first ranks[k] directions of the design. Sets the scores, the correlations, and
// the log-likelihoods, which are those of white noise unless `white_prior` is zero. Orders after
// the first whose residual energy reaches `floor` are ruled out.
template <typename Scalar>
SerialEvidence serial_evidence(const NestedDesign<Scalar>& design,
                               const Projection<Scalar>& projection, const Indices& ranks,
                               Index n_samples, double unit, double floor, double white_prior);

// Generalised least squares on the first `count` directions.
template <typename Scalar>
struct SerialFit {
  SerialFit(const NestedDesign<Scalar>& design, const Projection<Scalar>& projection, Index count,
            double correlation);

  Vec<Scalar> coordinates;
  Mat<Scalar> root;  // of their covariance, for innovations of unit variance
  double rss;        // of the innovations
};

}  // namespace modelorder::linear
