// Decays that start after the record does.
#pragma once

#include "modelorder/sinusoids/fitter.hpp"

namespace modelorder::sinusoids {

// The time of the first sample that is loud after a quiet start; zero if there is no such start.
template <typename Scalar>
double apparent_onset(const Fitter<Scalar>& fitter, const Fit<Scalar>& empty);

// The better of the fit, and one whose onset lies where its tones best explain the samples.
template <typename Scalar>
FitPtr<Scalar> with_best_onset(Fitter<Scalar>& fitter, FitPtr<Scalar> fit);

}  // namespace modelorder::sinusoids
