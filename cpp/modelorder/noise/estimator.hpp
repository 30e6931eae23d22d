// Fits noise models to a residual. Each is judged by one cost: its negative log-likelihood, with
// the variance at its best, plus its penalty.
#pragma once

#include "modelorder/noise/noise.hpp"
#include "modelorder/series/periodogram.hpp"

namespace modelorder {

template <typename Scalar>
struct FittedNoise {
  Noise<Scalar> noise;
  double rss, cost;  // of the whitened residual, and in nats
};

template <typename Scalar>
class NoiseEstimator {
 public:
  using Fit = FittedNoise<Scalar>;

  // The arguments must outlive it.
  NoiseEstimator(Context& context, Periodogram<Scalar>& periodogram, NoiseChoice choice,
                 const Vec<Scalar>& residual);

  Fit judged(Noise<Scalar> noise) const;
  Fit judged(Noise<Scalar> noise, double rss) const;
  // The same stages with their parameters refitted, and the number of lags chosen afresh.
  Fit refitted(Fit fit) const;
  // That, and then stages are added and dropped while the cost falls.
  Fit revised(Fit fit) const;
  // With one more resonator, fitted from a start on a band.
  Fit with_resonator(const Noise<Scalar>& noise, double centre, double half_width) const;
  // With its transient refitted, or with one where there was none.
  Fit with_transient(Noise<Scalar> noise) const;
  // The variance of the logarithm of the residual's spectrum over the model's, less two standard
  // errors. It is zero unless the sampling is regular, since gaps make neighbouring bins alike too.
  double roughness(const Noise<Scalar>& noise) const;

  Index most_lags;
  bool trusts_errors = false;  // stated errors get no extra scatter

 private:
  Fit with_levels(Fit fit) const;
  Fit with_lags(Fit fit, Index most) const;
  Fit with_gusts(Fit fit) const;
  Fit with_echo(Fit fit) const;
  Fit with_relaxation(Fit fit) const;
  Fit with_best_band(Fit fit, Index most) const;
  Fit retuned(Fit fit) const;
  Bump tuned(const Noise<Scalar>& others, const Vec<Scalar>& x, Bump peak) const;

  Context& context_;
  Periodogram<Scalar>& periodogram_;
  const Sampling& sampling_;
  NoiseChoice choice_;
  const Vec<Scalar>& residual_;
};

}  // namespace modelorder
