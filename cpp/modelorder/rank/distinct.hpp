// Rows that were repeated, as by a bootstrap or a join. They add no evidence, and spread the
// noise's eigenvalues.
#pragma once

#include "modelorder/base/context.hpp"

namespace modelorder::rank {

// With fewer distinct rows, their repeating exactly says that there is no noise.
inline constexpr Index kLeastDistinct = 13;

struct Distinct {
  Indices rows;       // the first of each kind
  Indices originals;  // for each row of the table, its place among those
};

// Empty if no row is repeated, or if the margins of the columns, or rows that differ in one cell,
// show that they might repeat by chance.
template <typename Scalar>
Distinct distinct_rows(Context& context, const Table<Scalar>& table);

}  // namespace modelorder::rank
