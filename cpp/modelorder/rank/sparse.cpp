#include "modelorder/rank/sparse.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/random.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/rank/distinct.hpp"
#include "modelorder/rank/rows.hpp"
#include "modelorder/rank/spectral.hpp"

namespace modelorder::rank {
namespace {

// Lanczos vectors. The least find the edge of the noise to about 1%.
constexpr Index kLeastVectors = 96, kMostVectors = 640;
// Ritz values within the noise lie closer than this ratio, above their mean.
constexpr double kGap = 1.5;
// Rows or columns with so many cells do not repeat by chance.
constexpr Index kManyCells = 16;
// A column's energy about its mean, as a share of that about zero, below which it is constant.
constexpr double kConstant = 1e-12;
constexpr double kAlike = 1e-14;

// Goes on from the first of `tail` as a power of white noise's quantiles, to the given sum.
void fill_tail(Eigen::Ref<Vector> tail, VecRef<double> quantiles, double sum) {
  const double top = tail[0];
  const Array logs = (quantiles / quantiles[0]).array().log();
  double low = -10, high = 10;
  for (int step = 0; step < 24; ++step) {
    const double middle = (low + high) / 2;
    tail = top * (std::exp(middle) * logs).max(-30).exp();
    (tail.sum() > sum ? low : high) = middle;
  }
}

}  // namespace

template <typename Visit>
void SparseColumns::each_cell(const Visit& visit) const {
  for (Index i = 0; i < table_.n_rows; ++i) {
    for (Index at = table_.starts[i]; at < table_.starts[i + 1]; ++at)
      visit(i, table_.columns[at], table_.values[at]);
  }
}

SparseColumns::SparseColumns(Context& context, const SparseTable& table, bool center, Span given)
    : weights(given), context_(context), table_(table), center_(center) {
  is_partial = true;
  if (given.size() == 0) {
    weights.setOnes(table.n_rows);
    std::vector<std::pair<double, Index>> keys(table.n_rows);
    each_cell([&](Index i, Index j, double value) {
      QuickEngine engine{std::uint64_t(j)};
      keys[i] = {keys[i].first + value * uniform(engine), i};
    });
    std::sort(keys.begin(), keys.end());
    for (Index k = 1; k < table.n_rows; ++k) {
      const auto [key, i] = keys[k];
      if (key != 0 && key == keys[k - 1].first &&
          table.starts[i + 1] - table.starts[i] >= kManyCells)
        weights[i] = 0;
    }
    if (weights.sum() < kLeastDistinct) weights.setOnes();
  }
  n_repeated = (weights == 0).count();
  freedom = table.n_rows - n_repeated - center;
  summarise();
}

void SparseColumns::summarise() {
  const double total = weights.square().sum();
  Array sums = Array::Zero(table_.n_columns), squares = sums;
  each_cell([&](Index i, Index j, double value) {
    sums[j] += abs2(weights[i]) * value;
    squares[j] += abs2(weights[i] * value);
  });
  mean = sums * (center_ / total);
  const Array about_mean = squares - sums * mean.array();
  // Columns that are multiples of each other have the same size along any direction.
  Array along = Array::Zero(table_.n_columns), cells = along;
  each_cell([&](Index i, Index j, double value) {
    QuickEngine engine{std::uint64_t(i)};
    along[j] += value * (1 + uniform(engine));
    ++cells[j];
  });
  std::set<double> sizes;
  kept.clear();
  for (Index j = 0; j < table_.n_columns; ++j) {
    if (!(about_mean[j] > kConstant * squares[j] + kTiny)) continue;
    const double size = std::abs(along[j]) / std::sqrt(squares[j]);
    const auto next = sizes.lower_bound(size * (1 - kAlike));
    if (cells[j] >= kManyCells && next != sizes.end() && *next <= size * (1 + kAlike)) continue;
    sizes.insert(size);
    kept.push_back(j);
  }
  energies = about_mean(kept);
  dimension = length(kept);
  quantiles_ = noise_quantiles(std::max<Index>(std::min(freedom, dimension), 0), longer());
}

Vector SparseColumns::over_all(const Vector& values) const {
  Vector all = Vector::Zero(table_.n_columns);
  all(kept) = values;
  return all;
}

void SparseColumns::centre(Block& block) const {
  if (!center_) return;
  const Eigen::Matrix<double, 1, kBlockWidth> level =
      weights.matrix().transpose().lazyProduct(block) / weights.square().sum();
  block -= weights.matrix().lazyProduct(level);
}

Block SparseColumns::times(const Block& block) const {
  Block result(table_.n_rows, kBlockWidth);
  for (Index i = 0; i < table_.n_rows; ++i) {
    Eigen::Matrix<double, 1, kBlockWidth> sum = Eigen::Matrix<double, 1, kBlockWidth>::Zero();
    for (Index at = table_.starts[i]; at < table_.starts[i + 1]; ++at)
      sum += table_.values[at] * block.row(table_.columns[at]);
    result.row(i) = weights[i] * sum;
  }
  centre(result);
  return result;
}

Block SparseColumns::adjoint_times(Block block) const {
  centre(block);
  Block result = Block::Zero(table_.n_columns, kBlockWidth);
  for (Index i = 0; i < table_.n_rows; ++i) {
    const Eigen::Matrix<double, 1, kBlockWidth> row = weights[i] * block.row(i);
    for (Index at = table_.starts[i]; at < table_.starts[i + 1]; ++at)
      result.row(table_.columns[at]) += table_.values[at] * row;
  }
  return result;
}

SparseColumns::Leading SparseColumns::leading(const Vector& own, Index count) {
  const Vector scales = over_all(own);
  const Index p = quantiles_.size();
  const double trace = (energies * own.array().square()).sum();
  const bool is_wide = table_.n_rows < table_.n_columns;
  const auto across = [&](const Block& block) { return times(scales.asDiagonal() * block); };
  const auto down = [&](const Block& block) -> Block {
    return scales.asDiagonal() * adjoint_times(block);
  };

  const auto rest = [&](const Ritz& ritz) {
    return trace - ritz.values.head(ritz.n_converged).sum();
  };
  // A cluster of components converges late, but shows early as a gap.
  const auto has_gap = [&](const Ritz& ritz) {
    const double level = std::max(rest(ritz) / std::max<Index>(p - ritz.n_converged, 1), 0.0);
    for (Index k = ritz.n_converged; k + 1 < ritz.values.size() && ritz.values[k] > 2 * level;
         ++k) {
      if (ritz.values[k] > kGap * ritz.values[k + 1]) return rest(ritz) > kExhausted * trace;
    }
    return false;
  };
  Index before = 0;
  const auto is_enough = [&](const Ritz& ritz) {
    if (count) return ritz.n_converged >= count;
    const bool has_stalled = ritz.n_converged <= std::exchange(before, ritz.n_converged) + 2;
    return rest(ritz) <= kExhausted * trace ||
           (ritz.values.size() >= kLeastVectors && has_stalled && !has_gap(ritz));
  };
  const Ritz ritz = leading_ritz(
      context_, std::min(table_.n_rows, table_.n_columns),
      [&](const Block& block) { return is_wide ? across(down(block)) : down(across(block)); },
      is_enough, std::max(kMostVectors, 3 * count), count);

  const Index width = std::min(ritz.vectors.cols(), p), known = std::min(ritz.n_converged, p);
  Matrix other(is_wide ? table_.n_columns : table_.n_rows, width);
  for (Index first = 0; first < width; first += kBlockWidth) {
    const Index some = std::min(kBlockWidth, width - first);
    Block block = Block::Zero(ritz.vectors.rows(), kBlockWidth);
    block.leftCols(some) = ritz.vectors.middleCols(first, some);
    other.middleCols(first, some) = (is_wide ? down(block) : across(block)).leftCols(some);
  }
  other = unit_columns(std::move(other));
  const Matrix same = ritz.vectors.leftCols(width);

  Leading found{{Vector::Zero(p), {}},
                known,
                is_wide ? same : other,
                (is_wide ? other : same)(kept, Eigen::placeholders::all),
                !has_gap(ritz)};
  Vector& values = found.axes.values;
  const Index anchor = std::min({std::max(known, width), p - 1, ritz.values.size() - 1});
  values.head(anchor + 1) = ritz.values.head(anchor + 1).cwiseMax(0);
  if (anchor + 1 < p)
    fill_tail(values.tail(p - anchor), quantiles_.tail(p - anchor),
              trace - values.head(anchor).sum());
  values = values.cwiseMax(1e-16 * values[0] + kTiny);
  found.axes.shares = found.over_columns.cwiseAbs2();
  return found;
}

Axes SparseColumns::decomposed(const Vector& scales) {
  Leading found = leading(scales);
  is_whole &= found.is_whole;
  // Ties converge at once, and none of them stands apart.
  const Index above = (found.axes.values.array() > 1.01 * median(found.axes.values)).count();
  most_counted = std::max(most_counted, std::min(found.n_known, above));
  return std::move(found.axes);
}

void SparseColumns::even_out_rows() {
  const Vector own = standardising(), scales = over_all(own);
  const Leading found = leading(own);
  // Sums over a row of zeros, corrected at each cell that is not.
  const Array centres = mean.array() * scales.array();
  const double n_rows = table_.n_rows - n_repeated;
  Array row_energies = Array::Constant(table_.n_rows, centres.square().sum());
  double fourth = n_rows * centres.square().square().sum();
  each_cell([&](Index i, Index j, double value) {
    const double square = abs2(value * scales[j] - centres[j]);
    row_energies[i] += square - abs2(centres[j]);
    fourth += weights[i] * (abs2(square) - abs2(abs2(centres[j])));
  });
  Indices live;
  for (Index i = 0; i < table_.n_rows; ++i) {
    if (weights[i] > 0) live.push_back(i);
  }
  const Array all = leverages(found.axes.values, found.over_rows.cwiseAbs2(), row_energies);
  const Array sizes = left_out_sizes(all(live), center_ / n_rows);
  if (!are_uneven(context_, sizes, found.axes.values,
                  std::max(n_rows * fourth / dimension - 1, 2.0)))
    return;
  weights(live) = evening_weights(context_, sizes);
  summarise();
}

}  // namespace modelorder::rank
