#include "modelorder/rank/screen.hpp"

#include <algorithm>

#include "modelorder/linalg.hpp"
#include "modelorder/rank/floor.hpp"
#include "modelorder/special.hpp"

namespace modelorder::rank {
namespace {

// With fewer degrees of freedom than this, the columns of a wide table are parallel by chance.
constexpr Index kLeastForRepeats = 8;

// A column's mean over its spread. Its values were rounded at the size of the mean.
template <typename Scalar>
Array offsets(const Observations<Scalar>& data) {
  return ((data.mean / data.unit).array().abs2() * data.n_rows / (data.energies.array() + kTiny) +
          1)
      .sqrt();
}

template <typename Scalar>
bool is_constant(const Observations<Scalar>& data, const Array& offsets, Index column,
                 double precision) {
  return data.energies[column] <= kTiny ||
         offsets[column] * std::max(2 * precision, 64 * kEpsilon) >= 1;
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

// Drops a column for each exact relation, a column of `relations` over the standardised columns.
// Returns whether all are bookkeeping: each leaves some column out, or has weights of one size.
template <typename Scalar>
bool drop_dependent(Observations<Scalar>& data, Mat<Scalar> relations, double tolerance) {
  const Index n = relations.rows(), count = relations.cols();
  const double small = std::cbrt(tolerance);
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
    const Indices used = used_by(i);
    const Array weights = relations.col(i).cwiseAbs().cwiseProduct(scales)(used);
    bookkeeping &=
        length(used) <= n - count || weights.minCoeff() > (1 - small) * weights.maxCoeff();
  }
  keep_unless(data, dropped);
  return bookkeeping;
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
  if (by_columns && rank == n - 1) {
    const Mat<Scalar> gram = data.gram(context, Vector::Ones(n));
    if (std::abs(gram.sum()) < 4 * n * tolerance * std::real(gram.trace())) {
      --data.dimension;  // the rows sum to zero
      return -1;
    }
  }
  if (by_columns) {
    Mat<Scalar> axes;
    data.spectrum(context, data.standardising(), &axes);
    if (drop_dependent<Scalar>(data, axes.rightCols(n - rank), tolerance)) return -1;
  } else {
    data.freedom = rank;  // the rows are dependent
  }
  const Floor floor = fit_floor(context, data, NoiseChoice::kEither);
  return 4 * (p - rank) > rank || 2 * floor.count >= rank || decide(floor, false).flat < 0.5 ? rank
                                                                                             : -1;
}

}  // namespace

template <typename Scalar>
double rounding_level(const Observations<Scalar>& data, double precision) {
  const Array sizes = offsets(data);
  double offset = 1;
  for (Index j = 0; j < sizes.size(); ++j) {
    if (!is_constant(data, sizes, j, precision)) offset = std::max(offset, sizes[j]);
  }
  const double n = length(data.kept);
  if (!data.has_rows()) return std::max(8 * n * precision, std::sqrt(data.n_rows) * kEpsilon);
  // Sums err like the root of their length; the rest is the error of the eigenvalues themselves.
  const double of_sums =
      (8 * std::min<double>(n, data.n_rows) + std::sqrt(std::max<double>(n, data.n_rows))) *
      kEpsilon;
  return std::max(of_sums, std::min(abs2(precision * offset), 1e-4));
}

template <typename Scalar>
Screening screen(Context& context, Observations<Scalar>& data, double precision) {
  const Index n = length(data.kept);
  const double tolerance = rounding_level(data, precision);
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

template double rounding_level(const Observations<double>&, double);
template double rounding_level(const Observations<Complex>&, double);
template Screening screen(Context&, Observations<double>&, double);
template Screening screen(Context&, Observations<Complex>&, double);

}  // namespace modelorder::rank
