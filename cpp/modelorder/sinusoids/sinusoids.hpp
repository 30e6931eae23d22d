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
  Index min_order = 0, max_order = kMostTones;  // the search stops some way past the second
  double reach = 0;                             // off the grid, the search goes at least this far
  double epoch = 0;             // the time to which the errors of amplitudes and phases refer
  double precision = kEpsilon;  // of the type that the data came in
};

// Its amplitude's two, its frequency unless that is known, and its decay if it has one.
inline Index parameters_per_tone(bool known, bool damped) { return 2 + !known + damped; }

// amplitude exp((2 pi i frequency - damping) (t - origin)), times its shape if it has one.
struct Line {
  double frequency = kNan, damping = 0;
  Complex amplitude = 0;
  Index known = -1;  // its place among the known frequencies
  double frequency_error = 0, damping_error = 0;
  double amplitude_error = 0, phase_error = 0;  // at the epoch; the first as a share
  double initial_amplitude_error = 0, initial_phase_error = 0;  // the same at the origin
  double snr = 0;       // energy over the local noise density
  double rival = kNan;  // an alias that fits almost as well
  // Those of its Shape, as times.
  Index n_terms = 0;
  double start = 0, end = 0, on = -kInfinity, off = kInfinity;
};
using Lines = std::vector<Line>;

struct Result : TrendDomain {
  Index order = 0;  // the first `order` lines are the counted ones, strongest first
  Lines lines;
  Vec<Complex> terms;  // of each line's shape in turn
  Vec<Complex> trend, nuisance;
  std::vector<Resonance> resonances;  // the strongest first; their variances are shares
  Vector scores;                      // of the best fit made with each order; infinite if none was
  double origin = 0;                  // the first sample, or the onset of decays that start later
  bool starts_late = false;
  double noise_deviation = 0;
  double explained = 0;  // share of the variance about the trend that lies in lines
  bool is_coloured = false;
  Vector scatter;       // each group's deviation beyond the stated one
  Indices outliers;     // samples that were set aside
  bool capped = false;  // the search ended at kMostTones, or at its limit of work
};

// The default rule: tones, trend and noise chosen together. If `order` is not negative, lines are
// then added or dropped to leave so many.
template <typename Scalar>
Result select(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
              Index order = -1);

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

// Refines a path's `tones`, first adding `extra` more, and reports them all. The first `n_outside`
// are not counted.
template <typename Scalar>
Result refit(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
             const Lines& tones, Index n_outside, Index extra);

}  // namespace modelorder::sinusoids
