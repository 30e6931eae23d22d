// From fitted tones to reported lines, with their errors.
#pragma once

#include "modelorder/sinusoids/fitter.hpp"

namespace modelorder::sinusoids {

struct Line {
  Tone tone;
  double frequency_error = 0, decay_error = 0;  // bins
  double amplitude_error = 0, phase_error = 0;  // at the epoch; the first as a share
  double strength = 0;                          // rms amplitude over the record
  double snr = 0, margin = 0;
  double rival = kNan;
  bool drifting = false;
};

// A line for each tone. `epoch` is in the record's time.
template <typename Scalar>
std::vector<Line> describe(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double epoch);

}  // namespace modelorder::sinusoids
