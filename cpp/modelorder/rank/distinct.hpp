// Rows that were repeated, as by a bootstrap or a join. They add no evidence, and spread the
// noise's eigenvalues.
#pragma once

#include "modelorder/base/context.hpp"

namespace modelorder::rank {

struct Distinct {
  Indices rows;       // the first of each kind
  Indices originals;  // for each row of the table, its place among those
};

// Empty if no row is repeated, or if independent columns with these margins might repeat by chance.
template <typename Scalar>
Distinct distinct_rows(Context& context, const Table<Scalar>& table);

}  // namespace modelorder::rank
