#include "modelorder/polynomial/polynomial.hpp"

#include <numeric>

#include "modelorder/base/linalg.hpp"

namespace modelorder::polynomial {
namespace {

using namespace nested;

constexpr Step kExtension{"polynomial.extension"};
// The search goes on while fewer degrees than this lie beyond the best.
constexpr Index kLookAhead = 3;
// And while the residual is smooth by this many standard errors, as higher terms would leave it.
constexpr double kSmooth = 3;

template <typename Scalar>
Projection<Scalar> project_whole(Context& context, const Design<Scalar>& design,
                                 const Record<Scalar>& data) {
  Projection<Scalar> projection = project(context, *design.factored, data);
  const Array& weight = design.sampling.weight;
  projection.coordinates[0] +=
      data.mean() / data.unit * (weight.size() ? weight.matrix().norm() : std::sqrt(data.y.size()));
  return projection;
}

}  // namespace

template <typename Scalar>
SerialCandidates select(Context& context, const Design<Scalar>& design, VecRef<Scalar> y,
                        const Options& options) {
  constexpr Index c = kParts<Scalar>;
  const Record<Scalar> data(design.sampling, y, 0, options.precision);
  const Projection<Scalar> projection = project_whole(context, design, data);
  const Index n = data.y.size(), always = options.min_degree >= 0, size = design.factored->size();
  Indices ranks(std::min(std::min(size, options.max_degree + 1), n - 1) + 1 - always);
  std::iota(ranks.begin(), ranks.end(), always);
  SerialCandidates candidates =
      serial_candidates(context, *design.factored, projection, ranks, data, options.noise);
  const Index count = length(ranks);
  const Array columns = Array::LinSpaced(count, always, always + count - 1);
  const double of_noise = options.noise == NoiseChoice::kColored;
  candidates.n_parameters = c * columns + 1 + of_noise;
  candidates.map_penalty = (c * columns.square() + of_noise) / 2 * std::log(n);
  candidates.log_determinant =
      c * (design.log_determinants().segment(always, count).array() + columns * std::log(c)) +
      of_noise * std::log(n) + std::log(c * n / 2.0);

  Index best;
  candidates.scores.minCoeff(&best);
  const bool room =
      size > options.max_degree && options.max_degree < std::min(kHighestDegree, n / 2);
  if (!options.extend || !context.takes(kExtension) || !room || candidates.exact) return candidates;
  if (best + kLookAhead < count && serial_score(projection, n) < kSmooth) return candidates;
  Options further = options;
  further.max_degree = std::min({2 * options.max_degree + 1, kHighestDegree, n / 2});
  const Design<Scalar> wider(context, design.x, design.sampling, further.max_degree, true);
  return select<Scalar>(context, wider, y, further);
}

template <typename Scalar>
Fit<Scalar> fit(Context& context, const Design<Scalar>& design, VecRef<Scalar> y, Index degree,
                double correlation) {
  using Wide = std::conditional_t<kIsComplex<Scalar>, std::complex<long double>, long double>;
  const Record<Scalar> data(design.sampling, y, 0, kEpsilon);
  const Projection<Scalar> projection = project_whole(context, design, data);
  const Index n = data.y.size(), size = design.factored->size(), k = std::min(degree + 1, size);
  const SerialFit<Scalar> solved(*design.factored, projection, k, correlation);
  const double rss = solved.rss;
  const Mat<long double> basis = design.in_powers().topLeftCorner(k, k);
  Vec<Wide> scaled =
      basis.template cast<Wide>().lazyProduct(solved.coordinates.template cast<Wide>());

  // Powers of x magnify the fit's rounding error, so take that out in extended precision.
  if (correlation == 0 && k > 0) {
    Vec<Scalar> residual = design.sampling.template select<Scalar>(y) / data.unit;
    for (Index i = 0; i < n; ++i) {
      Wide value = 0;
      for (Index j = k - 1; j >= 0; --j) value = value * (long double)design.t[i] + scaled[j];
      residual[i] = Scalar(Wide(residual[i]) - value);
    }
    residual = design.sampling.weighted(std::move(residual));
    const Vec<Scalar> correction = design.factored->project(context, residual).coordinates.head(k);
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
  Fit<Scalar> fit{Vec<Scalar>::Zero(degree + 1),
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

MODELORDER_REAL_AND_COMPLEX(select);
MODELORDER_REAL_AND_COMPLEX(fit);

}  // namespace modelorder::polynomial
