// A noise model is the linear map that makes its noise white: a weight for each sample, and then a
// cascade of stages, whose spectra multiply.
#pragma once

#include "modelorder/noise/autoregressive.hpp"
#include "modelorder/noise/echo.hpp"
#include "modelorder/noise/loudness.hpp"
#include "modelorder/noise/resonator.hpp"

namespace modelorder {

// Minus the maximised log-likelihood of so many samples, up to a constant.
template <typename Scalar>
double misfit(Index n_samples, double rss, double log_determinant) {
  return kParts<Scalar> / 2.0 * (n_samples * std::log(rss + kTiny) + log_determinant);
}

template <typename Scalar>
struct Noise {
  using State = std::vector<Mat<Scalar>>;

  // White, of the sampling's own weights.
  Noise() = default;
  explicit Noise(const Sampling& sampling, double narrow_penalty = 0)
      : sampling(&sampling), narrow_penalty(narrow_penalty) {}

  // The stages, in the order in which they act.
  template <typename Visit>
  void each_stage(const Visit& visit) const {
    if (transient) visit(*transient);
    if (lagged) visit(*lagged);
    if (echo) visit(*echo);
    for (const auto& resonator : resonators) visit(*resonator);
    if (gusts) visit(*gusts);
  }
  bool is_coloured() const { return lagged || echo || !resonators.empty(); }
  // Whether it is white or a plain autoregression, whose sums have closed forms.
  bool is_lagged() const { return !transient && !gusts && !echo && resonators.empty(); }
  bool is_identity() const { return !lagged && is_lagged() && weight().size() == 0; }
  Index n_lags() const { return lagged ? lagged->order() : 0; }
  const Array& weight() const { return scattered ? *scattered : sampling->weight; }

  // As a Stage's.
  void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, State& state) const;
  Vec<Scalar> whitened(Vec<Scalar> x) const;
  Vec<Scalar> adjoint(Vec<Scalar> x) const;
  double response(double frequency) const;
  Index n_parameters() const;
  double penalty() const;
  double log_determinant() const;
  Array scale() const;
  // Nats: the penalty, less the likelihood of a residual of this whitened energy at its own
  // variance.
  double cost(double rss) const {
    return misfit<Scalar>(sampling->size, rss, log_determinant()) + penalty();
  }

  // Adds a variance exp(levels[g]) to the samples of each group g, beside any that was stated.
  void set_levels(Vector levels);
  void add(Bump peak);

  const Sampling* sampling = nullptr;
  double narrow_penalty = 0;               // nats, for each unit of the stages' narrowness
  Vector levels;                           // empty if the stated weights stand
  std::shared_ptr<const Array> scattered;  // the weights with those, of geometric mean one
  std::shared_ptr<const Transient<Scalar>> transient;
  std::shared_ptr<const Autoregressive<Scalar>> lagged;
  std::shared_ptr<const Echo<Scalar>> echo;
  std::vector<std::shared_ptr<const Resonator<Scalar>>> resonators;
  std::shared_ptr<const Loudness<Scalar>>
      gusts;  // a variance for each of some equal runs of samples
};

inline constexpr Fitted kNarrowPenalty{"noise.narrow_penalty", 7};
// Nats. Leaving white noise is one choice of a few, and so is doubting the stated errors.
inline constexpr double kChoicePenalty = 2;
// The logarithms of the groups' variances are normal about their mean, with this variance. It
// keeps a group of one or two samples from claiming no noise at all.
inline constexpr double kLevelVariance = 4;

// A peak of the noise's spectrum, away from zero frequency. What is left has no peaks: it is the
// background.
struct Resonance {
  double frequency = kNan, width = 0;  // the width is full, at half power
  double variance = 0;                 // over that of the whitened noise
  double height = 0;                   // over the background
  double log_excess = 0;               // the integral of its logarithm over the background's
};

// In bins. An echo's ripple is left out.
template <typename Scalar>
std::vector<Resonance> resonances(const Noise<Scalar>& noise);

}  // namespace modelorder
