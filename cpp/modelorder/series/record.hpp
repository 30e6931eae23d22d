// A series as every family sees it: the samples that exist, where they lie and what they weigh.
#pragma once

#include <algorithm>

#include "modelorder/base/types.hpp"

namespace modelorder {

// What the caller says of a series' samples.
struct Times {
  Span t = kNone;       // ascending; empty means 0, 1, 2, ...
  Span sigma = kNone;   // standard deviations up to a common factor; empty means equal
  bool on_grid = true;  // every time is a whole number
  Span groups = kNone;  // 0, 1, 2, ... for the instrument of each; empty means one
  Table<double> nuisance{nullptr, 0, 0, {0, 0}};  // columns that are always fitted
};

// The rows that hold no NaN and are not among the ascending `dropped`; empty if that is all.
template <typename Scalar>
Indices present_rows(const Table<Scalar>& values, const Indices& dropped = {});

// Time u runs from 0 over one unit, so a frequency is in bins: cycles in the record.
struct Sampling {
  // Of `n_given` samples, those at `source`; all, if that is empty.
  Sampling(Index n_given, Indices source = {}, const Times& times = {});

  // Sets `u` even for an unbroken grid, for those who work on the times themselves.
  void fill_times() {
    if (u.size() == 0) u = Array::LinSpaced(size, 0, size - 1) / span;
  }
  Index position_of(Index sample) const { return position.empty() ? sample : position[sample]; }
  // The number of samples whose last `lags` predecessors are all there.
  Index complete(Index lags) const;
  // The variable of a trend, from about -1 to 1: at a time u, and at a run of samples.
  template <typename Time>
  auto centred(const Time& time) const {
    return 2 * (time - centre);
  }
  Run<double> centred(Index first, Index count) const;

  // The first sample at or after a place in the caller's record.
  Index first_from(Index place) const {
    return source.empty() ? place
                          : std::lower_bound(source.begin(), source.end(), place) - source.begin();
  }
  // The places of some samples in the caller's record.
  Indices sources_of(Indices samples) const {
    for (Index& i : samples) i = source.empty() ? i : source[i];
    return samples;
  }
  // From an entry for each sample given to one for each that is used, and back with zeros.
  template <typename Scalar>
  Vec<Scalar> select(Vec<Scalar> values) const {
    for (Index i = 0; i < length(source); ++i) values[i] = values[source[i]];
    values.conservativeResize(size);
    return values;
  }
  template <typename Scalar>
  Vec<Scalar> spread(Vec<Scalar> values) const {
    if (source.empty()) return values;
    Vec<Scalar> all = Vec<Scalar>::Zero(n_given);
    for (Index i = 0; i < size; ++i) all[source[i]] = values[i];
    return all;
  }

  template <typename Scalar>
  Vec<Scalar> weighted(Vec<Scalar> values) const {
    if (weight.size()) values.array() *= weight;
    return values;
  }

  // The sum of the squares of some weights, which are ones if there are none.
  double total(const Array& weights) const {
    return weights.size() ? weights.square().sum() : size;
  }

  Index n_given, size;
  Indices source;
  Array u;           // empty if no times were given and no sample is missing
  Array weight;      // 1 / sigma, of geometric mean one; empty if all are equal
  Indices position;  // on the grid, or the nearest thing to one; empty if 0, 1, 2, ...
  Indices history;   // samples that lead up to each without a gap; empty like `position`
  Indices group;     // empty if there is one
  Index n_groups = 1;
  double stated = 0;  // the geometric mean of sigma, if that was given
  Matrix nuisance;
  double steps = 0;  // in the span, if most samples are one step apart and none closer; else 0
  Index cells = 0;   // of the grid, from the first sample to the last; 0 if there is none
  // On a grid, with no weights or nuisance, no time repeated and few missing: sums have closed
  // forms.
  bool regular = false;
  double origin = 0, span = 1;  // t = origin + span u
  double centre = 0;            // of u
};

// The data is  level + unit y,  where the level is a polynomial in Sampling::centred.
template <typename Scalar>
struct Record {
  // Takes out a level of this degree, -1 for none, by unweighted least squares. That keeps the
  // digits of a small signal on a large offset. `precision` is that of the type the data came in.
  Record(const Sampling& sampling, Vec<Scalar> values, Index degree, double precision);

  Scalar mean() const { return level.size() ? level[0] : Scalar(0); }

  const Sampling& sampling;
  Vec<Scalar> y, level;
  double unit;
  double rounding;  // the most that rounding error adds to a weighted sample of y, as an rms
  double floor;     // a residual energy that is rounding error; a family may know of more
};

}  // namespace modelorder
