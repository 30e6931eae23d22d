// The default rule's search over tones, trend and noise, and the two moves that it is made of.
#pragma once

#include "modelorder/sinusoids/fitter.hpp"

namespace modelorder::sinusoids {

// Nats within which a model with fewer tones, or the other kind of noise, may win once refitted.
inline constexpr double kWithinReach = 25;

template <typename Scalar>
struct Found {
  FitPtr<Scalar> fit;
  Vector rivals;  // for each tone, an alias in bins that fits almost as well, or NaN
};

template <typename Scalar>
Found<Scalar> search(Fitter<Scalar>& fitter);

// Of the white fits met so far, the one whose residual does best as coloured noise.
template <typename Scalar>
struct ColourStart {
  FitPtr<Scalar> fit;

  double score() const { return fit ? fit->colour.score : kInfinity; }
  // True if `other` takes its place.
  bool consider(const FitPtr<Scalar>& other) {
    if (other->is_coloured() || !(other->colour.score < score())) return false;
    fit = other;
    return true;
  }
};

// Adds tones, degrees of trend and decays for at most `steps` steps, and returns the last fit
// whose additions lowered the score.
template <typename Scalar>
FitPtr<Scalar> grow(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, ColourStart<Scalar>& start,
                    Index steps = 2 * kMostTones);

// Drops the tones and decays that raise the score, the weakest first.
template <typename Scalar>
FitPtr<Scalar> prune(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, ColourStart<Scalar>& start);

}  // namespace modelorder::sinusoids
