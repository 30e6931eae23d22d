// Counting the tones in  y = polynomial + tones + noise.  This is the family's whole interface.
// Times are in any unit; frequencies are in cycles, and dampings in nepers, per that unit.
#pragma once

#include "modelorder/evidence.hpp"
#include "modelorder/parallel.hpp"

namespace modelorder::sinusoids {

// No fit holds more tones: its matrices grow with their square and its time with their cube.
inline constexpr Index kMostTones = 1000;

// Where the samples lie. NaN in the record marks one that is missing.
struct Times {
  Vector t;      // ascending; empty means 0, 1, 2, ...
  Vector sigma;  // standard deviations up to a common factor; empty means equal
  // With `on_grid`, every time is a whole number and the search reaches 1/2. Otherwise it covers
  // the band, and at least the frequencies that as many even samples would.
  bool on_grid = true;
  double epoch = 0;  // the time to which the errors of amplitudes and phases refer
};

enum class NoiseChoice { kEither, kWhite, kColored };

struct Options {
  bool damped = false;
  Index min_degree = 0, max_degree = 8;  // of the trend; -1 is none
  NoiseChoice noise = NoiseChoice::kEither;
  Vector known;                                 // if not empty, the only frequencies allowed
  double low = -kInfinity, high = kInfinity;    // lines outside are fitted but not counted
  double faintest = 0;                          // nor are those below this share of the strongest
  Index min_order = 0, max_order = kMostTones;  // the search goes a little past the second
  double reach = 0;                             // off the grid, the search goes at least this far
  double precision = kEpsilon;                  // of the type that the data came in
};

// A row of each table below is one tone, a exp((2 pi i frequency - damping) (t - origin)).
enum ToneColumn { kFrequency, kDamping, kReal, kImaginary, kKnownIndex, kToneColumns };
enum LineColumn {
  kFrequencyError = kToneColumns,
  kDampingError,
  kAmplitudeError,  // as a share of the amplitude at the epoch
  kPhaseError,
  kSnr,       // energy over the local noise density
  kMargin,    // nats by which the line beats its price
  kRival,     // an alias that fits almost as well, or NaN
  kDrifting,  // 1 if the line stands for a cluster of tones, or for one that decays unasked
  kLineColumns
};

struct Result {
  Index order = 0;     // the first `order` lines are the counted ones, strongest first
  Matrix lines;        // as reported: each spectral line once
  Matrix tones;        // as fitted
  Vec<Complex> trend;  // in powers of (t - centre) / half_span
  Vector scores;       // of orders 0 ... order + look_ahead; least at `order`
  double origin = 0, centre = 0, half_span = 1;
  double noise_deviation = 0;
  Index noise_parameters = 0;  // 0 for white noise
  Indices wild;                // samples that were set aside
  bool capped = false;         // the search ended at kMostTones, or at its limit of work
};

// The default rule: tones, trend and noise chosen together.
template <typename Scalar>
Result find(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
            Index look_ahead);

// Maximum-likelihood fits of order 0, 1, 2, ... The MAP penalty is that of Djuric 1998, eq. 55, or
// eq. 34 for known frequencies. There are no default scores.
struct Path : Evidence {
  Vector integrated_penalty;  // eq. 54 less the negative log-likelihood
  Matrix tones;               // those of each order in turn, each led by the same `n_outside`
  Index n_outside = 0;
};

// Ends at the last entry of `penalty`, at an exact fit, or `patience` orders past the one that
// minimises penalty - log_likelihood, unless the peaks that are left could still beat that one.
template <typename Scalar>
Path fit_orders(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
                VecRef<double> penalty, Index patience);

// Refines `tones`, first adding `extra` more, and reports them all. The first `n_outside` are not
// counted. `published` selects plain maximum likelihood over the default rule's fit.
template <typename Scalar>
Result refit(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
             MatRef<double> tones, Index n_outside, Index extra, bool published);

}  // namespace modelorder::sinusoids
