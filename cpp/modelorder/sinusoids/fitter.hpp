// Fitting and scoring models of one record. The searches are built from these steps.
#pragma once

#include <optional>

#include "modelorder/noise/estimator.hpp"
#include "modelorder/sinusoids/score.hpp"
#include "modelorder/sinusoids/spectrum.hpp"

namespace modelorder::sinusoids {

// Enough to rank models, and enough to report one.
inline constexpr Effort kRanking{20, 0.02};
inline constexpr Effort kReporting{100, 1e-6};

// How much of the noise model a fit estimates again. Each includes those before it.
enum class Renoise { kNothing, kLevels, kParameters, kStages };

template <typename Scalar>
struct Fit {
  Model<Scalar> model;
  Vec<Scalar> residual;
  double rss = 0, score = 0;
  // The trend and these tones were refined together. In a large model the rest went by blocks.
  Refined<Scalar> joint;
  Indices members;
  mutable std::optional<Scan> scan;
  mutable std::vector<ToneStatistics> statistics;

  Index order() const { return model.order(); }
};

// Fits are large and never change, so the searches share them.
template <typename Scalar>
using FitPtr = std::shared_ptr<const Fit<Scalar>>;

template <typename Scalar>
FitPtr<Scalar> better(FitPtr<Scalar> kept, FitPtr<Scalar> other) {
  return other && other->score < kept->score ? other : kept;
}

template <typename Scalar>
class Fitter {
 public:
  // A `published` fitter maximises the likelihood: no prior, and no choice of trend.
  // The samples at the ascending `dropped` places are left out.
  Fitter(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
         bool published, const Indices& dropped = {});
  Fitter(const Fitter&) = delete;

  // No tones, the lowest trend and white noise.
  Model<Scalar> empty_model() const;

  // Refines the model, drops trend terms that raise the score, and scores it.
  FitPtr<Scalar> fit(Model<Scalar> model, Renoise renoise, Effort effort = kRanking);
  // The same fit if the noise stays as it is, and otherwise a better one.
  FitPtr<Scalar> renoised(FitPtr<Scalar> fit, Renoise renoise, Effort effort = kRanking);
  // The fit with one of the highest peaks added, whichever does best; null if there are none.
  FitPtr<Scalar> add_best(const Model<Scalar>& model, const std::vector<Peak>& peaks,
                          Renoise renoise, Effort effort);

  NoiseEstimator<Scalar> estimator(const Vec<Scalar>& residual, NoiseChoice choice);
  // A noise model for the fit's residual, and the nats that it gains.
  std::pair<Noise<Scalar>, double> other_noise(const Fit<Scalar>& fit, Renoise renoise);
  const Scan& scan(const Fit<Scalar>& fit);
  const std::vector<ToneStatistics>& statistics(const Fit<Scalar>& fit) const;
  // About what the score would rise by without each tone.
  Array margins(const Fit<Scalar>& fit) const;

  double variance(const Fit<Scalar>& fit) const { return score.variance(fit.model, fit.rss); }
  // Whether only rounding error is left.
  bool is_exact(const Fit<Scalar>& fit) const;
  // Whether it is refined by blocks, and whether it is too slow to fit for every single move.
  bool is_large(const Model<Scalar>& model) const;
  bool is_costly(const Model<Scalar>& model) const;
  // Whether the search has done its share of work. A noise-free wave with sharp corners has aliased
  // harmonics without end.
  bool is_spent() const;
  Index per_tone() const { return parameters_per_tone(options.known.size(), options.damped); }
  // In a short record, noise adds to a sidelobe much of what it lacks.
  bool has_aliases() const { return scanner.highest_sidelobe > (sampling.size < 200 ? 0.35 : 0.5); }

  double frequency_of(const Tone& tone) const;
  // With known frequencies, other lines are fitted so that they hide nothing, but are not in band.
  bool in_band(const Tone& tone) const;
  // The tones that count, strongest first.
  Indices counted(const Model<Scalar>& model, double faintest) const;

  Context& context;
  const Sampling sampling;
  const Options& options;
  const bool published;
  const Domain domain;
  const Record<Scalar> record;
  const double n_real;  // real numbers in the record
  const Index max_degree;
  Score<Scalar> score;
  Scanner<Scalar> scanner;
  Index most_lags;

  // Of all the fits made: the best, and the least score with each count.
  FitPtr<Scalar> best;
  std::vector<double> least_scores;
  void note(Index count, double value);
  // Changes the score, so it forgets the fits made, and returns the best of them scored afresh.
  FitPtr<Scalar> rescored(double roughness);

 private:
  Refined<Scalar> refine_with_trend(const Record<Scalar>& part, Model<Scalar> model, Effort effort);
  void refine_large(Fit<Scalar>& fit, Effort effort);
  double step_work(const Model<Scalar>& model) const;

  double work_ = 0;
  FitPtr<Scalar> revised_;  // the last fit whose stages were chosen
};

// Its rms amplitude from the onset on.
double strength(const Tone& tone, double onset = 0);

}  // namespace modelorder::sinusoids
