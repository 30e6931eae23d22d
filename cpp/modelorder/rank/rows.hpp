// Rows that are correlated in time, or vary in size, spread the noise's eigenvalues and pass for
// components. This checks a fixed sample of the rows, and mends all of them if need be.
#pragma once

#include "modelorder/rank/observations.hpp"

namespace modelorder::rank {

struct RowFit {
  double correlation = 0;  // the size of what was filtered out, between adjacent rows
  Vector weights;          // that brought the rows to a common size; empty if none were needed
};

// Leaves `data` transformed, with the degrees of freedom that its rows are still worth. Neither a
// filter nor weights change the rank of the signal.
template <typename Scalar>
RowFit mend_rows(Context& context, Observations<Scalar>& data, bool may_weigh);

// A row's Mahalanobis size when it is left out, from its leverage under a ridge at the noise level.
Array left_out_sizes(const Array& leverages, double intercept);

// Whether rows of these sizes vary more than they would if the columns were independent. `spread`
// is the variance of a standardised column's squares, averaged over the columns.
bool are_uneven(const Context& context, const Array& sizes, const Vector& spectrum, double spread);

// The weights that bring rows to a common size.
Array evening_weights(const Context& context, const Array& sizes);

}  // namespace modelorder::rank
