// How many components stand above a flat noise floor, and what makes that floor flat.
#pragma once

#include "modelorder/rank/columns.hpp"

namespace modelorder::rank {

enum class ColumnNoise { kEither, kEqual, kUnequal };

// ln p(spectrum | k components over white noise) for k = 0 ... p - 1, up to a constant. The p - k
// least eigenvalues follow the exact Wishart law, and the rest have Gamma log-gaps above them.
// `longer` is the longer side of the table, and `parts` the real numbers in a sample. Counts above
// `most` are impossible.
Vector wishart_evidence(const Context& context, const Vector& spectrum, double longer, Index parts,
                        Index most = std::numeric_limits<Index>::max());

// Whether k factors, with a noise variance for each of n columns, have no more parameters than the
// covariance has entries (Ledermann 1937).
inline bool is_identified(Index k, Index n, Index parts) {
  return k == 0 || parts * (n - k) * (n - k - 1) >= 2 * k;
}

struct Floor {
  Vector scales;        // what each kept column is multiplied by to make its noise equal
  Vector spectrum;      // in those scales
  Vector own_scales;    // the same, were each column to have noise of its own
  Vector given_scales;  // ones, but for columns in quite other units; empty under unequal noise
  Vector log_probabilities;  // of each count, over all the models of the noise
  Index count = 0, count_if_equal = 0;
  // Against noise of each column's own: of equal noise, and of that but for one column.
  double equal_log_odds = 0, odd_log_odds = 0;
};

// The best of three models of the columns' noise. `with_axes` has the columns keep those that the
// default rule will ask for, which spares finding their eigenvalues twice.
Floor fit_floor(Context& context, ScaledColumns& columns, ColumnNoise choice,
                bool with_axes = false);

}  // namespace modelorder::rank
