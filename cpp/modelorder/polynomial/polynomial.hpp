// The degree of a polynomial (Djuric 1998, eq. 35-39).
#pragma once

#include "modelorder/nested/serial.hpp"

namespace modelorder::polynomial {

inline constexpr Index kHighestDegree = 40;

// Polynomials that are orthonormal on given points: monomials would lose every digit.
template <typename Scalar>
class Design {
 public:
  // `x` ascends; it and the sampling are borrowed. The degree is lowered to what the points can
  // determine.
  Design(Context& context, VecRef<double> x, const Sampling& sampling, Index degree, bool serial);
  Design(const Design&) = delete;

  // ln det of the Gram matrix of the first 0, 1, ... monomials, with x in mean spacings.
  Vector log_determinants() const;
  // Column j holds the orthonormal polynomial j in powers of t = (x - centre) / scale.
  Mat<long double> in_powers() const;

  const VecRef<double> x;
  const Sampling& sampling;
  Vector t;
  double centre, scale;
  std::optional<nested::NestedDesign<Scalar>> factored;

 private:
  Matrix recurrence_;  // t p_j = sum_i recurrence(i, j) p_i
  double constant_;    // p_0
  Matrix stored_;      // the polynomials at every point, unless those are many
};

struct Options {
  Index min_degree = 0;  // -1 admits noise alone
  Index max_degree = 10;
  bool extend = false;                      // go further while the best degree is near the last
  NoiseChoice noise = NoiseChoice::kWhite;  // coloured is AR(1) along x
  double precision = kEpsilon;
};

// Entries start at degree min(min_degree, 0). y must have the design's sampling.
template <typename Scalar>
nested::SerialCandidates select(Context& context, const Design<Scalar>& design, VecRef<Scalar> y,
                                const Options& options);

template <typename Scalar>
struct Fit {
  Vec<Scalar> coefficients;  // in powers of x
  Vector errors;
  Vec<Scalar> scaled;  // in powers of (x - centre) / scale
  double centre, scale, noise_deviation;
};

// Generalised least squares at one degree, in AR(1) noise of the given correlation.
template <typename Scalar>
Fit<Scalar> fit(Context& context, const Design<Scalar>& design, VecRef<Scalar> y, Index degree,
                double correlation);

}  // namespace modelorder::polynomial
