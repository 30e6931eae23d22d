// Joint refinement of all frequencies and decays, with the amplitudes and the
// trend projected out.
#pragma once

#include "modelorder/base/optimise.hpp"
#include "modelorder/sinusoids/model.hpp"

namespace modelorder::sinusoids {

// Where tones may lie, in bins.
struct Domain {
  double top = 0;  // the highest frequency searched
  double low = 0, high = 0;
  double period = 0;  // frequencies this far apart are the same one; 0 if none are
  double least_decay = 0, most_decay = 0;
  // Whether a prior keeps tones apart, from each other and from the `edges`.
  bool separate = false;
  std::vector<double> edges;

  bool is_fleeting(Complex z) const { return z.imag() > 0.9 * most_decay; }
  Complex confine(Complex z) const;
  Complex gap(Complex a, Complex b) const {
    const Complex difference = a - b;
    if (!period || std::abs(difference.real()) <= period / 2) return difference;
    return difference - period * std::rint(difference.real() / period);
  }
  // Whether two lines, each widened by its decay, come within so many bins.
  bool within(double bins, Complex a, Complex b) const {
    return std::abs(gap(a, b).real()) < bins + 2 * (a + b).imag();
  }
};

// A real nonlinear parameter: the tone's frequency or its decay.
struct Parameter {
  Index tone;
  bool is_decay;
};

// A model at its best amplitudes, with the curvature of its residual energy there.
template <typename Scalar>
struct Refined : Convergence {
  Model<Scalar> model;
  double rss = 0;
  double loss = 0;  // the negative log-likelihood, up to a constant, and the separation's penalty
  std::vector<Parameter> parameters;
  // The Gram matrix of all derivatives is [L 0; X' I] [I 0; 0 H] [L' X; 0 I], linear ones first.
  Matrix linear_factor, coupling, reduced;
  Vector gradient;
};

template <typename Scalar>
Refined<Scalar> refine(Context& context, const Record<Scalar>& record, const Domain& domain,
                       Model<Scalar> model, Effort effort);

// Nats, of the prior that keeps tones apart.
double separation_penalty(const Domain& domain, const Tones& tones);

// The model at the best amplitudes that its sums show.
template <typename Scalar>
Refined<Scalar> solved(const Domain& domain, Model<Scalar> model, const NormalEquations& sums);
// The tones after one step with Marquardt's damping, and the nats that it promises.
template <typename Scalar>
std::pair<Tones, double> newton_step(const Domain& domain, const Model<Scalar>& model,
                                     NormalEquations sums, double n_real, double damping);

// What the curvature says of the parameters, at unit noise variance for each real number.
struct ToneStatistics {
  // Of the amplitude's two parts, the frequency and the decay; zero where one is fixed.
  Eigen::Matrix4d covariance;
  double gain;  // rise in rss on dropping the tone and refitting the rest
};

template <typename Scalar>
std::vector<ToneStatistics> tone_statistics(const Refined<Scalar>& fit);

// The rise in rss on keeping 0, 1, 2, ... of the trend's coefficients, with the frequencies held.
template <typename Scalar>
Vector trend_gains(const Refined<Scalar>& fit);

}  // namespace modelorder::sinusoids
