// Gauss-Newton refinement of a polynomial phase, with the amplitude and trend projected out.
#pragma once

#include "modelorder/base/optimise.hpp"
#include "modelorder/chirp/chirp.hpp"
#include "modelorder/noise/noise.hpp"

namespace modelorder::chirp {

// Some cells of a record's grid, with time counted from their middle.
struct Stretch {
  Index first, count;

  // From the middle of a grid of so many cells.
  double middle(Index n_given) const { return first + (count - n_given) / 2.0; }
};

struct Fit {
  Vector phase;
  Vector linear;  // the trend's real coefficients, then the amplitude's two if there is a phase
  double rss = kInfinity, loss = kInfinity;  // the second in nats
  double n_real = 0;                         // real numbers fitted
  // The Gram matrix of the derivatives: in `linear`, then in the phase with time 2 t / count.
  Matrix gram;
  Vector gradient;

  Complex amplitude() const {
    return phase.size() ? Complex(linear.tail<2>()[0], linear.tail<2>()[1]) : 0.0;
  }
};

// Fits a stretch of the record from this phase, until a step promises under `tolerance` nats.
template <typename Scalar>
Fit refine(Context& context, const Record<Scalar>& record, const Noise<Scalar>& noise,
           Stretch stretch, const Options& options, const Vector& phase, double tolerance);

// exp(i phase) at each sample.
Vec<Complex> waveform(const Vector& phase, Index n_samples);

// The coefficients of p(t + shift), less its constant, from those of p(t).
Vector shifted(Vector phase, double shift);

}  // namespace modelorder::chirp
