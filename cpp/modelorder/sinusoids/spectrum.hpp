// The periodogram of a whitened residual: where the next tones may be, and how the noise that is
// left varies with frequency.
#pragma once

#include "modelorder/base/fft.hpp"
#include "modelorder/sinusoids/refine.hpp"

namespace modelorder::sinusoids {

struct Peak {
  Tone tone;
  double gain;  // the fall in rss that it promises
};

// The noise level at each frequency, over the level that the noise model claims. A model of a
// few parameters cannot follow every bump of a long record's spectrum, nor a 1/f rise; a tone
// must stand above those too. Where there is no clear sign of more, the excess is 1, or
// under a model of many lags the size of that model's own ripple.
class Excess {
 public:
  Excess() = default;
  // `power` holds one value a bin from `first_bin` on, of mean one under the model. Zeros are bins
  // that a fitted tone has emptied.
  Excess(const Eigen::ArrayXf& power, Index first_bin, Index n_lags);

  double operator()(double frequency) const;
  // Nats of log-likelihood that the rise toward zero frequency would add to the noise model.
  double rise_gain() const { return rise_gain_; }

 private:
  void fit_rise(const Eigen::ArrayXf& power);

  Index first_bin_ = 0;
  std::vector<double> log_sums_;  // running, like the counts
  std::vector<int> counts_;
  double least_ = 1;
  double rise_gain_ = 0;
  double knee_ = 0, steepness_ = 1;  // of the rise 1 + (knee / f)^steepness
};

struct Scan {
  std::vector<Peak> peaks;  // highest first
  double slow_gain = 0;     // the most that any frequency within reach of the trend promises
  Excess excess;
};

template <typename Scalar>
class Scanner {
 public:
  // `known` frequencies, in bins, replace the periodogram's own maxima.
  Scanner(const Sampling& sampling, const Domain& domain, bool damped, Vector known);

  Scan operator()(Context& context, const Model<Scalar>& model, const Vec<Scalar>& residual);

  // The amplitude of a tone's highest false peak, as a share of its own.
  double sidelobe() const { return sidelobe_; }

 private:
  void transform(const Vec<Scalar>& x, Eigen::ArrayXf& power);
  double measure_sidelobe();
  Index index_of(double frequency) const;
  std::vector<Peak> maxima(const Eigen::ArrayXf& power, const std::vector<char>& window) const;

  const Sampling& sampling_;
  const Domain& domain_;
  Vector known_;
  std::vector<double> decays_;
  double rate_;  // grid points in the record
  Index size_;   // of the padded transform
  PowerSpectrum spectrum_;
  Eigen::ArrayXf power_, droop_;
  double sidelobe_;
};

}  // namespace modelorder::sinusoids
