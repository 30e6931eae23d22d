// Rows that are correlated in time, or vary in size, spread the noise's eigenvalues and pass for
// components. This checks a fixed sample of the rows, and mends all of them if need be.
#pragma once

#include "modelorder/rank/floor.hpp"

namespace modelorder::rank {

struct RowFit {
  Floor floor;
  Verdict verdict;
  Vector weights;  // that brought the rows to a common size; empty if none were needed
};

// Clean rows take one fit of the floor. `data` is left transformed.
template <typename Scalar>
RowFit fit_rows(Context& context, Observations<Scalar>& data, ColumnNoise choice);

}  // namespace modelorder::rank
