#include "modelorder/base/optimise.hpp"

#include "check.hpp"

namespace modelorder::tests {
namespace {

// Rosenbrock's valley as two residuals. Its least is 0, at (1, 1).
struct Point {
  Point(double x, double y) : x(x), y(y), loss((abs2(10 * (y - x * x)) + abs2(1 - x)) / 2) {}
  double x, y, loss;
};

Quadratic expand(const Point& at) {
  const double across = 10 * (at.y - at.x * at.x), slope = -20 * at.x;
  return {Matrix{{slope * slope + 1, 10 * slope}, {10 * slope, 100}},
          Vector{{1 - at.x - slope * across, -10 * across}}};
}

Point moved(const Point& from, const Vector& step) { return {from.x + step[0], from.y + step[1]}; }

const Test valley("the optimiser follows a curved valley to its least", [] {
  Point point(-1.2, 1);
  check("converged", minimise(point, {500, 1e-18}, expand, moved).converged);
  check_small("distance", std::hypot(point.x - 1, point.y - 1), 1e-7);
});

const Test effort("cut short, it says so, and has not climbed", [] {
  const Point start(-1.2, 1);
  Point point = start;
  check("unconverged", !minimise(point, {2, 1e-18}, expand, moved).converged);
  check("lower", point.loss < start.loss);
});

const Test bounded("it keeps within a bound, and never takes NaN", [] {
  Point point(-1.2, 1);
  minimise(point, {500, 1e-18}, expand, [](const Point& from, const Vector& step) {
    return from.x + step[0] > 0.5 ? Point(kNan, kNan) : moved(from, step);
  });
  check_small("at the bound", point.x - 0.45, 0.05);
});

}  // namespace
}  // namespace modelorder::tests
