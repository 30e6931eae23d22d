// How many sources or factors a table holds: the family's entry points.
#pragma once

#include "modelorder/rank/floor.hpp"
#include "modelorder/rank/screen.hpp"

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

struct Answer : Screening {
  Vector scores;  // -ln of each order's probability
  Index dimension = 0;
  Index n_detectable = 0, count_if_equal = 0;
  Vector deviations;  // of each column's noise, up to a common factor; 0 if set aside
  Vector weights;     // of the rows, if they needed any
};

// The default rule. Under equal noise it counts everything above a flat floor, and takes the rows
// as they are.
template <typename Scalar>
Answer select(Context& context, const Input<Scalar>& input, ColumnNoise choice);

}  // namespace modelorder::rank
