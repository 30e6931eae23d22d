// The samples that a linear fit uses, weighted and scaled.
#pragma once

#include "modelorder/evidence.hpp"

namespace modelorder::linear {

// Which samples are used, and their weights, of geometric mean one. A design depends on no more.
struct Weighting {
  Indices kept;  // empty if all are
  Array weight;  // empty if all are equal

  template <typename Scalar>
  Weighting(VecRef<Scalar> y, VecRef<double> sigma, Scalar /* selects the type */) {
    if (y.hasNaN()) {
      for (Index i = 0; i < y.size(); ++i) {
        if (!is_missing(y[i])) kept.push_back(i);
      }
    }
    if (sigma.size() == 0) return;
    const Array logs = select<double>(sigma).array().log();
    weight = (logs.mean() - logs).exp();
  }

  template <typename Scalar>
  Vec<Scalar> select(VecRef<Scalar> values) const {
    if (kept.empty()) return values;
    return values(kept);
  }
};

// The weighted data is unit (y + weight mean). Taking the mean out first keeps the digits of a
// small signal on a large offset.
template <typename Scalar>
struct Response {
  Vec<Scalar> y;
  Scalar mean = 0;
  double unit, floor;  // the floor is an energy of y that is rounding error

  Response(VecRef<Scalar> values, const Weighting& weighting, bool centre, double precision)
      : y(weighting.select<Scalar>(values)), unit(unit_for(largest_part(y))) {
    y /= unit;
    const Array& weight = weighting.weight;
    floor = abs2(rounding_share(precision)) *
            (weight.size() ? (y.array() * weight).abs2().sum() : y.squaredNorm());
    if (centre) y.array() -= mean = y.mean();
    if (weight.size()) y.array() *= weight;
  }
};

}  // namespace modelorder::linear
