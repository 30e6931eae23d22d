#include "modelorder/rank/screen.hpp"

#include <algorithm>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/rank/floor.hpp"

namespace modelorder::rank {
namespace {

// With fewer degrees of freedom than this, the columns of a wide table are parallel by chance.
constexpr Index kLeastForRepeats = 8;
// Fewer weights than this share a sign by chance.
constexpr Index kManyOfOneSign = 7;
// A relation that holds but for rounding leaves an eigenvalue this far below the next.
constexpr Fitted kFarBelow{"rank.far_below", 30};
constexpr Step kRoundedRelations{"rank.rounded_relations"};

// A column's mean over its spread. Its values were rounded at the size of the mean.
template <typename Scalar>
Array offsets(const Observations<Scalar>& data) {
  return ((data.mean / data.unit).array().abs2() * data.n_rows / (data.energies.array() + kTiny) +
          1)
      .sqrt();
}

template <typename Scalar>
bool is_constant(const Observations<Scalar>& data, const Array& offsets, Index column,
                 const Precision& precision) {
  return data.energies[column] <= kTiny ||
         offsets[column] * std::max(2 * precision[column], 64 * kEpsilon) >= 1;
}

template <typename Scalar>
void keep_unless(Observations<Scalar>& data, const std::vector<bool>& dropped) {
  Index count = 0;
  for (Index j = 0; j < length(dropped); ++j) {
    if (!dropped[j]) data.kept[count++] = data.kept[j];
  }
  data.kept.resize(count);
  data.dimension = count;
}

// Which kept columns are multiples of an earlier one.
template <typename Scalar>
std::vector<bool> repeats(Context& context, const Observations<Scalar>& data, double tolerance) {
  const Index n = length(data.kept);
  std::vector<bool> repeated(n);
  const Vector scales = data.standardising();
  if (!data.is_wide()) {
    const Matrix alike = data.gram(context, scales).cwiseAbs();
    for (Index j = 1; j < n; ++j) repeated[j] = alike.col(j).head(j).maxCoeff() > 1 - 4 * tolerance;
    return repeated;
  }
  if (data.freedom < kLeastForRepeats) return repeated;
  // Parallel columns have the same size along any direction. Sorting on a few avoids all pairs.
  constexpr Index kDirections = 4;
  const Mat<Scalar> directions = Mat<Scalar>::NullaryExpr(
      data.n_rows, kDirections, [](Index i, Index j) { return std::cos(abs2(i + 1.0) * (j + 1)); });
  Matrix keys(kDirections, n);
  data.each_column_block(context, [&](Index first, Mat<Scalar>& block) {
    keys.middleCols(first, block.rows()) =
        product<Scalar>(block, directions).cwiseAbs().transpose() *
        scales.segment(first, block.rows()).asDiagonal();
  });
  std::vector<std::pair<double, Index>> order(n);
  for (Index j = 0; j < n; ++j) order[j] = {keys(0, j), j};
  std::sort(order.begin(), order.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  for (Index i = 1, original = order[0].second; i < n; ++i) {
    const Index j = order[i].second;
    const bool same = (keys.col(j) - keys.col(original)).squaredNorm() < 8 * tolerance;
    if (same) repeated[std::max(original, j)] = true;
    original = same ? std::min(original, j) : j;
  }
  return repeated;
}

// Drops a column for each relation, a column of `relations` over the standardised columns in which
// entries below `small` of the largest are errors. Returns whether all are bookkeeping: a relation
// among at most `few` columns, or a score with equal weights or with many of one sign.
template <typename Scalar>
bool drop_dependent(Observations<Scalar>& data, Mat<Scalar> relations, double small, Index few) {
  const Index n = relations.rows(), count = relations.cols();
  const auto used_by = [&](Index i) {
    Indices used;
    const Array sizes = relations.col(i).cwiseAbs();
    for (Index j = 0; j < n; ++j) {
      if (sizes[j] > small * sizes.maxCoeff()) used.push_back(j);
    }
    return used;
  };
  std::vector<bool> dropped(n);
  for (Index i = 0; i < count; ++i) {
    // A total has the odd sign. Failing that, take the last column.
    const Indices used = used_by(i);
    Indices opposed;
    std::copy_if(used.begin(), used.end(), std::back_inserter(opposed), [&](Index j) {
      return std::real(relations(j, i) / relations(used.back(), i)) < 0;
    });
    const Index total = length(opposed) == 1 && length(used) > 2 ? opposed[0] : used.back();
    const Vec<Scalar> pivot = relations.col(i) / relations(total, i);
    relations -= pivot.lazyProduct(relations.row(total)).eval();
    relations.col(i) = pivot;
    dropped[total] = true;
  }
  bool bookkeeping = true;
  const Vector scales = data.standardising();
  for (Index i = 0; i < count; ++i) {
    Indices parts = used_by(i);
    parts.erase(std::remove_if(parts.begin(), parts.end(), [&](Index j) { return dropped[j]; }),
                parts.end());
    if (length(parts) < few) continue;
    const Vec<Scalar> standard = relations.col(i)(parts),
                      raw = standard.cwiseProduct(scales(parts));
    const auto alike = [&](const Array& sizes) {
      return sizes.minCoeff() > (1 - small) * sizes.maxCoeff();
    };
    const bool one_sign = (standard.real().array() < -(1 - small) * standard.array().abs()).all();
    bookkeeping &= alike(raw.cwiseAbs()) || alike(standard.cwiseAbs()) ||
                   (one_sign && length(parts) >= kManyOfOneSign);
  }
  keep_unless(data, dropped);
  return bookkeeping;
}

// If the rows sum to zero, takes that direction away.
template <typename Scalar>
bool sums_to_zero(Context& context, Observations<Scalar>& data, double tolerance) {
  const Mat<Scalar> gram = data.gram(context, Vector::Ones(data.dimension));
  const bool closed =
      std::abs(gram.sum()) < 4 * data.dimension * tolerance * std::real(gram.trace());
  data.dimension -= closed;
  return closed;
}

// The rank of noise-free data; or -1, having set the redundancy aside.
template <typename Scalar>
Index reduce(Context& context, Observations<Scalar>& data, double tolerance) {
  const Index full = data.n_eigenvalues();
  if (!data.is_wide() && data.freedom >= data.dimension) {
    // Raising every eigenvalue's bar to the tolerance, if a factor still exists, none is below it.
    Mat<Scalar> lowered = data.gram(context, data.standardising());
    lowered.diagonal().array() -= 4 * tolerance * full;
    if (cholesky(lowered)) return -1;
  }
  keep_unless(data, repeats(context, data, tolerance));
  const Vector spectrum = data.spectrum(context, data.standardising());
  const Index n = data.dimension, p = spectrum.size(),
              rank = (spectrum.array() > tolerance * spectrum[0]).count();
  if (rank == 1 || full - rank > rank) return rank;
  if (rank == p) return -1;
  const bool by_columns = n <= data.freedom && !data.is_wide();
  if (by_columns && rank == n - 1 && sums_to_zero(context, data, tolerance)) return -1;
  if (by_columns) {
    Mat<Scalar> axes;
    data.spectrum(context, data.standardising(), &axes);
    if (drop_dependent<Scalar>(data, axes.rightCols(n - rank), std::cbrt(tolerance), rank))
      return -1;
  } else {
    data.freedom = rank;  // the rows are dependent
  }
  // Few dependencies, beside few components on a flat floor, are accidents in a table with noise.
  const Floor floor = fit_floor(context, data, ColumnNoise::kEither);
  const bool are_few = 4 * (p - rank) <= rank && 2 * floor.count < rank;
  return are_few && decide(context, floor, false).flat >= 0.5 ? -1 : rank;
}

}  // namespace

template <typename Scalar>
double rounding_level(Context& context, const Observations<Scalar>& data,
                      const Precision& precision) {
  const double n = length(data.kept);
  if (!data.has_rows()) {
    const double of_sums = std::max(8 * n, std::sqrt(data.n_rows)) * kEpsilon;
    if (precision.coarsest() <= kEpsilon) return of_sums;
    // Independent errors in the entries move the eigenvalues by 2 sqrt(n) of their rms size. The
    // largest eigenvalue is at least n times the mean square entry.
    const double norm = data.gram(context, data.standardising()).norm();
    return std::max(of_sums, precision.coarsest() * (8 + 2 * std::sqrt(n)) / std::max(norm, 1.0));
  }
  const Array sizes = offsets(data);
  double error = 0;
  for (Index j = 0; j < sizes.size(); ++j) {
    if (!is_constant(data, sizes, j, precision)) error = std::max(error, precision[j] * sizes[j]);
  }
  // Sums err like the root of their length; the rest is the error of the eigenvalues themselves.
  const double of_sums =
      (8 * std::min<double>(n, data.n_rows) + std::sqrt(std::max<double>(n, data.n_rows))) *
      kEpsilon;
  return std::max(of_sums, std::min(abs2(error), 1e-4));
}

template <typename Scalar>
Screening screen(Context& context, Observations<Scalar>& data, const Precision& precision) {
  const Index n = length(data.kept);
  const double tolerance = rounding_level(context, data, precision);
  const Array sizes = offsets(data);
  std::vector<bool> constant(n);
  for (Index j = 0; j < n; ++j) constant[j] = is_constant(data, sizes, j, precision);
  keep_unless(data, constant);

  Screening screening;
  const Indices varying = data.kept;
  screening.exact_rank = length(varying) < 2 ? 0 : reduce(context, data, tolerance);
  if (screening.exact_rank >= 0) {
    // Without noise every column depends on the others, and none is to blame.
    data.kept = varying;
    data.dimension = length(varying);
    data.freedom = data.n_rows - data.center;
  }
  for (Index j = 0, next = 0; j < n; ++j) {
    const bool kept = next < length(data.kept) && data.kept[next] == j;
    if (!kept) screening.set_aside.push_back(j);
    next += kept;
  }
  return screening;
}

template <typename Scalar>
Indices screen_rounded(Context& context, Observations<Scalar>& data) {
  const Index n = length(data.kept), most = (n + 1) / 5;
  if (!context.takes(kRoundedRelations)) return {};
  if (most == 0 || data.is_wide() || data.dimension < n || 2 * data.freedom < 3 * n) return {};
  // The last column of such a relation adds next to nothing to those before it.
  const Mat<Scalar> gram = data.gram(context, data.standardising());
  Array added = ridged_cholesky<Scalar>(gram).diagonal().array().abs2();
  std::sort(added.begin(), added.end());
  if (5 * added[0] > added[most]) return {};

  Mat<Scalar> axes;
  const Vector spectrum = data.spectrum(context, data.standardising(), &axes);
  const double far_below = context.value(kFarBelow);
  Index count = most;
  while (count && spectrum[n - count - 1] < far_below * spectrum[n - count]) --count;
  if (count == 0) return {};
  const double next = spectrum[n - count - 1];
  if (count == 1 && sums_to_zero(context, data, next / (far_below * n))) return {};
  const Indices before = data.kept;
  const double error = 6 * std::sqrt(spectrum[n - count] / (next * data.freedom));
  if (!drop_dependent<Scalar>(data, axes.rightCols(count), std::clamp(error, 0.02, 0.2), n / 2)) {
    data.kept = before;
    data.dimension = n;
  }
  Indices dropped;
  std::set_difference(before.begin(), before.end(), data.kept.begin(), data.kept.end(),
                      std::back_inserter(dropped));
  return dropped;
}

MODELORDER_REAL_AND_COMPLEX(screen_rounded);
MODELORDER_REAL_AND_COMPLEX(rounding_level);
MODELORDER_REAL_AND_COMPLEX(screen);

}  // namespace modelorder::rank
