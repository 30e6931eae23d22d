#include "modelorder/linear/polynomial.hpp"

#include <numeric>

#include "modelorder/linalg.hpp"

namespace modelorder::linear {
namespace {

// The search goes on while fewer degrees than this lie beyond the best.
constexpr Index kLookAhead = 3;
// And while the residual is smooth by this many standard errors, as higher terms would leave it.
constexpr double kSmooth = 3;

template <typename Scalar>
Projection<Scalar> project(Context& context, const PolynomialDesign<Scalar>& design,
                           const Response<Scalar>& data) {
  Projection<Scalar> projection = design.nested->project(context, data.y);
  const Array& weight = design.weighting.weight;
  projection.coordinates[0] +=
      data.mean * (weight.size() ? weight.matrix().norm() : std::sqrt(data.y.size()));
  return projection;
}

}  // namespace

template <typename Scalar>
SerialEvidence polynomial_evidence(Context& context, const PolynomialDesign<Scalar>& design,
                                   VecRef<Scalar> y, const PolynomialOptions& options) {
  constexpr Index c = kParts<Scalar>;
  const Response<Scalar> data(y, design.weighting, true, options.precision);
  const Projection<Scalar> projection = project(context, design, data);
  const Index n = data.y.size(), always = options.min_degree >= 0, size = design.nested->size();
  Indices ranks(std::min(std::min(size, options.max_degree + 1), n - 1) + 1 - always);
  std::iota(ranks.begin(), ranks.end(), always);
  SerialEvidence evidence = serial_evidence(*design.nested, projection, ranks, n, data.unit,
                                            data.floor, options.white_prior);
  const Index count = length(ranks);
  const Array columns = Array::LinSpaced(count, always, always + count - 1);
  const double of_noise = options.white_prior == 0;
  evidence.n_parameters = c * columns + 1 + of_noise;
  evidence.map_penalty = (c * columns.square() + of_noise) / 2 * std::log(n);
  evidence.log_determinant =
      c * (design.log_determinants().segment(always, count).array() + columns * std::log(c)) +
      of_noise * std::log(n) + std::log(c * n / 2.0);

  Index best;
  evidence.scores.minCoeff(&best);
  const bool room =
      size > options.max_degree && options.max_degree < std::min(kHighestDegree, n / 2);
  if (!options.extend || !room || evidence.exact) return evidence;
  if (best + kLookAhead < count && serial_score(projection, n) < kSmooth) return evidence;
  PolynomialOptions further = options;
  further.max_degree = std::min({2 * options.max_degree + 1, kHighestDegree, n / 2});
  const PolynomialDesign<Scalar> wider(context, design.x, design.weighting, further.max_degree,
                                       true);
  return polynomial_evidence<Scalar>(context, wider, y, further);
}

template <typename Scalar>
PolynomialFit<Scalar> fit_polynomial(Context& context, VecRef<double> x, VecRef<Scalar> y,
                                     VecRef<double> sigma, Index degree, double correlation) {
  using Wide = std::conditional_t<kIsComplex<Scalar>, std::complex<long double>, long double>;
  const PolynomialDesign<Scalar> design(context, x, {y, sigma, Scalar()},
                                        std::max<Index>(degree, 0), correlation != 0);
  const Response<Scalar> data(y, design.weighting, true, kEpsilon);
  const Projection<Scalar> projection = project(context, design, data);
  const Index n = data.y.size(), size = design.nested->size(), k = std::min(degree + 1, size);
  const SerialFit<Scalar> solved(*design.nested, projection, k, correlation);
  const double rss = solved.rss;
  const Mat<long double> basis = design.in_powers().topLeftCorner(k, k);
  Vec<Wide> scaled =
      basis.template cast<Wide>().lazyProduct(solved.coordinates.template cast<Wide>());

  // Powers of x magnify the fit's rounding error, so take that out in extended precision.
  if (correlation == 0 && k > 0) {
    Vec<Scalar> residual = design.weighting.template select<Scalar>(y) / data.unit;
    for (Index i = 0; i < n; ++i) {
      Wide value = 0;
      for (Index j = k - 1; j >= 0; --j) value = value * (long double)design.t[i] + scaled[j];
      residual[i] = Scalar(Wide(residual[i]) - value);
    }
    if (sigma.size()) residual.array() *= design.weighting.weight;
    const Vec<Scalar> correction = design.nested->project(context, residual).coordinates.head(k);
    scaled += basis.template cast<Wide>().lazyProduct(correction.template cast<Wide>());
  }

  Mat<long double> shift = Mat<long double>::Identity(k, k);  // column j is t^j in powers of x
  for (Index j = 1; j < k; ++j) {
    shift.col(j) = -(long double)design.centre * shift.col(j - 1);
    shift.col(j).tail(k - 1) += shift.col(j - 1).head(k - 1);
    shift.col(j) /= design.scale;
  }
  scaled *= (long double)data.unit;
  const Mat<long double> root = solved.root.real().template cast<long double>();
  const Mat<long double> in_x = shift.lazyProduct(basis);
  const double deviation = data.unit * std::sqrt(rss / std::max<Index>(n - k, 1));
  PolynomialFit<Scalar> fit{Vec<Scalar>::Zero(degree + 1),
                            Vector::Constant(degree + 1, kNan),
                            Vec<Scalar>::Zero(degree + 1),
                            design.centre,
                            design.scale,
                            data.unit * std::sqrt(rss / n / (1 - abs2(correlation)))};
  fit.coefficients.head(k) = shift.cast<Wide>().lazyProduct(scaled).template cast<Scalar>();
  fit.errors.head(k) =
      (in_x.lazyProduct(root).rowwise().norm() * (long double)deviation).cast<double>();
  fit.scaled.head(k) = scaled.template cast<Scalar>();
  return fit;
}

template SerialEvidence polynomial_evidence<double>(Context&, const PolynomialDesign<double>&,
                                                    VecRef<double>, const PolynomialOptions&);
template SerialEvidence polynomial_evidence<Complex>(Context&, const PolynomialDesign<Complex>&,
                                                     VecRef<Complex>, const PolynomialOptions&);
template PolynomialFit<double> fit_polynomial<double>(Context&, VecRef<double>, VecRef<double>,
                                                      VecRef<double>, Index, double);
template PolynomialFit<Complex> fit_polynomial<Complex>(Context&, VecRef<double>, VecRef<Complex>,
                                                        VecRef<double>, Index, double);

}  // namespace modelorder::linear
