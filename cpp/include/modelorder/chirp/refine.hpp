// Gauss-Newton refinement of a polynomial phase, with the amplitude and trend projected out.
#pragma once

#include "modelorder/chirp/chirp.hpp"

namespace modelorder::chirp {

template <typename Scalar>
struct Record {
  Vec<Scalar> y;  // zero where missing
  Array present;  // 1 or 0
  Options options;
  double floor;  // a residual energy that is rounding error

  Index size() const { return y.size(); }
  Index n_trend() const { return kParts<Scalar> * (options.trend_degree + 1); }
};

struct Fit {
  Vector phase;
  Vector linear;  // the trend's real coefficients, then the amplitude's two if there is a phase
  double rss = kInfinity;
  // The Gram matrix of the derivatives in `linear` and then in the phase, whose time is 2 t / N.
  Matrix gram;
  Vector gradient;

  Complex amplitude() const {
    return phase.size() ? Complex(linear.tail<2>()[0], linear.tail<2>()[1]) : 0.0;
  }
};

// Fits the record from this phase, until a step promises under `tolerance` nats.
template <typename Scalar>
Fit refine(Context& context, const Record<Scalar>& record, Vector phase, double tolerance);

// exp(i phase) at each sample.
Vec<Complex> waveform(const Vector& phase, Index n_samples);

// The coefficients of p(t + shift), less its constant, from those of p(t).
Vector shifted(Vector phase, double shift);

}  // namespace modelorder::chirp
