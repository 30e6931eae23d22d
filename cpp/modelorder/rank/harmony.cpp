#include <utility>

#include "modelorder/base/special.hpp"
#include "modelorder/rank/bayesian.hpp"

namespace modelorder::rank {
namespace {

constexpr int kMostHarmonySweeps = 1000;
constexpr double kHarmonyTolerance = 1e-4;
// The shape and rate of the fixed priors, and where the learnt ones start.
constexpr double kWeakPrior = 0.1;
// As the variances settle, the learnt shape and the functional would grow without limit.
constexpr double kLargestShape = 100;

// Approximately solves ln a - digamma(a) = u.
double shape_for(double u) {
  if (u <= 1 / (4 * kLargestShape)) return kLargestShape;
  return std::min(kLargestShape, (3 - u + std::sqrt(abs2(u - 3) + 24 * u)) / (12 * u));
}

}  // namespace

HarmonyState::HarmonyState(const Scaled& problem, Harmony harmony)
    : harmony(harmony),
      rho(harmony.form == Form::kLiteral ? 1 : problem.c / problem.weight),
      lambda(problem.start()) {
  a = a0 = harmony.priors == Priors::kNone ? 1 : kWeakPrior;
  b = b0 = harmony.priors == Priors::kNone ? 0 : kWeakPrior;
}

void HarmonyState::learn_priors(const Array& changes, double noise_change) {
  a0 = shape_for(abs2(noise_change) / 2);
  b0 = a0 * noise;
  if (lambda.size() == 0) return;
  const double precision = lambda.inverse().mean();
  double product = 1, logs = 0;
  for (const double value : lambda) {
    product *= value * precision;
    if (product > 1e100 || product < 1e-100) logs += std::log(std::exchange(product, 1));
  }
  a = shape_for((logs + std::log(product)) / lambda.size() + changes.square().mean() / 2);
  b = a / precision;
}

double HarmonyState::functional(const Scaled& problem, const Array& q, double tail) const {
  const Index m = lambda.size();
  const double k = problem.weight, log_noise = std::log(noise);
  const double of_totals = (lambda + noise).log().sum(), of_powers = lambda.log().sum();
  const double likelihood =
      -k * (problem.n * problem.log_unit + of_totals + (q / (lambda + noise)).sum() +
            (problem.n - m) * log_noise + tail / noise);
  // The literal form's entropy depends on the units, and takes the mean eigenvalue as its own.
  const double log_kappa = harmony.form == Form::kLiteral ? problem.log_share : 0;
  const double entropy =
      k * (m * (std::log(kPi / problem.c) + 1 + log_kappa + log_noise) + of_powers - of_totals);
  if (harmony.priors == Priors::kNone) return likelihood - rho * entropy;
  const double prior = m * (a * std::log(b) - log_gamma(a)) - (a - 1) * of_powers -
                       b * lambda.inverse().sum() + a0 * std::log(b0) - log_gamma(a0) -
                       (a0 - 1) * log_noise - b0 / noise;
  return likelihood - rho * entropy + prior;
}

double HarmonyState::score(const Scaled& problem, const Array& q, double tail) const {
  const double volume = harmony.priors == Priors::kNone ? 0 : problem.log_volume;
  return (harmony.form == Form::kRepaired ? problem.n_parameters
                                          : volume + problem.n_parameters / 2) -
         functional(problem, q, tail);
}

Vector byy(Context& context, const Spectrum& spectrum, Index count, Harmony harmony) {
  Vector scores = Vector::Constant(count, kInfinity);
  for (Index m = 0; m < count; ++m) {
    context.checkpoint();
    const Scaled problem(spectrum, m);
    const double k = problem.weight, tail = problem.n - m;
    HarmonyState state(problem, harmony);
    Array changes(m);
    for (int sweep = 0; sweep < kMostHarmonySweeps; ++sweep) {
      const double divisor = 1 / (k + state.a - 1), spread = (1 - state.rho) * state.noise;
      double left = tail, largest = 0;
      for (Index i = 0; i < m; ++i) {
        const double before = state.lambda[i], p = before / (before + state.noise);
        state.lambda[i] = (k * p * (problem.x[i] * p + spread) + state.b) * divisor;
        left += problem.x[i] * abs2(1 - p) + p * spread;
        changes[i] = state.lambda[i] / before - 1;
        largest = std::max(largest, std::abs(changes[i]));
      }
      const double before =
          std::exchange(state.noise, (k * left + state.b0) / (k * problem.n + state.a0 - 1));
      if (state.has_collapsed()) break;
      if (harmony.priors == Priors::kLearnt) state.learn_priors(changes, state.noise / before - 1);
      if (std::max(largest, std::abs(state.noise / before - 1)) < kHarmonyTolerance) break;
    }
    if (!state.has_collapsed()) scores[m] = state.score(problem, problem.x, tail);
  }
  return scores;
}

}  // namespace modelorder::rank
