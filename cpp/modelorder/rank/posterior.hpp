// The default rule's score: one small network, which reads the spectrum around each count. It was
// fitted by cross-entropy to tables drawn from the prior in calibration/tables, so its softmax
// approximates the posterior. Nothing here depends on the columns' signs or order.
#pragma once

#include "modelorder/rank/floor.hpp"

namespace modelorder::rank {

// A row for each count. `floor` was fitted with its axes. `lost` is the share of the table's
// directions that went to unexplained relations; if it is not zero, the last count is all the rest.
// `ordinal` is the share of the columns that are ratings.
Matrix features(Context& context, ScaledColumns& columns, const Floor& floor, double lost,
                double ordinal);

// -ln of each count's probability.
Vector posterior_scores(const Matrix& features);

}  // namespace modelorder::rank
