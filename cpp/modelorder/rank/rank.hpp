// How many sources or factors a table holds: the family's entry points.
#pragma once

#include "modelorder/rank/floor.hpp"
#include "modelorder/rank/rows.hpp"
#include "modelorder/rank/screen.hpp"
#include "modelorder/rank/sparse.hpp"

namespace modelorder::rank {

// A table whose rows are observations, with NaN for missing cells, or else its covariance.
template <typename Scalar>
struct Input {
  Table<Scalar> values;
  Index n_rows = 0;  // behind a covariance; 0 for a table
  double unit = 1;   // of a covariance's square root
  bool center = true;
  Precision precision{};
};

// If cells are missing and `filled` is given, it holds the completed table that the result borrows.
template <typename Scalar>
Observations<Scalar> observe(Context& context, const Input<Scalar>& input, Extra extra,
                             Mat<Scalar>* filled);

// What the published rules need of one input.
template <typename Scalar>
struct Summary : Screening {
  // Of the columns kept, as in `Spectrum`. Those that are rounding error are raised to its level.
  Vector values;
  Index dimension = 0, n_rows = 0, freedom = 0;
  double unit = 1;
  Vec<Scalar> mean;
  Mat<Scalar> covariance;   // E[x x'] over every column, in that unit; empty for a wide table
  bool is_complete = true;  // if not, missing cells were drawn
};

// Summarises up to kMatricesAtOnce inputs of one shape, whose eigenvalues are found together.
// `standardise` gives those of the correlation matrix. Without `complete`, an input with NaN or
// infinity is only marked.
template <typename Scalar>
void summarise(Context& context, const Input<Scalar>* inputs, Index count, bool standardise,
               bool complete, Summary<Scalar>* summaries);

// The sum of x x' about the mean, in units of `unit`, with each row multiplied by its weight if any
// are given. With `by_rows`, a wide table gives those rows, centred, in place of the sum.
template <typename Scalar>
struct Scatter {
  Mat<Scalar> sum;
  Vec<Scalar> mean;
  double unit, n_rows;
};

template <typename Scalar>
Scatter<Scalar> scatter(Context& context, const Input<Scalar>& input, Span weights, bool by_rows);

struct Answer : Screening, RowFit {
  Vector scores;    // -ln of each order's probability
  Matrix features;  // if asked for, to train on; the scores are then the flat floor's
  Index dimension = 0;
  Index n_detectable = 0, count_if_equal = 0;
  Index n_repeated = 0, n_ordinal = 0;  // rows that were left out, and columns taken for ratings
  bool is_whole = true;                 // if not, there may be more components than were sought
  Vector deviations;  // of each column's noise, up to a common factor; 0 if set aside
};

struct Options {
  // Under equal noise, the count is everything above a flat floor, and rows are taken as they are.
  ColumnNoise noise = ColumnNoise::kEither;
  bool with_features = false;
};

// The default rule.
template <typename Scalar>
Answer select(Context& context, const Input<Scalar>& input, const Options& options = {});
Answer select_sparse(Context& context, const SparseTable& table, bool center,
                     const Options& options);

}  // namespace modelorder::rank
