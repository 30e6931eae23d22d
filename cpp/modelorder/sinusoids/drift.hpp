// A line whose amplitude or frequency drifts is fitted by a cluster of steady tones, which may be
// large and cancel. This finds such clusters, so that each line is reported once.
#pragma once

#include "modelorder/sinusoids/lines.hpp"

namespace modelorder::sinusoids {

// Replaces each such cluster, and each tone that decays unasked, with one steady line.
template <typename Scalar>
std::vector<Estimate> merge_drifting(Fitter<Scalar>& fitter, const Fit<Scalar>& fit,
                                     std::vector<Estimate> lines, double epoch);

}  // namespace modelorder::sinusoids
