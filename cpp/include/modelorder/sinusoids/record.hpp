// One record in the search's own units. Time u runs from 0 over one unit, so a frequency is in
// bins (cycles per record). The data is centred and scaled to order one.
#pragma once

#include "modelorder/sinusoids/sinusoids.hpp"

namespace modelorder::sinusoids {

struct Sampling {
  Array u;
  Array weight;      // 1 / sigma, of geometric mean one; empty if all are equal
  Indices source;    // each sample's place in the caller's record; empty if none was dropped
  Indices position;  // on the grid, or the nearest thing to one; empty if 0, 1, 2, ...
  Indices history;   // samples that lead up to each without a gap; empty like `position`
  Index cells = 0;   // length of the grid; 0 if there is none
  // On a grid, unweighted, with no time repeated and few missing: sums have closed forms.
  bool regular = false;
  double top = 0;               // the highest frequency searched
  double origin = 0, span = 1;  // t = origin + span u
  double centre = 0;            // of u

  Index size() const { return u.size(); }
  Index position_of(Index sample) const { return position.empty() ? sample : position[sample]; }
  // The variable of the trend, from about -1 to 1.
  double centred(double time) const { return 2 * (time - centre); }
};

template <typename Scalar>
struct Record {
  Sampling sampling;
  Vec<Scalar> y;  // the data is mean + unit y
  Scalar mean = 0;
  double unit = 1;
  double floor = 0;  // a residual energy that is rounding error
};

// Leaves out NaN and the ascending `dropped` places. Needs two distinct times.
template <typename Scalar>
Record<Scalar> make_record(VecRef<Scalar> y, const Times& times, const Options& options,
                           const Indices& dropped = {});

}  // namespace modelorder::sinusoids
