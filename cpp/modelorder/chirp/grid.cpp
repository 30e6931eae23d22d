#include "modelorder/chirp/grid.hpp"

#include <algorithm>

#include "modelorder/base/fft.hpp"
#include "modelorder/base/special.hpp"

namespace modelorder::chirp {
namespace {

constexpr Index kKept = 16;
// Samples between exact phasors. In single precision the recurrence is then off by 0.003 radians.
constexpr Index kRestart = 64;
// Points of transform in one item of parallel work.
constexpr Index kChunkPoints = 1 << 19;
// Cells that are tried first, to learn how high the peak is.
constexpr Index kFirstRound = 64;
// The share of its peak that a bound is sure to reach, its own tables being on a grid.
constexpr Fitted kBoundSlack{"chirp.bound_slack", 0.8};
constexpr Step kBounds{"chirp.bounds"};
// With fewer cells, the bounds cost more than they save.
constexpr Index kWorthBounding = 400;

struct Sweep {
  double alpha, beta;
};

// Points that cover an interval to within half a step.
struct Axis {
  Axis(Interval interval, double most) {
    count = std::max<Index>(1, std::ceil((interval.second - interval.first) / most));
    step = (interval.second - interval.first) / count;
    first = interval.first + step / 2;
  }
  double operator[](Index i) const { return first + step * i; }

  Index count;
  double step, first;
};

// Removes eight sweeps at a time from a stretch of samples, and finds the best frequency for each.
class Dechirper {
 public:
  Dechirper(Eigen::Ref<const Eigen::VectorXcf> x, Index size)
      : x_(x), transform_(size), data_(size) {}

  void operator()(const Sweep* sweeps, Index count, const Region* region, Cell* cells) {
    double alpha[kFloatLanes], beta[kFloatLanes];
    for (Index lane = 0; lane < kFloatLanes; ++lane) {
      alpha[lane] = sweeps[std::min(lane, count - 1)].alpha / (-2 * kPi);
      beta[lane] = sweeps[std::min(lane, count - 1)].beta / (-2 * kPi);
    }
    const auto turn = [&](double by_alpha, double by_beta) {
      ComplexLane value;
      for (Index lane = 0; lane < kFloatLanes; ++lane) {
        double cosine, sine;
        phasor(alpha[lane] * by_alpha + beta[lane] * by_beta, cosine, sine);
        value.re[lane] = float(cosine);
        value.im[lane] = float(sine);
      }
      return value;
    };
    // The phase's third difference is constant.
    const ComplexLane third = turn(0, 6);
    for (Index start = 0; start < x_.size(); start += kRestart) {
      const double t = start - (x_.size() - 1) / 2.0;
      ComplexLane wave = turn(t * t, t * t * t), first = turn(2 * t + 1, 3 * t * (t + 1) + 1),
                  second = turn(2, 6 * t + 6);
      for (Index n = start; n < std::min(start + kRestart, x_.size()); ++n) {
        data_[n] = wave * ComplexLane{FloatLanes::Constant(x_[n].real()),
                                      FloatLanes::Constant(x_[n].imag())};
        wave = wave * first;
        first = first * second;
        second = second * third;
      }
    }
    std::fill(data_.begin() + x_.size(), data_.end(),
              ComplexLane{FloatLanes::Zero(), FloatLanes::Zero()});
    transform_(data_);

    if (region) mask(sweeps, count, *region);
    FloatLanes highest[2] = {FloatLanes::Zero(), FloatLanes::Zero()};
    for (Index k = 0; k < length(data_); k += 2) {
      highest[0] = highest[0].max(power(k));
      highest[1] = highest[1].max(power(k + 1));
    }
    for (Index lane = 0; lane < count; ++lane) {
      cells[lane] = {std::max(highest[0][lane], highest[1][lane]), kNan, sweeps[lane].alpha,
                     sweeps[lane].beta};
    }
  }

  // The frequency of the highest bin of one lane of the last transform.
  double best_omega(Index lane) const {
    Index best = 0;
    for (Index k = 1; k < length(data_); ++k) best = power(k)[lane] > power(best)[lane] ? k : best;
    return 2 * kPi * transform_.place(best) / length(data_);
  }

