// The default rule's search over tones, trend and noise.
#pragma once

#include "modelorder/sinusoids/fitter.hpp"

namespace modelorder::sinusoids {

template <typename Scalar>
struct Found {
  FitPtr<Scalar> fit;
  Vector rivals;  // for each tone, an alias in bins that fits almost as well, or NaN
};

template <typename Scalar>
Found<Scalar> search(Fitter<Scalar>& fitter);

}  // namespace modelorder::sinusoids
