#include "modelorder/noise/noise.hpp"

#include "modelorder/noise/autoregressive.hpp"
#include "modelorder/noise/relaxation.hpp"

namespace modelorder {

template <typename Scalar>
Colour<Scalar> best_colour(Context& context, const Sampling& sampling, const Vec<Scalar>& residual,
                           Index highest_order, const NoiseScore& score) {
  Colour<Scalar> lagged = best_autoregression(context, sampling, residual, highest_order, score);
  // The steep edge of a filter takes many lags.
  const Index further = std::min(4 * highest_order, sampling.size / 8);
  if (highest_order > 1 && 4 * lagged.noise->order() > 3 * highest_order &&
      further > highest_order) {
    lagged = best_autoregression(context, sampling, residual, further, score);
  }
  if (sampling.regular || (sampling.position.empty() && sampling.weight.size() == 0)) return lagged;
  // Relaxation makes neighbours alike. If they are not, by even a standard error, it cannot win.
  const Index n = sampling.size;
  const Vec<Scalar> weighted = Noise<Scalar>(sampling).whitened(residual);
  const double alike = std::real(weighted.head(n - 1).dot(weighted.tail(n - 1)));
  if (alike * std::sqrt(kParts<Scalar> * n) <= weighted.squaredNorm()) return lagged;
  const Colour<Scalar> relaxing = best_relaxation(sampling, residual, score);
  return relaxing.score < lagged.score ? relaxing : lagged;
}

MODELORDER_REAL_AND_COMPLEX(best_colour);

}  // namespace modelorder
