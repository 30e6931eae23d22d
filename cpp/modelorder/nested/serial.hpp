// The step rule with the noise's correlation integrated out: white, or AR(1) in sample order.
#pragma once

#include "modelorder/base/candidates.hpp"
#include "modelorder/nested/design.hpp"
#include "modelorder/noise/stage.hpp"

namespace modelorder::nested {

struct SerialCandidates : Candidates {
  Vector correlation;  // of the noise at each order; 0 where white is the likelier
};

// The correlation of the residual's neighbours, in standard errors. Needs a serial design.
template <typename Scalar>
double serial_score(const Projection<Scalar>& projection, Index n_samples) {
  return (1 - std::real(projection.roughness[projection.roughness.size() - 1]) / 2) *
         std::sqrt(n_samples);
}

// Order k uses the first ranks[k] directions of the design, on which `record` was projected. Sets
// the scores, the correlations, and the log-likelihoods, which are those of white noise unless it
// must be coloured. Orders after the first to reach the record's floor are ruled out.
template <typename Scalar>
SerialCandidates serial_candidates(const Context& context, const NestedDesign<Scalar>& design,
                                   const Projection<Scalar>& projection, const Indices& ranks,
                                   const Record<Scalar>& record, NoiseChoice noise);

// The record's weighted samples in the design's terms.
template <typename Scalar>
Projection<Scalar> project(Context& context, const NestedDesign<Scalar>& design,
                           const Record<Scalar>& record) {
  if (record.sampling.weight.size() == 0) return design.project(context, record.y);
  return design.project(context, record.sampling.weighted(record.y));
}

// Generalised least squares on the first `count` directions.
template <typename Scalar>
struct SerialFit {
  SerialFit(const NestedDesign<Scalar>& design, const Projection<Scalar>& projection, Index count,
            double correlation);

  Vec<Scalar> coordinates;
  Mat<Scalar> root;  // of their covariance, for innovations of unit variance
  double rss;        // of the innovations
};

}  // namespace modelorder::nested
