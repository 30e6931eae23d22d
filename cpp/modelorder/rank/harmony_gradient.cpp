#include "modelorder/base/linalg.hpp"
#include "modelorder/base/random.hpp"
#include "modelorder/rank/bayesian.hpp"

namespace modelorder::rank {
namespace {

constexpr int kMostSteps = 20000;
// Nats that a whole step must promise.
constexpr double kTolerance = 1e-7;
// How far U and W start from the eigenvectors, in units of their sampling error.
constexpr double kStartError = 0.3;

template <typename Scalar>
Mat<Scalar> best_recognition(const HarmonyPoint<Scalar>& point) {
  return (point.lambda / (point.lambda + point.noise)).matrix().asDiagonal() * point.u.adjoint();
}

template <typename Scalar>
double ascend(Context& context, const Scaled& problem, const Array& variances, HarmonyState state) {
  const Index n = variances.size(), m = problem.x.size();
  const double k = problem.weight;
  std::mt19937_64 engine;
  const auto error = [&](Index rows, Index columns) -> Mat<Scalar> {
    return Mat<Scalar>::NullaryExpr(rows, columns, [&] { return gaussian<Scalar>(engine); }) *
           (kStartError / std::sqrt(k * variances[0]));
  };
  HarmonyPoint<Scalar> point{
      orthonormalised<Scalar>(Mat<Scalar>::Identity(n, m) + error(n, m)), {}, state.lambda, 1},
      slope;
  point.w = best_recognition(point) + error(m, n);
  double rate = 0.5;
  for (int step = 0; step < kMostSteps; ++step) {
    context.checkpoint();
    // Each block's gradient is scaled by its curvature, or the stiffest would set the pace for all.
    // W moves as its distance from the best W, which makes it independent of the other blocks.
    HarmonyPoint<Scalar> held = point;
    held.w = best_recognition(point);
    const double height = harmony_gradient(problem, variances, state, point, &slope);
    const Mat<Scalar> of_w = slope.w;
    harmony_gradient(problem, variances, state, held, &slope);
    const Array p = point.lambda / (point.lambda + point.noise),
                pull = 2 * k * p * problem.x / point.noise;
    const Mat<Scalar> along = inner_product<Scalar>(point.u, slope.u);
    Mat<Scalar> turn = along - along.adjoint();
    for (Index i = 0; i < m; ++i) {
      for (Index j = 0; j < m; ++j)
        turn(i, j) /=
            2 * k * std::abs((p[i] - p[j]) * (problem.x[i] - problem.x[j])) / point.noise + 1;
    }
    const Mat<Scalar> move_u =
        (slope.u - product<Scalar>(point.u, along)) * pull.inverse().matrix().asDiagonal() +
        product<Scalar>(point.u, turn);
    const Mat<Scalar> move_w = (p * point.noise / (2 * k)).matrix().asDiagonal() * of_w *
                               variances.max(1e-3).inverse().matrix().asDiagonal();
    const Array move_lambda = slope.lambda * point.lambda / (k * p + state.a);
    const double move_noise = slope.noise * point.noise / (k * problem.n + state.a0);
    const double promise = std::real(slope.u.cwiseProduct(move_u.conjugate()).sum() +
                                     of_w.cwiseProduct(move_w.conjugate()).sum()) +
                           (move_lambda * slope.lambda * point.lambda).sum() +
                           move_noise * slope.noise * point.noise;
    const bool priors_settled = state.harmony.priors != Priors::kLearnt || step > 1;
    if ((promise < kTolerance && priors_settled) || rate < 1e-9) break;
    HarmonyPoint<Scalar> next{orthonormalised<Scalar>(point.u + rate * move_u),
                              {},
                              point.lambda * (rate * move_lambda).exp(),
                              point.noise * std::exp(rate * move_noise)};
    next.w = best_recognition(next) + (point.w - held.w) + rate * move_w;
    if (!(harmony_gradient<Scalar>(problem, variances, state, next, nullptr) >= height) &&
        promise >= kTolerance) {
      rate /= 2;
      continue;
    }
    state.lambda = next.lambda;
    state.noise = next.noise;
    if (state.has_collapsed()) return kInfinity;
    if (state.harmony.priors == Priors::kLearnt)
      state.learn_priors(next.lambda / point.lambda - 1, next.noise / point.noise - 1);
    point = std::move(next);
    rate = std::min(1.2 * rate, 1.0);
  }
  const Array q = inner_product<double>(point.u.cwiseAbs2(), variances.matrix());
  return state.score(problem, q, variances.sum() - q.sum());
}

}  // namespace

template <typename Scalar>
double harmony_gradient(const Scaled& problem, const Array& variances, HarmonyState state,
                        const HarmonyPoint<Scalar>& point, HarmonyPoint<Scalar>* gradient) {
  const double k = problem.weight, s = state.noise = point.noise;
  const Array& lambda = state.lambda = point.lambda;
  const Array total = lambda + s, p = lambda / total, precision = 1 / lambda + 1 / s;
  const Array q = inner_product<double>(point.u.cwiseAbs2(), variances.matrix());
  const double tail = variances.sum() - q.sum();
  const Mat<Scalar> delta = point.w - best_recognition(point),
                    weighted = delta * variances.matrix().asDiagonal();
  const Array misses = weighted.cwiseProduct(delta.conjugate()).rowwise().sum().real();
  if (gradient) {
    // The last term of each is the recognition error's, which vanishes at the best W.
    gradient->w = -2 * k * precision.matrix().asDiagonal() * weighted;
    const Array of_p = -gradient->w.cwiseProduct(point.u.transpose()).rowwise().sum().real();
    gradient->u = (2 * k / s * variances.matrix().asDiagonal() * point.u - gradient->w.adjoint()) *
                  p.matrix().asDiagonal();
    const Array of_total = (q - total) / total.square();
    gradient->lambda = k * (of_total - state.rho * s / (lambda * total)) - (state.a - 1) / lambda +
                       state.b / lambda.square() +
                       (k * misses / lambda.square() + of_p * s / total.square());
    gradient->noise = k * (of_total.sum() + (tail - (problem.n - q.size()) * s) / (s * s) -
                           state.rho * p.sum() / s) -
                      (state.a0 - 1) / s + state.b0 / (s * s) +
                      (k * misses / (s * s) - of_p * p / total).sum();
  }
  return state.functional(problem, q, tail) - k * (precision * misses).sum();
}

template <typename Scalar>
Vector byy_by_gradient(Context& context, const Spectrum& spectrum, Index count, Harmony harmony) {
  Vector scores(count);
  for (Index m = 0; m < count; ++m) {
    const Array variances = spectrum.values / spectrum.tail_means(m + 1)[m];
    const Scaled problem(spectrum, m);
    scores[m] = ascend<Scalar>(context, problem, variances, {problem, harmony});
  }
  return scores;
}

MODELORDER_REAL_AND_COMPLEX(harmony_gradient);
MODELORDER_REAL_AND_COMPLEX(byy_by_gradient);

}  // namespace modelorder::rank
