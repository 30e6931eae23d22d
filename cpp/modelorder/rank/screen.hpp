// Exact redundancy: columns that are constant, repeated or dependent, and data with no noise.
#pragma once

#include "modelorder/rank/observations.hpp"

namespace modelorder::rank {

struct Screening {
  Indices varying, set_aside;  // columns; those that are constant are set aside
  Index exact_rank = -1;       // not negative if the data has no noise
  Index algebraic_rank = 0;
  // Relations that were set aside though they are no bookkeeping. They may be all the floor that
  // the table has, so that every direction left is a component.
  Index n_unexplained = 0;
};

// Who decides whether a singular table has noise above its relations.
enum class Singular { kDecided, kLeftOpen };

// The share of the largest eigenvalue of the standardised columns that rounding error can reach.
template <typename Scalar>
double rounding_level(Context& context, const Observations<Scalar>& data,
                      const Precision& precision);

// Narrows `data` to the columns that carry information of their own. With rank r and d exact
// relations, the data has no noise if d > r. Otherwise bookkeeping, such as a copy or a total, is
// set aside; other relations are only if they are few and what is left has few components.
// Left open, all relations are set aside unless r is too small to show a floor, and so are a few
// that hold only to the digits that were stored.
template <typename Scalar>
Screening screen(Context& context, Observations<Scalar>& data, const Precision& precision,
                 Singular singular = Singular::kDecided);

}  // namespace modelorder::rank
