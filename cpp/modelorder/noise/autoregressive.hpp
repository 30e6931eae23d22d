// Autoregressive noise in the weighted samples.
#pragma once

#include "modelorder/noise/noise.hpp"

namespace modelorder {

// `state` holds the last `order` weighted samples, so a caller that has them may start anywhere.
template <typename Scalar>
class Autoregressive final : public Noise<Scalar> {
 public:
  Autoregressive(const Sampling& sampling, VecRef<Scalar> reflection);

  void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>& state) const override;
  Index order() const override { return filter.size() - 1; }
  double response(double frequency) const override;
  // The adjoint and the inverse of the whitening, for unweighted samples.
  Vec<Scalar> adjoint(const Vec<Scalar>& x) const;
  Mat<Scalar> coloured(Mat<Scalar> columns) const;

  // Samples with a gap or the record's start among their predecessors have a filter of their own,
  // a column each.
  Vec<Scalar> filter;
  Indices irregular;
  Mat<Scalar> irregular_filters;
};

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

// By Burg's method, of the order from 1 to `highest` that scores least.
template <typename Scalar>
Colour<Scalar> best_autoregression(Context& context, const Sampling& sampling,
                                   const Vec<Scalar>& residual, Index highest,
                                   const NoiseScore& score);

}  // namespace modelorder
