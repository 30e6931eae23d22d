// Counting the tones in  y = polynomial + tones + noise.  This is the family's whole interface.
// Times are in any unit; frequencies are in cycles, and dampings in nepers, per that unit.
// NaN marks a missing sample. On a grid the search reaches 1/2; otherwise it covers the band, and
// at least the frequencies that as many even samples would.
#pragma once

#include "modelorder/base/candidates.hpp"
#include "modelorder/noise/noise.hpp"
#include "modelorder/series/trend.hpp"

namespace modelorder::sinusoids {

// No fit holds more tones: its matrices grow with their square and its time with their cube.
inline constexpr Index kMostTones = 1000;

struct Options {
  bool damped = false;
  Index min_degree = 0, max_degree = 8;  // of the trend; -1 is none
  NoiseChoice noise = NoiseChoice::kEither;
  Vector known;                                 // if not empty, the only frequencies allowed
  double low = -kInfinity, high = kInfinity;    // lines outside are fitted but not counted
  double faintest = 0;                          // nor are those below this share of the strongest
  Index min_order = 0, max_order = kMostTones;  // the search goes a little past the second
  double reach = 0;                             // off the grid, the search goes at least this far
  double epoch = 0;             // the time to which the errors of amplitudes and phases refer
  double precision = kEpsilon;  // of the type that the data came in
};

// Its amplitude's two, its frequency unless that is known, and its decay if it has one.
inline Index parameters_per_tone(bool known, bool damped) { return 2 + !known + damped; }

// amplitude exp((2 pi i frequency - damping) (t - origin)). Of a tone as fitted, only that is set.
struct Line {
  double frequency = kNan, damping = 0;
  Complex amplitude = 0;
  Index known = -1;  // its place among the known frequencies
  double frequency_error = 0, damping_error = 0;
  double amplitude_error = 0, phase_error = 0;  // at the epoch; the first as a share
  double strength = 0;                          // rms amplitude over the record
  double snr = 0;                               // energy over the local noise density
  double margin = 0;                            // nats by which it beats its penalty
  double rival = kNan;                          // an alias that fits almost as well
  bool drifting = false;  // it stands for a cluster of tones, or for one that decays unasked
};
using Lines = std::vector<Line>;

struct Result : TrendDomain {
  Index order = 0;  // the first `order` lines are the counted ones, strongest first
  Lines lines;      // as reported: each spectral line once
  Lines tones;      // as fitted
  Vec<Complex> trend;
  Vector scores;  // of orders 0 ... order + look_ahead; least at `order`
  double origin = 0;
  double noise_deviation = 0;
  Index noise_parameters = 0;  // 0 for white noise
  Indices outliers;            // samples that were set aside
  bool capped = false;         // the search ended at kMostTones, or at its limit of work
};

// The default rule: tones, trend and noise chosen together.
template <typename Scalar>
Result select(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
              Index look_ahead);

// Maximum-likelihood fits of order 0, 1, 2, ... The MAP penalty is that of Djuric 1998, eq. 55, or
// eq. 34 for known frequencies. There are no default scores.
struct Path : Candidates {
  Vector integrated_penalty;  // eq. 54 less the negative log-likelihood
  Lines tones;                // those of each order in turn, each led by the same `n_outside`
  Index n_outside = 0;
};

// A path ends at `last` or at an exact fit. If a criterion is given, it also ends `patience` orders
// past that criterion's best, unless it is MAP and the peaks that are left could still beat it.
struct Stopping {
  Index last;
  bool by_map = false;
  double per_parameter = 0;  // nats, of a criterion such as BIC
  Index patience = 5;
};

template <typename Scalar>
Path fit_orders(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
                const Stopping& stopping);

// Refines `tones`, first adding `extra` more, and reports them all. The first `n_outside` are not
// counted. `published` selects plain maximum likelihood over the default rule's fit.
template <typename Scalar>
Result refit(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
             const Lines& tones, Index n_outside, Index extra, bool published);

}  // namespace modelorder::sinusoids
