#include "modelorder/linear/polynomial.hpp"

#include "modelorder/linalg.hpp"
#include "modelorder/linear/steps.hpp"
#include "modelorder/special.hpp"

namespace modelorder::linear {
namespace {

// The search goes on while fewer degrees than this lie beyond the best.
constexpr Index kLookAhead = 3;
// Standard errors of arcsin(rho) between the points that integrate over it.
constexpr double kAngleStep = 1.5;

struct Correlation {
  double rho, log_prior;
};

// Points for a prior uniform in arcsin(rho), in which every value is known equally well. They are
// close around the residual's own correlation, and widen toward one, where too low a degree puts
// it.
std::vector<Correlation> correlations(double estimate, Index n, double white_prior) {
  std::vector<Correlation> points;
  if (white_prior > 0) points.push_back({0, std::log(white_prior)});
  const double error = 1 / std::sqrt(n), middle = std::asin(std::clamp(estimate, -1.0, 1.0));
  double edge = std::max(middle - 2.25 * error, -kPi / 2), width = kAngleStep * error;
  for (; white_prior < 1 && edge < kPi / 2 - 1e-4; edge += width) {
    if (edge > middle + 3 * error) width *= 1.6;
    width = std::min(width, std::max(0.6 * (kPi / 2 - edge), std::min(error, kPi / 2 - edge)));
    points.push_back({std::sin(edge + width / 2), std::log((1 - white_prior) * width / kPi)});
  }
  return points;
}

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
PolynomialEvidence polynomial_evidence(Context& context, const PolynomialDesign<Scalar>& design,
                                       VecRef<Scalar> y, const PolynomialOptions& options) {
  constexpr Index c = kParts<Scalar>;
  const Response<Scalar> data(y, design.weighting, true, options.precision);
  const Projection<Scalar> projection = project(context, design, data);
  const Index n = data.y.size(), always = options.min_degree >= 0, size = design.nested->size();
  const Index tried = std::min(std::min(size, options.max_degree + 1), n - 1) + 1 - always;
  const Array plain =
      floored(tail_energies<Scalar>(projection.coordinates).segment(always, tried), data.floor);
  const Index count = plain.size();
  const Array columns = Array::LinSpaced(count, always, always + count - 1);
  const StepRule rule(Array::Constant(count - 1, c), c * (n - columns.tail(count - 1)),
                      kLinearPrior);

  PolynomialEvidence evidence;
  evidence.resize(std::max(count, options.min_degree + 1));
  evidence.correlation.setZero(evidence.scores.size());
  evidence.n_samples = n;
  const bool exact = plain[count - 1] <= std::max(data.floor, kTiny);
  const double white_prior = exact ? 1 : options.white_prior;
  const double estimate = white_prior < 1 ? 1 - std::real(projection.roughness[size]) / 2 : 0;
  Array total = Array::Constant(count, -kInfinity), white = total, coloured = total,
        likeliest = total;
  const double offset = gaussian_log_likelihood(1, n, c, data.unit);
  for (const auto& [rho, log_prior] : correlations(estimate, n, white_prior)) {
    Array logs = plain.log();
    double of_constant = 0;
    if (rho != 0) {
      const Mat<Scalar> factor = design.nested->whitened_factor(projection, rho);
      const Vec<Scalar> whitened = factor.adjoint().lazyProduct(projection.coordinates);
      logs = tail_energies<Scalar>(whitened).segment(always, count).array().max(kTiny).log();
      of_constant = always * std::log(std::real(factor(0, 0)));
    }
    const double of_start = std::log1p(-rho * rho) / 2;
    const double marginal = log_prior + c * (of_start - of_constant - (n - always) / 2.0 * logs[0]);
    const Array term = rule.log_evidence(logs).array() + marginal;
    for (Index k = 0; k < count; ++k) {
      total[k] = log_add(total[k], term[k]);
      const double likelihood = offset + c * (of_start - n / 2.0 * logs[k]);
      if (rho == 0) white[k] = term[k];
      if (rho == 0 || (white_prior == 0 && likelihood > likeliest[k])) likeliest[k] = likelihood;
      if (rho != 0 && term[k] > coloured[k])
        std::tie(coloured[k], evidence.correlation[k]) = std::pair(term[k], rho);
    }
  }
  evidence.correlation.head(count) =
      (white > total - std::log(2.0)).select(0, evidence.correlation.head(count));
  evidence.scores.head(count) = c * always / 2.0 * std::log(plain[0]) - offset - total;
  evidence.log_likelihood.head(count) = likeliest;
  const double of_noise = white_prior == 0;
  evidence.n_parameters.head(count) = c * columns + 1 + of_noise;
  evidence.map_penalty.head(count) = (c * columns.square() + of_noise) / 2 * std::log(n);
  evidence.log_determinant.head(count) =
      c * (design.log_determinants().segment(always, count).array() + columns * std::log(c)) +
      of_noise * std::log(n) + std::log(c * n / 2.0);
  if (count <= options.min_degree) {
    // The fit was exact below the lowest degree allowed, which is then as exact.
    evidence.scores[options.min_degree] = evidence.scores[count - 1];
    evidence.log_likelihood[options.min_degree] = likeliest[count - 1];
  }

  Index best;
  evidence.scores.minCoeff(&best);
  const bool room =
      !exact && size > options.max_degree && options.max_degree < std::min(kHighestDegree, n / 2);
  if (!options.extend || !room || best + kLookAhead < count) return evidence;
  PolynomialOptions further = options;
  further.max_degree = std::min({2 * options.max_degree + 1, kHighestDegree, n / 2});
  const PolynomialDesign<Scalar> wider(context, design.x, design.weighting, further.max_degree,
                                       options.white_prior < 1);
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
  const Mat<Scalar> factor = design.nested->whitened_factor(projection, correlation);
  const Vec<Scalar> whitened = factor.adjoint().lazyProduct(projection.coordinates);
  const double rss = whitened.tail(size + 1 - k).squaredNorm();
  const Vec<Scalar> z = solve_adjoint<Scalar>(factor.topLeftCorner(k, k), whitened.head(k));
  const Mat<long double> basis = design.in_powers().topLeftCorner(k, k);
  Vec<Wide> scaled = basis.template cast<Wide>().lazyProduct(z.template cast<Wide>());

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
  const Mat<long double> root = invert_lower<Scalar>(factor.topLeftCorner(k, k))
                                    .real()
                                    .transpose()
                                    .template cast<long double>();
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

template PolynomialEvidence polynomial_evidence<double>(Context&, const PolynomialDesign<double>&,
                                                        VecRef<double>, const PolynomialOptions&);
template PolynomialEvidence polynomial_evidence<Complex>(Context&, const PolynomialDesign<Complex>&,
                                                         VecRef<Complex>, const PolynomialOptions&);
template PolynomialFit<double> fit_polynomial<double>(Context&, VecRef<double>, VecRef<double>,
                                                      VecRef<double>, Index, double);
template PolynomialFit<Complex> fit_polynomial<Complex>(Context&, VecRef<double>, VecRef<Complex>,
                                                        VecRef<double>, Index, double);

}  // namespace modelorder::linear
