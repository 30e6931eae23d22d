#include "modelorder/rank/factors.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/random.hpp"
#include "modelorder/rank/floor.hpp"

namespace modelorder::rank {
namespace {

constexpr int kMostSweeps = 5000;
// Of the discrepancy, which is -ln L over c N. Per-channel noise converges slowly near its bound.
constexpr double kEqualTolerance = 1e-14, kPerChannelTolerance = 1e-9;
// A channel's noise keeps this share of its variance, or the likelihood of a wide table is
// unbounded.
constexpr double kLeastUniqueness = 1e-8;

// The nearest matrix with orthonormal columns.
template <typename Scalar>
Mat<Scalar> polar(Context& context, const Mat<Scalar>& columns) {
  Mat<Scalar> vectors;
  const Vector values =
      hermitian_eigen<Scalar>(context, inner_product<Scalar>(columns, columns), &vectors);
  const Vector roots = values.array().max(kTiny).rsqrt();
  return outer_product<Scalar>(product<Scalar>(columns, vectors * roots.asDiagonal()), vectors);
}

template <typename Scalar>
struct Factors {
  Mat<Scalar> span;  // of U, in the data's units
  Array log_noise;
};

// One sweep, in units where the noise is white. U is first turned within its span, and Lambda set,
// to their exact best: EM alone would take thousands of sweeps over that where the signal is
// strong. Returns the discrepancy at that point, and moves `factors` on by the paper's E and M
// steps.
template <typename Scalar>
double sweep(Context& context, const Mat<Scalar>& covariance, bool per_channel,
             Factors<Scalar>& factors) {
  const Vector deviations = (factors.log_noise / 2).exp(), scales = deviations.cwiseInverse();
  const Array variances = covariance.diagonal().real().array() * scales.array().square();
  const Mat<Scalar> u = orthonormalised<Scalar>(scales.asDiagonal() * factors.span);
  Mat<Scalar> su = scales.asDiagonal() * product<Scalar>(covariance, scales.asDiagonal() * u), turn;
  const Array q = hermitian_eigen<Scalar>(context, inner_product<Scalar>(u, su), &turn);
  su = product<Scalar>(su, turn);
  const Array lambda = (q - 1).max(kLeastPower), p = lambda / (lambda + 1);
  const double discrepancy =
      factors.log_noise.sum() + variances.sum() + (lambda.log1p() - p * q).sum();

  const Mat<Scalar> crossed = su * p.matrix().asDiagonal();
  const Vector powers = p + p * p * q;
  Array noise;
  if (per_channel) {
    // Each channel has its own regression on the factors, so U is not held orthonormal.
    noise = variances - product<double>(crossed.cwiseAbs2(), powers.cwiseInverse()).array();
    noise = noise.max(kLeastUniqueness * variances);
  } else {
    const Mat<Scalar> next = polar<Scalar>(context, unit_columns<Scalar>(crossed));
    const double left = variances.sum() -
                        2 * std::real(next.cwiseProduct(crossed.conjugate()).sum()) + powers.sum();
    noise.setConstant(variances.size(),
                      std::max(left, kEpsilon * variances.sum()) / variances.size());
  }
  factors.span = deviations.asDiagonal() * su;
  factors.log_noise += noise.log();
  return discrepancy;
}

template <typename Scalar>
double converge(Context& context, const Mat<Scalar>& covariance, bool per_channel,
                Factors<Scalar>& factors) {
  const double tolerance =
      (per_channel ? kPerChannelTolerance : kEqualTolerance) * covariance.rows();
  const Array least = (kLeastUniqueness * covariance.diagonal().real().array()).log();
  double best = kInfinity, stretch = 1;
  Factors<Scalar> plain = factors, at_best = factors;
  for (int count = 0, calm = 0; count < kMostSweeps && calm < 4; ++count) {
    const Factors<Scalar> before = factors;
    const double discrepancy = sweep(context, covariance, per_channel, factors);
    if (stretch > 1 && !(discrepancy <= best)) {
      factors = plain;
      stretch = 1;
      continue;
    }
    calm = best - discrepancy < tolerance ? calm + 1 : 0;
    best = discrepancy;
    at_best = before;
    // The noise creeps, so its steps are stretched for as long as that helps.
    plain = factors;
    stretch *= 1.4;
    factors.log_noise =
        before.log_noise + (stretch * (plain.log_noise - before.log_noise)).min(2).max(-5);
    if (per_channel) factors.log_noise = factors.log_noise.max(least);
  }
  factors = at_best;
  return best;
}

}  // namespace

template <typename Scalar>
FactorPath fit_factors(Context& context, const Table<Scalar>& whole, Index max_order,
                       bool per_channel) {
  Indices kept;
  for (Index j = 0; j < whole.rows(); ++j) {
    if (std::real(whole(j, j)) > 0) kept.push_back(j);
  }
  if (kept.empty()) return {Vector::Zero(1), Matrix::Zero(1, whole.rows())};
  const Mat<Scalar> covariance = whole(kept, kept);
  const Index n = length(kept);
  max_order = std::min(max_order, n - 1);
  const Array variances = covariance.diagonal().real();
  Factors<Scalar> factors{Mat<Scalar>(n, 0), per_channel
                                                 ? Array(variances.log())
                                                 : Array::Constant(n, std::log(variances.mean()))};
  FactorPath path{Vector(max_order + 1), Matrix::Zero(max_order + 1, whole.rows())};
  path.discrepancies[0] = factors.log_noise.sum() + n;
  std::mt19937_64 engine;
  for (Index k = 0; k <= max_order; ++k) {
    if (k) {
      factors.span.conservativeResize(n, k);
      for (Index j = 0; j < n; ++j)
        factors.span(j, k - 1) = std::exp(factors.log_noise[j] / 2) * gaussian<Scalar>(engine);
      // A channel whose noise has collapsed cannot recover it, so each order reopens the question.
      if (per_channel)
        factors.log_noise =
            factors.log_noise.max(median(factors.log_noise - variances.log()) + variances.log());
      path.discrepancies[k] = converge(context, covariance, per_channel, factors);
    }
    const bool gained = k == 0 || path.discrepancies[k] <= path.discrepancies[k - 1];
    if (!gained) path.discrepancies[k] = path.discrepancies[k - 1];
    for (Index j = 0; j < n; ++j)
      path.noise(k, kept[j]) = gained ? std::exp(factors.log_noise[j]) : path.noise(k - 1, kept[j]);
  }
  for (Index k = 1; per_channel && k <= max_order; ++k) {
    if (!is_identified(k, n, kParts<Scalar>)) path.discrepancies[k] = kInfinity;
  }
  return path;
}

MODELORDER_REAL_AND_COMPLEX(fit_factors);

}  // namespace modelorder::rank
