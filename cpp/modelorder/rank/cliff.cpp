// The weights here are those of logistic models fitted to simulated floors and backgrounds.
#include <algorithm>

#include "modelorder/base/special.hpp"
#include "modelorder/rank/floor.hpp"
#include "modelorder/rank/spectral.hpp"

namespace modelorder::rank {
namespace {

constexpr Step kCliff{"rank.cliff"};

// A cliff's score, in nats against none, with g the log-gap after component k.
constexpr Index kTailGaps = 8;  // that measure the tail behind a drop
constexpr double kCliffBase = -4.0;
constexpr double kCliffDrop = 4.14;   // times ln g: a cliff is steep,
constexpr double kCliffTail = -2.6;   // times ln of the tail's mean gap: beside its tail;
constexpr double kCliffLate = 3.11;   // times ln k: smooth gaps shrink, so a late drop says more;
constexpr double kCliffPass = -0.35;  // times ln(1 + kPassScale j g_j) for each earlier drop,
constexpr double kPassScale = 5;      // which might have been the cliff.
// No cliff scores this times ln(first tail / kSmoothTail): a steep background has large gaps
// itself.
constexpr double kSmoothSlope = 0.6;
constexpr double kSmoothTail = 0.15;

// A floor is never overruled if, under additive noise, it is wide and sharply edged or lies under
// a high step.
constexpr Index kSureWidth = 3;    // eigenvalues of floor for each component; in all, under a step
constexpr double kSureEdge = 10;   // sampling gaps; a tail fades out in fewer
constexpr double kSureStep = 2.3;  // 10 dB

// Otherwise, the log-odds that it is flat.
constexpr double kFlatBase = 5.12;
constexpr double kFlatShot = -10.06;
constexpr double kFlatCount = -2.47;  // times ln K: a tail has many members
constexpr double kFlatEdge = 3.69;    // times ln(g / (1 + g)): a tail fades in, sources stop short
constexpr double kFlatWidth = 1.43;   // times ln(p - K): any few eigenvalues look flat
constexpr double kFlatSmooth =
    5.59;  // times P(no cliff): weak sources are as likely as a background
// Times the cliff's log-gap between 6.5 and 15 dB, so that a jammer does not count against the
// floor.
constexpr double kFlatJammer = 1.01;
constexpr double kJammerLow = 1.5, kJammerHigh = 3.5;

// The Tracy-Widom scale of the log-gap at the top of so many white eigenvalues.
double sampling_gap(double left, double longer) {
  return std::pow(left, -1.0 / 6) / std::sqrt(longer);
}

Array normalised(const Array& logs) {
  const double top = logs.maxCoeff();
  return logs - top - std::log((logs - top).exp().sum());
}

// ln of the probability that a smooth background begins after 0 ... count components.
Array cliff(const Floor& floor, bool shot) {
  const Array logs = floor.scree.array().log();
  const Index p = logs.size();
  Array scores(floor.count + 1);
  double passed = 0;
  for (Index k = 1; k <= floor.count; ++k) {
    const double gap = std::max(logs[k - 1] - logs[k], kTie);
    const Index end = std::min(k + kTailGaps, p - 1);
    const double tail =
        (end > k ? (logs[k] - logs[end]) / (end - k) : gap) + sampling_gap(p - k, floor.longer);
    scores[k] = kCliffBase + kCliffDrop * std::log(gap) + kCliffTail * std::log(tail) +
                kCliffLate * std::log(k) + kCliffPass * passed;
    passed += std::log1p(kPassScale * k * gap);
    // Shot noise has a signal to follow.
    if (k == 1) scores[0] = shot ? -kInfinity : kSmoothSlope * std::log(tail / kSmoothTail);
  }
  return normalised(scores);
}

double flat_log_odds(const Floor& floor, const Array& cliffs, bool shot) {
  const auto gap = [&](Index k) {
    return k ? std::log(floor.spectrum[k - 1] / floor.spectrum[k]) : 0;
  };
  const Index count = floor.count, left = floor.spectrum.size() - count;
  const bool resolved =
      left >= kSureWidth * count && gap(count) > kSureEdge * sampling_gap(left, floor.longer);
  if (!shot && left >= kSureWidth && (resolved || gap(count) > kSureStep)) return kInfinity;
  Index steepest;
  cliffs.maxCoeff(&steepest);
  return kFlatBase + kFlatShot * shot + kFlatCount * std::log(count) +
         kFlatEdge * std::log(gap(count) / (1 + gap(count))) + kFlatWidth * std::log(left) +
         kFlatSmooth * std::exp(cliffs[0]) +
         kFlatJammer * (std::clamp(gap(steepest), kJammerLow, kJammerHigh) - kJammerLow);
}

}  // namespace

Verdict above_floor(const Floor& floor) { return {normalised(floor.evidence), floor.count}; }

Verdict decide(const Context& context, const Floor& floor, bool shot) {
  Verdict verdict = above_floor(floor);
  if (floor.count && context.takes(kCliff)) {
    const Array cliffs = cliff(floor, shot);
    const double odds = flat_log_odds(floor, cliffs, shot);
    verdict.flat = 1 / (1 + std::exp(-odds));
    verdict.log_probabilities.array() += std::log(verdict.flat);
    for (Index k = 0; k <= floor.count && odds < kInfinity; ++k) {
      verdict.log_probabilities[k] =
          log_add(verdict.log_probabilities[k], cliffs[k] - log_add(0, odds));
    }
  }
  verdict.log_probabilities.maxCoeff(&verdict.order);
  return verdict;
}

}  // namespace modelorder::rank
