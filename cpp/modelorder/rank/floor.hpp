// How many components stand above a noise floor, and whether that floor is flat or only the foot of
// a smooth tail of minor components.
#pragma once

#include "modelorder/rank/observations.hpp"

namespace modelorder::rank {

enum class ColumnNoise { kEither, kEqual, kUnequal };
enum class NoiseModel { kEqual, kUnequal, kOneColumn };

// ln p(spectrum | k components over white noise) for k = 0 ... p - 1, up to a constant. The p - k
// least eigenvalues follow the exact Wishart law, and the rest have Gamma log-gaps above them.
// `longer` is the longer side of the table, and `parts` the real numbers in a sample.
Vector wishart_evidence(const Context& context, const Vector& spectrum, double longer, Index parts);

// Whether k factors, with a noise variance for each of n columns, have no more parameters than the
// covariance has entries (Ledermann 1937).
inline bool is_identified(Index k, Index n, Index parts) {
  return k == 0 || parts * (n - k) * (n - k - 1) >= 2 * k;
}

struct Floor {
  NoiseModel noise;
  Vector scales;    // what each kept column is multiplied by to make its noise equal
  Vector spectrum;  // in those scales
  Vector scree;     // under unequal noise, which ignores the columns' units
  Vector evidence;
  Index count = 0, count_if_equal = 0;
  double longer;
};

// The best of three models of the columns' noise.
template <typename Scalar>
Floor fit_floor(Context& context, const Observations<Scalar>& data, ColumnNoise choice);

struct Verdict {
  Vector log_probabilities;  // of each order
  Index order = 0;
  double flat = 1;  // the probability that the floor is flat
};

// The count above the floor, taken to be flat.
Verdict above_floor(const Floor& floor);

// The count above the floor if that is flat; otherwise the cliff in front of the tail, or 0 without
// one. `shot` says that the size of the noise follows the signal, which is then distorted too.
Verdict decide(const Context& context, const Floor& floor, bool shot);

}  // namespace modelorder::rank
