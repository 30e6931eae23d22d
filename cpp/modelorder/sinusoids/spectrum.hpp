// The periodogram of a whitened residual: where the next tones may be.
#pragma once

#include "modelorder/series/periodogram.hpp"
#include "modelorder/sinusoids/refine.hpp"

namespace modelorder::sinusoids {

// Bins. A line farther than this from every known frequency is another line.
inline constexpr double kUnlisted = 0.75;
// In a comb, a peak's height leaves out what leaks to and from its neighbours.
inline constexpr double kCombLeakage = 1.15;

struct Peak {
  Tone tone;
  double gain;            // the fall in rss that it promises
  bool is_sharp = false;  // it stands further above its surroundings than a peak of noise would
};

struct Scan {
  std::vector<Peak> peaks;  // highest first
  double slow_gain = 0;     // the most that any frequency within reach of the trend promises
};

template <typename Scalar>
class Scanner {
 public:
  // `known` frequencies, in bins, replace the periodogram's own maxima near them.
  Scanner(const Sampling& sampling, const Domain& domain, bool damped, Vector known);

  Scan operator()(Context& context, const Model<Scalar>& model, const Vec<Scalar>& residual);

  // The most that a tone leaks to near a frequency, as a share of its power.
  double leakage(Complex from, Complex to) const;

  Periodogram<Scalar> periodogram;
  double highest_sidelobe = 0.217;  // as a share of a tone's amplitude; this is that of sin(x) / x

 private:
  std::vector<Peak> maxima(const Eigen::ArrayXf& power, const std::vector<char>& window) const;

  const Sampling& sampling_;
  const Domain& domain_;
  Vector known_;
  std::vector<double> decays_;
  Eigen::ArrayXf window_;  // the periodogram of a constant; empty for an unbroken regular sampling
};

}  // namespace modelorder::sinusoids
