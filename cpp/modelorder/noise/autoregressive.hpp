// Autoregressive noise.
#pragma once

#include "modelorder/noise/stage.hpp"

namespace modelorder {

// `state` holds the last `order` samples, so a caller that has them may start anywhere.
template <typename Scalar>
class Autoregressive final : public Stage<Scalar> {
 public:
  Autoregressive(const Sampling& sampling, VecRef<Scalar> reflection);

  void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>& state) const override;
  Index order() const { return filter.size() - 1; }
  double response(double frequency) const override;
  Vec<Scalar> adjoint(Vec<Scalar> x) const override;

  // Samples with a gap or the record's start among their predecessors have a filter of their own,
  // a column each.
  Vec<Scalar> filter;
  Indices irregular;
  Mat<Scalar> irregular_filters;

 private:
  double steps_;
};

// Nats for each lag: Schwarz's.
template <typename Scalar>
double lag_penalty(Index n_samples) {
  return kParts<Scalar> * std::log(n_samples) / 2;
}

// With one lag and no gaps, the whitened energy is a mixture of three that do not depend on the
// correlation rho: those of the samples, of their differences, and of the two end samples.
struct FirstOrderEnergy {
  explicit FirstOrderEnergy(double rho)
      : of_samples(abs2(1 - rho)),
        of_differences(rho),
        of_ends(rho * (1 - rho)),
        log_determinant(-std::log1p(-rho * rho)) {}

  double of_samples, of_differences, of_ends, log_determinant;
};

}  // namespace modelorder
