// Random numbers that are the same on every platform, as the standard distributions are not.
#pragma once

#include <random>

#include "modelorder/base/special.hpp"

namespace modelorder {

// Splitmix (Steele and others 2014): an engine that costs nothing to seed, and a hash of its seed.
struct QuickEngine {
  std::uint64_t state;

  std::uint64_t operator()() {
    std::uint64_t z = state += 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
  }
};

// Between 0 and 1, and neither of them.
template <typename Engine>
double uniform(Engine& engine) {
  return (double(engine() >> 11) + 0.5) * 0x1p-53;
}

// Of unit variance; circular if complex.
template <typename Scalar, typename Engine>
Scalar gaussian(Engine& engine) {
  const double radius = std::sqrt(-2.0 / kParts<Scalar> * std::log(uniform(engine)));
  return as_sample<Scalar>(radius * phasor(uniform(engine)));
}

// Gamma of unit scale (Marsaglia and Tsang 2000).
inline double gamma_variate(std::mt19937_64& engine, double shape) {
  if (shape < 1) {
    const double larger = gamma_variate(engine, shape + 1);
    return larger * std::pow(uniform(engine), 1 / shape);
  }
  for (const double d = shape - 1.0 / 3;;) {
    const double x = gaussian<double>(engine), v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(uniform(engine)) < x * x / 2 + d * (1 - v + std::log(v))) return d * v;
  }
}

}  // namespace modelorder
