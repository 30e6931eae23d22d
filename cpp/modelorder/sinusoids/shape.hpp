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
  Tones tones;  // that count as one line
  double rise;  // about what the score's first term rises by, if they replace the cluster's
};

// A line with a smooth envelope and phase, and a steady one in pieces, as far as each fits.
template <typename Scalar>
std::vector<Proposal> shaped_lines(const Fitter<Scalar>& fitter, const Cluster<Scalar>& cluster);

// The second of those, from a steady tone near its frequency; none if it does not fit.
template <typename Scalar>
Tones pieces(const Fitter<Scalar>& fitter, const Cluster<Scalar>& cluster, Tone tone);

}  // namespace modelorder::sinusoids
