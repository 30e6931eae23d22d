// The grid search over frequency, sweep rate and curvature.
#pragma once

#include "modelorder/chirp/chirp.hpp"

namespace modelorder::chirp {

using Interval = std::pair<double, double>;

// The phases of one degree that are searched in a record: omega t + alpha t^2 + beta t^3.
class Region {
 public:
  // Throws std::invalid_argument if the bounds ask for more than can be searched.
  Region(Index n_samples, bool is_real, Index degree, const Options& options);

  // Empty intervals have low > high.
  Interval betas() const;
  Interval alphas(double beta) const;
  Interval omegas(double alpha, double beta) const;
  bool limits_omega() const { return is_bounded(0); }
  double volume() const;

  // Grid steps for a stretch of samples. Half a step costs a tenth of a peak's amplitude.
  static double alpha_step(double length) { return 12.1 / (length * length); }
  static double beta_step(double length) { return 47.6 / (length * length * length); }
  static Index transform_size(Index length);

  const Index degree;
  bool whole_cell = false;  // every distinct waveform, and not only the sweeps that stay in band
  double middle = 0;  // the time of the window's middle, from which the phases here are counted
  Index window;       // the samples that are gridded

 private:
  bool is_bounded(Index row) const;
  Interval bound(Index row, double offset, double period) const;
  double cost(Index length) const;

  const Options& options_;
  bool is_real_, has_bounds_;
  double half_, band_;
};

struct Cell {
  float power;
  double omega, alpha, beta;
};

// The highest few cells on `x`, the region's window, highest first. `incumbent` is an amplitude
// |sum x exp(-i phase)| that some phase is known to reach there.
std::vector<Cell> search_grid(Context& context, Eigen::Ref<const Eigen::VectorXcf> x,
                              const Region& region, double incumbent);

}  // namespace modelorder::chirp
