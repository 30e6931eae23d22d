// Exact redundancy: columns that are constant, repeated or dependent, and data with no noise.
#pragma once

#include "modelorder/rank/observations.hpp"

namespace modelorder::rank {

struct Screening {
  Indices set_aside;
  Index exact_rank = -1;  // not negative if the data has no noise
};

// The share of the largest eigenvalue of the standardised columns that rounding error can reach.
template <typename Scalar>
double rounding_level(Context& context, const Observations<Scalar>& data,
                      const Precision& precision);

// Narrows `data` to the columns that carry information of their own. With rank r and d exact
// dependencies, the data has no noise if d > r. Otherwise bookkeeping, such as a copy or a total,
// is set aside; other dependencies are only if they are few and what is left has a flat floor.
template <typename Scalar>
Screening screen(Context& context, Observations<Scalar>& data, const Precision& precision);

// Sets aside bookkeeping that holds only to the digits that were stored, if it is a small part of
// the table. Otherwise its rounding error would pass for the noise floor. Returns the columns.
template <typename Scalar>
Indices screen_rounded(Context& context, Observations<Scalar>& data);

}  // namespace modelorder::rank
