// Tu and Xu's (2010) variational Bayes and Bayesian Ying-Yang criteria. Started on the sample
// covariance's eigenvectors, U never leaves them, so the updates need only the eigenvalues.
// For each order the unit is the mean of the remaining eigenvalues, so rescaling changes nothing.
#pragma once

#include "modelorder/rank/spectral.hpp"

namespace modelorder::rank {

// One order's problem: x is the leading eigenvalues in that unit, and the rest sum to n - m.
struct Scaled {
  Scaled(const Spectrum& spectrum, Index order);

  Array x;
  double n, c, weight;  // the weight is K = c N
  double log_unit;      // ln(pi s / c), with s the unit in the data's terms
  double log_share;     // ln of s over the mean eigenvalue
  double log_volume, n_parameters;

  Array start() const { return (x - 1).max(1e-3); }
};

// -F for orders 0 ... count - 1, with F the variational lower bound reached by VBEM.
Vector variational_bayes(Context& context, const Spectrum& spectrum, Index count);
// F after each sweep at one order.
Vector variational_trace(const Spectrum& spectrum, Index order, double tolerance);

enum class Priors { kNone, kFixed, kLearnt };
// The literal form is the paper's eq. 3. The nearest counts the latent entropy once, not N times.
// The repaired one also puts the parameter count in place of the Stiefel volume.
enum class Form { kRepaired, kNearest, kLiteral };

struct Harmony {
  Priors priors;
  Form form;
};

// The variances, and the shapes and rates of the Gamma priors on their inverses.
struct HarmonyState {
  HarmonyState(const Scaled& problem, Harmony harmony);

  // Step I(b), given the relative changes in the variances that the last step made.
  void learn_priors(const Array& changes, double noise_change);
  // Without a prior the functional grows without bound as a component vanishes.
  bool has_collapsed() const {
    return lambda.size() && lambda.minCoeff() < std::sqrt(rho) * noise / 2;
  }
  // L - rho E + P, where q holds u' S u for each column of U and `tail` the rest of the trace.
  double functional(const Scaled& problem, const Array& q, double tail) const;
  double score(const Scaled& problem, const Array& q, double tail) const;

  Harmony harmony;
  double rho;
  Array lambda;
  double noise = 1;
  double a, b, a0, b0;
};

// J for orders 0 ... count - 1 by exact block updates; infinite where the fit collapses.
Vector byy(Context& context, const Spectrum& spectrum, Index count, Harmony harmony);

// The paper's own method: gradient ascent on all the parameters, with U on the Stiefel manifold
// and the recognition matrix W free. The problem is posed in the eigenvectors' coordinates, which
// the functional does not depend on, and U starts away from them.
template <typename Scalar>
struct HarmonyPoint {
  Mat<Scalar> u, w;
  Array lambda;
  double noise;
};

// H at a point, and its gradient. `variances` is the diagonal of S in the problem's unit.
template <typename Scalar>
double harmony_gradient(const Scaled& problem, const Array& variances, HarmonyState state,
                        const HarmonyPoint<Scalar>& point, HarmonyPoint<Scalar>* gradient);

template <typename Scalar>
Vector byy_by_gradient(Context& context, const Spectrum& spectrum, Index count, Harmony harmony);

}  // namespace modelorder::rank
