// The default rule's one score, in nats; the least wins. It is minus the logarithm of a model's
// posterior, by Laplace's method, with the noise's variance integrated out:
//
//   (n ln s^2 + nu + ln nu) / 2 + (c / 2) ln det S + noise's penalty + trend's + each line's
//
// Of the record's n real numbers, c to a sample, nu are left free. S is the noise's covariance, and
// s^2 the whitened residual's energy over nu.
#pragma once

#include "modelorder/sinusoids/refine.hpp"

namespace modelorder::sinusoids {

template <typename Scalar>
class Score {
 public:
  Score(const Context& context, const Record<Scalar>& record, const Domain& domain,
        const Options& options);

  double operator()(const Model<Scalar>& model, double rss) const;

  double freedom(const Model<Scalar>& model) const;
  // s^2 is never below what rounding the data could have added.
  double least_variance(const Model<Scalar>& model) const;
  double variance(const Model<Scalar>& model, double rss) const {
    return std::max(rss / std::max(freedom(model), 1.0), least_variance(model));
  }
  // About what the score rises by when the residual's energy goes from `rss` to `other`.
  double rise(const Model<Scalar>& model, double rss, double other) const {
    return freedom(model) / 2 * std::log(variance(model, other) / variance(model, rss));
  }

  // Of one tone in a model, if its energy is `snr` times the noise's density and no other is alike.
  double penalty(const Model<Scalar>& model, const Tone& tone, double snr) const;
  // The ratio that noise alone gives one of B bins about once in 100 records.
  double usual_snr() const { return log_bins + 6; }
  // Of each of a model's tones.
  Array penalties(const Model<Scalar>& model, double variance) const;
  // Of the noise's peaks in a record of decays, beside the noise's own.
  double ringing_penalty(const Noise<Scalar>& noise) const;
  // Of one of the trend's coefficients.
  double trend_penalty(const Model<Scalar>& model, Index column, double variance) const;

  // Of the samples about their offsets and covariates, which scales the trend's prior.
  double spread = 1;
  // The variance of the logarithm of the true noise spectrum over the model's.
  double roughness = 0;
  const double
      log_bins;  // ln B; off the grid, half of the prior is left for the higher frequencies

 private:
  double depth_penalty(const Tone& tone) const;

  const Record<Scalar>& record_;
  const Domain& domain_;
  const Options& options_;
  double rounding_, slow_penalty_, shape_penalty_, deep_penalty_, deep_shape_, ringing_;
  // Many models share their noise, whose peaks are slow to find.
  mutable Noise<Scalar> last_noise_;
  mutable double last_excess_ = 0;
};

inline double snr_of(const Tone& tone, double variance) {
  return abs2(tone.amplitude) * tone.norm / (2 * variance);
}

}  // namespace modelorder::sinusoids
