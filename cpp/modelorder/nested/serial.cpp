#include "modelorder/nested/serial.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/nested/steps.hpp"
#include "modelorder/noise/autoregressive.hpp"

namespace modelorder::nested {
namespace {

constexpr Fitted kShape{"nested.shape", 0.5};
constexpr Fitted kGap{"nested.gap", 0.1};
// The prior chance that the noise is white.
constexpr Fitted kWhitePrior{"nested.white_prior", 0.9};
constexpr Step kCorrelation{"nested.correlation"};
// Standard errors of arcsin(rho) between the points that integrate over it. The midpoint rule
// then errs on a Gaussian by 2 exp(-2 pi^2 / step^2), which is 0.03%.
constexpr double kAngleStep = 1.5;

struct Correlation {
  double rho, log_prior;
};

// Points for a prior uniform in arcsin(rho), in which every value is known equally well. They are
// close around the residual's own correlation, and widen toward one, where too low a degree puts
// it.
std::vector<Correlation> correlations(double estimate, Index n, double white_prior) {
  std::vector<Correlation> points;
  const double error = 1 / std::sqrt(n), middle = std::asin(std::clamp(estimate, -1.0, 1.0));
  double edge = std::max(middle - 2.25 * error, -kPi / 2), width = kAngleStep * error;
  for (; edge < kPi / 2 - 1e-4; edge += width) {
    if (edge > middle + 3 * error) width *= 1.6;
    width = std::min(width, std::max(0.6 * (kPi / 2 - edge), std::min(error, kPi / 2 - edge)));
    points.push_back({std::sin(edge + width / 2), std::log((1 - white_prior) * width / kPi)});
  }
  return points;
}

}  // namespace

template <typename Scalar>
SerialCandidates serial_candidates(const Context& context, const NestedDesign<Scalar>& design,
                                   const Projection<Scalar>& projection, const Indices& ranks,
                                   const Record<Scalar>& record, NoiseChoice noise) {
  constexpr Index c = kParts<Scalar>;
  const Index n = record.y.size();
  const double floor = record.floor, unit = record.unit;
  const double white_prior = noise == NoiseChoice::kEither && context.takes(kCorrelation)
                                 ? context.value(kWhitePrior)
                                 : noise != NoiseChoice::kColored;
  const Array plain = floored(tail_energies<Scalar>(projection.coordinates)(ranks), floor);
  const Index count = plain.size(), always = ranks[0];
  const auto scored = Eigen::ArrayX<Index>::Map(ranks.data(), count);
  const Array left = c * (n - scored.cast<double>());
  const StepRule rule(left.head(count - 1) - left.tail(count - 1), left.tail(count - 1),
                      {context.value(kShape), context.value(kFade), context.value(kGap)});

  SerialCandidates candidates;
  candidates.resize(length(ranks));
  candidates.correlation.setZero(length(ranks));
  candidates.n_samples = n;
  candidates.exact = plain[count - 1] <= std::max(floor, kTiny);
  const double offset = gaussian_log_likelihood(1, n, c, unit);
  Array logs = plain.log();
  candidates.log_likelihood.head(count) = offset - c * n / 2.0 * logs;
  candidates.scores.head(count) = -rule.log_evidence(logs).array() - candidates.log_likelihood[0];
  if (candidates.exact || white_prior == 1) return candidates;

  const double white_energy = logs[0];
  const Array white = std::log(white_prior) - candidates.scores.head(count).array();
  Array total = white, highest = Array::Constant(count, -kInfinity);
  if (white_prior == 0) candidates.log_likelihood.setConstant(-kInfinity);
  for (const auto& [rho, log_prior] :
       correlations(serial_score(projection, n) / std::sqrt(n), n, white_prior)) {
    const Mat<Scalar> factor = design.whitened_factor(projection, rho);
    const Vec<Scalar> whitened = factor.adjoint().lazyProduct(projection.coordinates);
    logs = tail_energies<Scalar>(whitened)(scored).array().max(kTiny).log();
    // Order 0's marginal likelihood, with its coefficients integrated out, on white noise's scale.
    const double of_start = -FirstOrderEnergy(rho).log_determinant / 2,
                 of_always = log_determinant(factor.topLeftCorner(always, always)) / 2;
    const double marginal =
        offset + c * (of_start - of_always - ((n - always) * logs[0] + always * white_energy) / 2);
    const Array terms = rule.log_evidence(logs).array() + marginal + log_prior;
    for (Index k = 0; k < count; ++k) {
      total[k] = log_add(total[k], terms[k]);
      if (terms[k] > highest[k])
        std::tie(highest[k], candidates.correlation[k]) = std::pair(terms[k], rho);
      if (white_prior > 0) continue;
      candidates.log_likelihood[k] =
          std::max(candidates.log_likelihood[k], offset + c * (of_start - n / 2.0 * logs[k]));
    }
  }
  candidates.correlation.head(count) =
      (white > total - std::log(2.0)).select(0, candidates.correlation.head(count));
  candidates.scores.head(count) = -total;
  return candidates;
}

template <typename Scalar>
SerialFit<Scalar>::SerialFit(const NestedDesign<Scalar>& design,
                             const Projection<Scalar>& projection, Index count,
                             double correlation) {
  const Mat<Scalar> factor = design.whitened_factor(projection, correlation);
  const Vec<Scalar> whitened = factor.adjoint().lazyProduct(projection.coordinates);
  root = invert_lower<Scalar>(factor.topLeftCorner(count, count)).adjoint();
  coordinates = product<Scalar>(root, whitened.head(count));
  rss = whitened.tail(whitened.size() - count).squaredNorm();
}

MODELORDER_REAL_AND_COMPLEX(serial_candidates);
template struct SerialFit<double>;
template struct SerialFit<Complex>;

}  // namespace modelorder::nested
