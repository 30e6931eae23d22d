// One shaped line for all that lies in a narrow band. It is fitted to a decimated slice of the
// spectrum, so only taking the slice costs O(N).
#pragma once

#include "modelorder/sinusoids/fitter.hpp"

namespace modelorder::sinusoids {

// Some tones of a model, and the residual around them.
template <typename Scalar>
struct Cluster {
  const Model<Scalar>& model;  // of those tones alone, under noise that has no peak there
  const Vec<Scalar>& residual;
  double centre, half_width;  // bins
  double variance;            // of the whitened noise; NaN if it must be found from the slice
};

struct Proposal {
  Tone tone;
  double rise = kInfinity;  // about what the score's first term rises by, if it replaces the tones
};

// With a smooth envelope and phase, and, if the slice has a silent end, switched on or off.
template <typename Scalar>
std::vector<Proposal> shaped_lines(const Fitter<Scalar>& fitter, const Cluster<Scalar>& cluster);

}  // namespace modelorder::sinusoids
