#include "modelorder/sinusoids/record.hpp"

#include <stdexcept>

#include "modelorder/special.hpp"

namespace modelorder::sinusoids {
namespace {

// Below this length direct sums are as fast as the closed forms, whose series need a fine grid.
constexpr Index kShortestRegular = 32;
constexpr double kMostMissing = 0.05;
// Off the grid, a pause of more steps than this counts as this many: noise has forgotten by then.
constexpr double kLongestPause = 100;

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
}

Sampling make_sampling(Indices source, Index n, const Times& times, const Options& options) {
  Sampling sampling;
  const auto gather = [&](const Vector& values) -> Array {
    if (source.empty()) return values;
    return values(source);
  };
  const Index last = source.empty() ? n - 1 : source.back();
  Array t = times.t.size() ? gather(times.t) : gather(Vector::LinSpaced(last + 1, 0, last));
  if (n < 2 || !(t[n - 1] > t[0])) throw std::invalid_argument("y needs two distinct times");
  sampling.origin = t[0];
  t -= sampling.origin;
  if (times.on_grid) {
    sampling.span = t[n - 1] + 1;
    sampling.cells = sampling.span;
    sampling.top = sampling.span / 2;
  } else {
    sampling.span = t[n - 1] * n / (n - 1);
    const double reach = options.known.size() ? options.known.cwiseAbs().maxCoeff()
                                              : std::max(-options.low, options.high);
    sampling.top = std::max(n / 2.0, std::max(reach, options.reach) * sampling.span + 1);
  }
  if (times.sigma.size()) {
    const Array logs = gather(times.sigma).log();
    if (logs.maxCoeff() > logs.minCoeff()) sampling.weight = (logs.mean() - logs).exp();
  }
  sampling.regular = sampling.cells >= kShortestRegular && sampling.weight.size() == 0 &&
                     n >= (1 - kMostMissing) * sampling.cells;
  set_positions(sampling, t, times.on_grid);
  t /= sampling.span;
  sampling.centre = t[n - 1] / 2;
  sampling.u = std::move(t);
  sampling.source = std::move(source);
  return sampling;
}

}  // namespace

template <typename Scalar>
Record<Scalar> make_record(VecRef<Scalar> y, const Times& times, const Options& options,
                           const Indices& dropped) {
  Record<Scalar> record;
  Indices source;
  if (dropped.empty() && !y.hasNaN()) {
    record.y = y;
  } else {
    for (Index i = 0; i < y.size(); ++i) {
      if (is_missing(y[i]) || std::binary_search(dropped.begin(), dropped.end(), i)) continue;
      source.push_back(i);
    }
    record.y = y(source);
  }
  const Index n = record.y.size();
  if (n == 0) throw std::invalid_argument("y has no samples");
  record.sampling = make_sampling(std::move(source), n, times, options);

  const double size = unit_for(largest_part(record.y));
  record.y /= size;
  if (options.max_degree >= 0) record.mean = record.y.mean();
  record.y.array() -= record.mean;
  const double spread = unit_for(largest_part(record.y));
  record.y /= spread;
  record.mean *= size;
  record.unit = std::max(size * spread, std::numeric_limits<double>::min());
  // The values were rounded, and so were the phases behind them, which grow with the record.
  const double of_values = std::max(2 * options.precision, 64 * kEpsilon) / spread;
  const double of_phases = std::max(1e-12, 32 * kEpsilon * record.sampling.top);
  const double weights = record.sampling.weight.size() ? record.sampling.weight.square().sum() : n;
  record.floor = weights * abs2(std::max(of_values, of_phases));
  return record;
}

template Record<double> make_record(VecRef<double>, const Times&, const Options&, const Indices&);
template Record<Complex> make_record(VecRef<Complex>, const Times&, const Options&, const Indices&);

}  // namespace modelorder::sinusoids
