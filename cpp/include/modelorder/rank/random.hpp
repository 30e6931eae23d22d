// Gaussian numbers that are the same on every platform, as the standard distributions are not.
#pragma once

#include <random>

#include "modelorder/special.hpp"

namespace modelorder::rank {

// Of unit variance; circular if complex.
template <typename Scalar>
Scalar gaussian(std::mt19937_64& engine) {
  const auto uniform = [&] { return (double(engine() >> 11) + 0.5) * 0x1p-53; };
  const double radius = std::sqrt(-2.0 / kParts<Scalar> * std::log(uniform()));
  return as_sample<Scalar>(radius * phasor(uniform()));
}

}  // namespace modelorder::rank
