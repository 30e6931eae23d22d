// From a fit to what the caller is told, in the caller's units.
#pragma once

#include "modelorder/sinusoids/fitter.hpp"

namespace modelorder::sinusoids {

// Without its errors.
template <typename Scalar>
Line as_line(const Fitter<Scalar>& fitter, const Tone& tone);

// The `counted` tones come first, in that order.
template <typename Scalar>
Result report(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit, const Indices& counted);

}  // namespace modelorder::sinusoids
