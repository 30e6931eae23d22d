// From fitted tones to reported lines, with their errors.
#pragma once

#include "modelorder/sinusoids/fitter.hpp"

namespace modelorder::sinusoids {

// A line in the record's own units, with the tone that gives its frequency, decay and amplitude.
struct Estimate : Line {
  Tone tone;
};

// A line for each tone. `epoch` is in the record's time.
template <typename Scalar>
std::vector<Estimate> describe(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double epoch);

}  // namespace modelorder::sinusoids