 private:
  FloatLanes power(Index k) const { return data_[k].re.square() + data_[k].im.square(); }

  void mask(const Sweep* sweeps, Index count, const Region& region) {
    const Index size = length(data_);
    for (Index lane = 0; lane < count; ++lane) {
      const auto [low, high] = region.omegas(sweeps[lane].alpha, sweeps[lane].beta);
      const Index first = std::llrint(low * size / (2 * kPi)),
                  last = std::llrint(high * size / (2 * kPi));
      for (Index k = last + 1; k < first + size; ++k) {
        ComplexLane& bin = data_[transform_.place(k & (size - 1))];
        bin.re[lane] = bin.im[lane] = 0;
      }
    }
  }

  Eigen::Ref<const Eigen::VectorXcf> x_;
  LaneTransform transform_;
  ComplexLanes data_;
};

const Region* mask_by(const Region& region) { return region.limits_omega() ? &region : nullptr; }

std::vector<Cell> evaluate(Context& context, Eigen::Ref<const Eigen::VectorXcf> x, Index size,
                           const std::vector<Sweep>& sweeps, const Region* region) {
  std::vector<Cell> cells(sweeps.size());
  const Index total = length(sweeps), chunk = std::max(kFloatLanes, kChunkPoints / size);
  context.parallel_for((total + chunk - 1) / chunk, [&](Index item) {
    Dechirper dechirp(x, size);
    for (Index i = item * chunk; i < std::min(total, (item + 1) * chunk); i += kFloatLanes) {
      dechirp(&sweeps[i], std::min(kFloatLanes, total - i), region, &cells[i]);
    }
  });
  return cells;
}

// By the triangle inequality a cell's amplitude is at most the sum, over parts of the record, of
// each part's best amplitude at the sweep rate that the cell gives it. Short parts need only
// coarse tables, so the bounds cost a few per cent of the grid.
Eigen::ArrayXf upper_bounds(Context& context, Eigen::Ref<const Eigen::VectorXcf> x,
                            const Region& region, const std::vector<Sweep>& sweeps) {
  const Index n = x.size(), parts = n < 64 ? 3 : 4;
  Eigen::ArrayXf bounds = Eigen::ArrayXf::Zero(length(sweeps));
  for (Index part = 0; part < parts; ++part) {
    const Index first = part * n / parts, count = (part + 1) * n / parts - first;
    const double middle = first + (count - n) / 2.0;
    Interval rates{kInfinity, -kInfinity};
    for (const Sweep& sweep : sweeps) {
      const double rate = sweep.alpha + 3 * sweep.beta * middle;
      rates = {std::min(rates.first, rate), std::max(rates.second, rate)};
    }
    rates.second = std::min(rates.second, rates.first + kPi);  // beyond which they repeat
    const Axis alphas(rates, Region::alpha_step(count) / 2),
        betas(region.betas(), Region::beta_step(count) / 2);
    std::vector<Sweep> coarse;
    coarse.reserve(alphas.count * betas.count);
    for (Index j = 0; j < betas.count; ++j) {
      for (Index i = 0; i < alphas.count; ++i) coarse.push_back({alphas[i], betas[j]});
    }
    const std::vector<Cell> cells =
        evaluate(context, x.segment(first, count), next_power_of_two(2.9 * count), coarse, nullptr);
    const Eigen::ArrayXf table = Eigen::ArrayXf::NullaryExpr(
        length(cells), [&](Index i) { return std::sqrt(cells[i].power); });
    const double per_alpha = 1 / (alphas.step + kTiny), per_beta = 1 / (betas.step + kTiny),
                 lowest = region.betas().first;
    for (Index c = 0; c < length(sweeps); ++c) {
      const double rate =
          std::max(sweeps[c].alpha + 3 * sweeps[c].beta * middle - rates.first, 0.0);
      const int i =
          std::min<int>((rate - kPi * int(rate * (1 / kPi))) * per_alpha, alphas.count - 1);
      const int j = std::min<int>((sweeps[c].beta - lowest) * per_beta, betas.count - 1);
      bounds[c] += table[j * alphas.count + i];
    }
  }
  return bounds;
}

bool higher(const Cell& a, const Cell& b) { return a.power > b.power; }

// The sweeps that the bounds do not rule out. The most promising few set the bar.
std::vector<Sweep> pruned(Context& context, Eigen::Ref<const Eigen::VectorXcf> x,
                          const Region& region, std::vector<Sweep> sweeps, double incumbent) {
  const Eigen::ArrayXf bounds = upper_bounds(context, x, region, sweeps);
  std::vector<float> top(kFirstRound);
  std::partial_sort_copy(bounds.begin(), bounds.end(), top.begin(), top.end(), std::greater());
  std::vector<Sweep> promising;
  for (Index c = 0; c < bounds.size() && length(promising) < kFirstRound; ++c) {
    if (bounds[c] >= top.back()) promising.push_back(sweeps[c]);
  }
  for (const Cell& cell :
       evaluate(context, x, Region::transform_size(x.size()), promising, mask_by(region))) {
    incumbent = std::max<double>(incumbent, std::sqrt(cell.power));
  }
  const float bar = std::min<float>(context.value(kBoundSlack) * incumbent, top.back());
  Index kept = 0;
  for (Index c = 0; c < bounds.size(); ++c) {
    if (bounds[c] >= bar) sweeps[kept++] = sweeps[c];
  }
  sweeps.resize(kept);
  return sweeps;
}

// A single long transform serves the tone, whose rivals are other peaks and not other sweeps.
std::vector<Cell> tone_cells(const Eigen::VectorXcf& x, const Region& region) {
  const Index size = next_power_of_two(std::max<Index>(128, 2 * x.size()));
  Eigen::ArrayXf power;
  PowerSpectrum(size, true)(x, power);
  const auto [low, high] = region.omegas(0, 0);
  const Index first = std::llrint(low * size / (2 * kPi)),
              last = std::llrint(high * size / (2 * kPi));
  std::vector<Cell> cells;
  for (Index k = first; k <= last; ++k) {
    const float value = power[k & (size - 1)];
    if ((k > first && value <= power[(k - 1) & (size - 1)]) ||
        (k < last && value < power[(k + 1) & (size - 1)]))
      continue;
    cells.push_back({value, 2 * kPi * k / size, 0, 0});
  }
  return cells;
}

void keep_highest(std::vector<Cell>& cells) {
  const Index count = std::min(kKept, length(cells));
  std::partial_sort(cells.begin(), cells.begin() + count, cells.end(), higher);
  cells.resize(count);
}

}  // namespace

std::vector<Cell> search_grid(Context& context, Eigen::Ref<const Eigen::VectorXcf> x,
                              const Region& region, double incumbent) {
  if (region.degree == 1) {
    std::vector<Cell> cells = tone_cells(x, region);
    keep_highest(cells);
    return cells;
  }

  const Axis betas(region.betas(), Region::beta_step(x.size()));
  std::vector<Sweep> sweeps;
  sweeps.reserve(betas.count * Axis(region.alphas(0), Region::alpha_step(x.size())).count);
  for (Index j = 0; j < betas.count; ++j) {
    const Axis alphas(region.alphas(betas[j]), Region::alpha_step(x.size()));
    for (Index i = 0; i < alphas.count; ++i) sweeps.push_back({alphas[i], betas[j]});
  }
  if (length(sweeps) > kWorthBounding && x.size() >= 12 && context.takes(kBounds))
    sweeps = pruned(context, x, region, std::move(sweeps), incumbent);
  const Index size = Region::transform_size(x.size());
  std::vector<Cell> cells = evaluate(context, x, size, sweeps, mask_by(region));
  keep_highest(cells);

  // Only the winners need their frequency.
  Dechirper dechirp(x, size);
  for (Index first = 0; first < length(cells); first += kFloatLanes) {
    const Index count = std::min(kFloatLanes, length(cells) - first);
    for (Index i = 0; i < count; ++i) sweeps[i] = {cells[first + i].alpha, cells[first + i].beta};
    dechirp(sweeps.data(), count, mask_by(region), &cells[first]);
    for (Index i = 0; i < count; ++i) cells[first + i].omega = dechirp.best_omega(i);
  }
  return cells;
}

}  // namespace modelorder::chirp
