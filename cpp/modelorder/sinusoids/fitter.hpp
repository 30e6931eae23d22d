// Fitting and scoring models of one record. The searches are built from these steps.
#pragma once

#include <optional>

#include "modelorder/sinusoids/spectrum.hpp"

namespace modelorder::sinusoids {

// Enough to rank models, and enough to report one.
inline constexpr Effort kRanking{20, 0.02};
inline constexpr Effort kReporting{100, 1e-6};

// An unrequested decay adds this share of a tone's penalty: about 7 nats, which noise gains once in
// 5000 tones.
inline constexpr double kDecayShare = 0.6;

template <typename Scalar>
struct Fit : Refined<Scalar> {
  Vec<Scalar> residual;
  double score = 0;       // under the model's own noise, in nats
  Colour<Scalar> colour;  // the best coloured noise for this residual
  mutable std::optional<Scan> scan;
  mutable std::vector<ToneStatistics> statistics;

  Index order() const { return this->model.order(); }
  bool is_coloured() const { return this->model.noise->n_parameters > 0; }
};

// Fits are large and never change, so the searches share them.
template <typename Scalar>
using FitPtr = std::shared_ptr<const Fit<Scalar>>;

template <typename Scalar>
class Fitter {
 public:
  // A `published` fitter maximises the likelihood: no prior, and no choice of trend.
  // The samples at the ascending `dropped` places are left out.
  Fitter(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
         bool published, const Indices& dropped = {});
  Fitter(const Fitter&) = delete;

  // No tones but the unlisted, the lowest trend and white noise.
  Model<Scalar> empty_model() const;

  // Refines the model, drops trend terms that raise the score, and re-estimates coloured noise.
  FitPtr<Scalar> fit(Model<Scalar> model, Effort effort = kRanking);
  // The same fit, converged well enough to report.
  FitPtr<Scalar> polish(FitPtr<Scalar> fit) {
    return fit->converged && fit->shortfall <= kReporting.tolerance
               ? fit
               : this->fit(fit->model, kReporting);
  }
  // The fit with one of the highest peaks added, whichever does best; null if there are none.
  FitPtr<Scalar> add_best(const Fit<Scalar>& from, const std::vector<Peak>& peaks, Effort effort);

  const Scan& scan(const Fit<Scalar>& fit);
  const std::vector<ToneStatistics>& statistics(const Fit<Scalar>& fit) const;

  // Nats of log-likelihood that noise gives tone number `index` of this model 1% of the time.
  double penalty(const Model<Scalar>& model, Index index);
  double decay_penalty(const Fit<Scalar>& fit) {
    return kDecayShare * penalty(fit.model, fit.order() - 1);
  }
  // What each tone would add to the score if they were fitted one by one, strongest first.
  Array steps(const Fit<Scalar>& fit);
  // The score by which pruned models are compared. Tones not yet fitted count as noise and hide the
  // others, so the first steps among many equal tones lose though the last ones win; those losses
  // are waived.
  double adjusted_score(const Fit<Scalar>& fit);
  // The noise level at a tone's frequency, over the level that the noise model claims.
  double excess(const Fit<Scalar>& fit, const Tone& tone) {
    return published || is_exact(fit) ? 1 : scan(fit).excess(tone.z.real());
  }
  // Nats of log-likelihood lost when the residual energy rises from `rss` by `rise`.
  double nats(double rss, double rise) const { return n_real / 2 * std::log1p(rise / rss); }
  // Nats by which each tone beats its penalty, against the noise at its own frequency.
  Vector margins(const Fit<Scalar>& fit);
  bool is_exact(const Fit<Scalar>& fit) const { return fit.rss <= record.floor; }
  // The number of peaks that noise alone would raise this many nats.
  double noise_peaks(double height) const {
    return trials_ * std::sqrt(height) * std::exp(-height);
  }
  Index per_tone() const { return parameters_per_tone(options.known.size(), options.damped); }
  double sidelobe() const { return scanner_.sidelobe(); }
  bool has_aliases() const { return sidelobe() > 0.5; }
  // With known frequencies, other lines are fitted so that they hide nothing, but are not counted.
  bool is_unlisted(const Tone& tone) const { return options.known.size() && tone.known < 0; }
  // Whether the search has had its share of large fits. A noise-free wave with sharp corners has
  // aliased harmonics without end.
  bool is_spent() const;
  double frequency_of(const Tone& tone) const;
  bool in_band(const Tone& tone) const;

  Context& context;
  const Sampling sampling;
  const Options& options;
  const bool published;
  const Domain domain;
  const Record<Scalar> record;
  const double n_real;  // real numbers in the record
  const Index max_degree, max_order;
  Index max_noise_order;
  double work = 0;
  Tones unlisted;

 private:
  double threshold(Index used);
  double score(const Model<Scalar>& model, double rss, double log_determinant, Index degree,
               Index noise_parameters);
  Refined<Scalar> refine_with_trend(Model<Scalar> model, Effort effort);

  Scanner<Scalar> scanner_;
  NoisePtr<Scalar> white_ = std::make_shared<Noise<Scalar>>(sampling);
  double trials_;  // independent chances that noise has to look like a tone
  double log_size_;
  std::vector<double> thresholds_;
};

}  // namespace modelorder::sinusoids
