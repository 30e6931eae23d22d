// The degree of a polynomial (Djuric 1998, eq. 35-39).
#pragma once

#include <memory>

#include "modelorder/linear/samples.hpp"
#include "modelorder/linear/serial.hpp"

namespace modelorder::linear {

inline constexpr Index kHighestDegree = 40;

// Polynomials that are orthonormal on given points: monomials would lose every digit.
template <typename Scalar>
class PolynomialDesign {
 public:
  // `x` ascends, and is borrowed. The degree is lowered to what the points can determine.
  PolynomialDesign(Context& context, VecRef<double> x, Weighting weighting, Index degree,
                   bool serial);
  PolynomialDesign(const PolynomialDesign&) = delete;

  // ln det of the Gram matrix of the first 0, 1, ... monomials, with x in mean spacings.
  Vector log_determinants() const;
  // Column j holds the orthonormal polynomial j in powers of t = (x - centre) / scale.
  Mat<long double> in_powers() const;

  const VecRef<double> x;
  const Weighting weighting;
  Vector t;
  double centre, scale;
  std::optional<NestedDesign<Scalar>> nested;

 private:
  Matrix recurrence_;  // t p_j = sum_i recurrence(i, j) p_i
  double constant_;    // p_0
  Matrix stored_;      // the polynomials at every point, unless those are many
};

struct PolynomialOptions {
  Index min_degree = 0;  // -1 admits noise alone
  Index max_degree = 10;
  bool extend = false;     // go further while the best degree is near the last
  double white_prior = 1;  // the chance that the noise is not AR(1) along x
  double precision = kEpsilon;
};

// Entries start at degree min(min_degree, 0). The likelihood is that of white noise unless
// `white_prior` is zero. `design` must have been made for this y's weighting.
template <typename Scalar>
SerialEvidence polynomial_evidence(Context& context, const PolynomialDesign<Scalar>& design,
                                   VecRef<Scalar> y, const PolynomialOptions& options);

template <typename Scalar>
struct PolynomialFit {
  Vec<Scalar> coefficients;  // in powers of x
  Vector errors;
  Vec<Scalar> scaled;  // in powers of (x - centre) / scale
  double centre, scale, noise_deviation;
};

// Generalised least squares at one degree, in AR(1) noise of the given correlation.
template <typename Scalar>
PolynomialFit<Scalar> fit_polynomial(Context& context, VecRef<double> x, VecRef<Scalar> y,
                                     VecRef<double> sigma, Index degree, double correlation);

}  // namespace modelorder::linear
