// The default rule's search. Each move proposes a model, which is fitted and scored; the fitter
// keeps the best. Whatever a move estimates only decides what is worth proposing.
#pragma once

#include "modelorder/sinusoids/fitter.hpp"

namespace modelorder::sinusoids {

// Nats within which a model may still win, once it has been pruned and its noise refitted.
inline constexpr double kWithinReach = 25;

template <typename Scalar>
void search(Fitter<Scalar>& fitter);

// What growth in white noise met, beside its best fit.
template <typename Scalar>
struct WhitePath {
  // The model whose residual does best as coloured noise, under that noise.
  Model<Scalar> coloured;
  double coloured_score = kInfinity;
  FitPtr<Scalar> fuller;  // the best with more tones than the best, if it came within reach

  // Whether colour would still lead after three more rounds as good as the one that took the score
  // from `before` to `after`.
  bool is_outrun(double before, double after) const {
    return after - 3 * std::max(before - after, 0.0) > coloured_score + kWithinReach;
  }
};

// Whether growth is to end at this fit, asked after each round.
template <typename Scalar>
using Enough = std::function<bool(const FitPtr<Scalar>&)>;
template <typename Scalar>
Enough<Scalar> after(Index rounds) {
  return [rounds](const FitPtr<Scalar>&) mutable { return --rounds == 0; };
}

// Adds tones and degrees of trend, and returns the best fit met. With a
// `path` to keep up to date, the noise stays white.
template <typename Scalar>
FitPtr<Scalar> grow(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Renoise renoise,
                    WhitePath<Scalar>* path = nullptr, Enough<Scalar> enough = {});

// Drops tones while the score falls.
template <typename Scalar>
FitPtr<Scalar> prune(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Renoise renoise);

// Tries each cluster of tones and each resonance as one shaped line, as a resonance and as tones.
// Tones are in one cluster if they lie within `link` times their widths.
template <typename Scalar>
FitPtr<Scalar> contest(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, double link);

// Tries so many of the strongest clusters and lone tones as shaped lines, in the same noise.
template <typename Scalar>
FitPtr<Scalar> with_shapes(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Index most);

template <typename Scalar>
std::vector<Peak> peaks_in_band(Fitter<Scalar>& fitter, const Fit<Scalar>& fit);

// The fit with one more tone in the band than the `counted` there, whatever that does to the score.
template <typename Scalar>
FitPtr<Scalar> add_one(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Index counted,
                       Renoise renoise, Effort effort = kReporting);

}  // namespace modelorder::sinusoids
