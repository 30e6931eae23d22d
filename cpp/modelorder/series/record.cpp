#include "modelorder/series/record.hpp"

#include <stdexcept>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/series/trend.hpp"

namespace modelorder {
namespace {

// Below this length direct sums are as fast as the closed forms, whose series need a fine grid.
constexpr Index kShortestRegular = 32;
// The closed forms take each missing sample out again, at the cost of a direct sum.
constexpr double kMostMissing = 0.05;
// Off the grid, a pause of more steps than this counts as this many: noise has forgotten by then.
constexpr double kLongestPause = 100;
// A step is that long to within this share.
constexpr double kStepSlack = 0.1;
// A sample of more weight pins the fit, which then takes up its rounding error too.
constexpr double kPinningWeight = 100;

void set_positions(Sampling& sampling, const Array& t, bool on_grid) {
  const Index n = t.size();
  const Array steps = t.tail(n - 1) - t.head(n - 1);
  if (on_grid && (steps == 1).all()) return;
  const double step = on_grid ? 1 : std::max(median(steps), steps.mean() / kLongestPause);
  const double longest = on_grid ? kInfinity : kLongestPause;
  sampling.position.assign(n, 0);
  sampling.history.assign(n, 0);
  for (Index i = 1; i < n; ++i) {
    const Index count = std::clamp(std::rint(steps[i - 1] / step), 1.0, longest);
    sampling.position[i] = sampling.position[i - 1] + count;
    sampling.history[i] = count == 1 ? sampling.history[i - 1] + 1 : 0;
  }
  sampling.regular = sampling.regular && steps.minCoeff() > 0;
  const bool stepped = on_grid || 2 * ((steps / step - 1).abs() < kStepSlack).count() > n;
  sampling.steps = stepped && steps.minCoeff() > step / 2 ? sampling.span / step : 0;
}

}  // namespace

template <typename Scalar>
Indices present_rows(const Table<Scalar>& values, const Indices& dropped) {
  Indices rows;
  const bool is_packed = values.cols() == 1 && values.innerStride() == 1;
  const Scalar total =
      is_packed ? Vec<Scalar>::Map(values.data(), values.rows()).sum() : values.sum();
  if (dropped.empty() && !is_missing(total)) return rows;
  for (Index i = 0; i < values.rows(); ++i) {
    bool present = !std::binary_search(dropped.begin(), dropped.end(), i);
    for (Index j = 0; j < values.cols(); ++j) present &= !is_missing(values(i, j));
    if (present) rows.push_back(i);
  }
  if (rows.empty()) throw std::invalid_argument("y has no usable samples; pass a longer record.");
  return rows;
}

Sampling::Sampling(Index n_given, Indices used, const Times& times)
    : n_given(n_given), size(used.empty() ? n_given : length(used)), source(std::move(used)) {
  if (times.sigma.size()) {
    const Array logs = select<double>(times.sigma).array().log();
    stated = std::exp(logs.mean());
    if (logs.maxCoeff() > logs.minCoeff()) weight = (logs.mean() - logs).exp();
  }
  double last = size - 1;
  if (times.t.size() || !source.empty()) {
    u = select<double>(times.t.size() ? Vector(times.t)
                                      : Vector::LinSpaced(n_given, 0, n_given - 1));
    origin = u[0];
    u -= origin;
    last = u[size - 1];
  }
  span = times.on_grid ? last + 1 : last * size / (size - 1);
  if (!(span > 0)) throw std::invalid_argument("y has one time only; pass a longer record.");
  cells = times.on_grid ? span : 0;
  steps = span;
  nuisance.resize(size, times.nuisance.cols());
  for (Index j = 0; j < nuisance.cols(); ++j)
    nuisance.col(j) = select<double>(times.nuisance.col(j));
  if (times.groups.size()) {
    const Vector codes = select<double>(times.groups);
    group.assign(codes.begin(), codes.end());
    n_groups = times.groups.maxCoeff() + 1;
  }
  regular = cells >= kShortestRegular && weight.size() + nuisance.size() == 0 && n_groups == 1 &&
            size >= (1 - kMostMissing) * cells;
  if (u.size()) set_positions(*this, u, times.on_grid);
  u /= span;
  centre = last / span / 2;
}

Index Sampling::complete(Index lags) const {
  if (history.empty()) return std::max<Index>(size - lags, 0);
  return std::count_if(history.begin(), history.end(), [&](Index run) { return run >= lags; });
}

Run<double> Sampling::centred(Index first, Index count) const {
  if (u.size()) return 2 * (u.segment(first, count) - centre);
  return (Run<double>::LinSpaced(count, 0, count - 1) + (first + 0.5)) * (2 / span) - 1;
}

template <typename Scalar>
Record<Scalar>::Record(const Sampling& sampling, Vec<Scalar> values, Index degree, double precision)
    : sampling(sampling),
      y(sampling.select(std::move(values))),
      level(Vec<Scalar>::Zero(degree + 1)),
      unit(unit_for(largest_part(y))) {
  // Arithmetic errs by a few of its own roundings, whatever the data came in.
  constexpr double kArithmetic = 32 * kEpsilon;
  y *= 1 / unit;
  if (const Array& weight = sampling.weight; weight.size()) {
    const Array squares =
        (kArithmetic * weight).max(precision * weight.min(kPinningWeight)).square();
    rounding = std::sqrt(squares.mean());
    floor = (squares * y.array().abs2()).sum();
  } else {
    rounding = std::max(kArithmetic, precision);
    floor = abs2(rounding) * y.squaredNorm();
  }
  if (degree >= 0) level[0] = y.mean();
  if (degree >= 0) y.array() -= level[0];
  if (degree > 0) level += remove_trend(sampling, degree, y);
  level *= unit;
}

MODELORDER_REAL_AND_COMPLEX(present_rows);
template struct Record<double>;
template struct Record<Complex>;

}  // namespace modelorder
