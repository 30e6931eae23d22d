// Gauss-Newton minimisation with Levenberg and Marquardt's damping.
#pragma once

#include "modelorder/base/linalg.hpp"

namespace modelorder {

struct Effort {
  int iterations;
  double tolerance;      // nats that are not worth another step
  bool patient = false;  // a step that gains less does not end it, if the next promises more
};

// The loss near a point is  loss - descent' step + step' hessian step / 2.
struct Quadratic {
  Matrix hessian;
  Vector descent;  // empty if there is nothing left to move
};

struct Convergence {
  Index steps = 1;  // points evaluated
  bool converged = true;
  double shortfall = 0;  // nats that further steps promise
};

// Lowers point.loss, in nats. expand(point) gives the Quadratic there, and moved(point, step)
// evaluates another point, which may lie short of the step if a bound is in the way.
template <typename Point, typename Expand, typename Move>
Convergence minimise(Point& point, Effort effort, const Expand& expand, const Move& moved) {
  // Each retreat raises the damping, a share of the diagonal, tenfold: from 1e-2 to 1e3.
  constexpr int kMostRetreats = 7;
  Convergence result;
  double damping = 0;
  for (int iteration = 0; iteration < effort.iterations; ++iteration) {
    const Quadratic local = expand(point);
    if (local.descent.size() == 0) return result;
    double gain = 0;
    for (int retreat = 0; retreat < kMostRetreats && gain <= 0; ++retreat) {
      const Vector step = solve_factored<double>(
          ridged_cholesky<double>(local.hessian, damping + 1e-14), local.descent);
      result.shortfall = local.descent.dot(step) / 2;
      if (!(result.shortfall > effort.tolerance)) return result;
      Point next = moved(point, step);
      ++result.steps;
      if (next.loss < point.loss) {
        gain = point.loss - next.loss;
        point = std::move(next);
        damping = damping > 1e-3 ? damping / 10 : 0;
      } else {
        damping = std::max(10 * damping, 1e-2);
      }
    }
    result.shortfall = effort.tolerance;
    if (gain <= (effort.patient ? 0 : effort.tolerance)) return result;
  }
  result.converged = false;
  return result;
}

}  // namespace modelorder
