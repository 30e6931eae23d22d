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
// Fewer eigenvalues than this cannot show both components and a floor of noise.
constexpr Index kLeastForFloor = 12;
// In medians: the noise of a column and of a total that holds it shares an eigenvalue below this.
constexpr double kNoiseReach = 3;
// Once the noise is roughly equal, an eigenvalue above this is signal, with one median of noise.
constexpr double kClearSignal = 6;
constexpr int kNoiseRounds = 3;
// A column that was computed from others brings half of the noise to their relation. One to which
// none brings this much, such as an average reference, takes a direction away from them all.
constexpr double kDerivedShare = 0.22;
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

// For each relation among the standardised columns, the column that brings most noise to
// it. That is the total, or the channel that was interpolated, whatever the signs and the order.
// `last_share` is the noise that the last one brings.
template <typename Scalar>
Indices derived_columns(Context& context, const Observations<Scalar>& data,
                        const Mat<Scalar>& relations, double& last_share) {
  const Index n = relations.rows(), rank = n - relations.cols();
  Array deviations = Array::Ones(n);
  for (int round = 0; round < kNoiseRounds; ++round) {
    Mat<Scalar> axes;
    const Vector values =
        data.spectrum(context, data.standardising().array() / deviations, &axes).head(rank);
    const Array sizes = values / median(values);
    const auto is_last = Eigen::ArrayX<bool>::Constant(rank, round + 1 == kNoiseRounds);
    const Vector noise = (is_last && sizes > kClearSignal).select(1, sizes.min(kNoiseReach));
    deviations *= (product<double>(axes.leftCols(rank).cwiseAbs2(), noise).array() + kTiny).sqrt();
    deviations /= deviations.maxCoeff();
  }
  Mat<Scalar> rest = orthonormalised<Scalar>(deviations.matrix().asDiagonal() * relations);
  Indices derived(relations.cols());
  for (Index& column : derived) {
    context.checkpoint();
    last_share = rest.rowwise().squaredNorm().maxCoeff(&column);
    const Mat<Scalar> direction = rest.row(column).normalized();
    rest -= product<Scalar>(outer_product<Scalar>(rest, direction), direction);
  }
  return derived;
}

// Drops a column for each relation, a column of `relations` over the standardised columns in which
// entries below `small` of the largest are errors. Returns whether all are bookkeeping: a relation
// among at most `few` columns, or a score with equal weights; or, `by_sign`, with many of one sign.
template <typename Scalar>
bool drop_dependent(Context& context, Observations<Scalar>& data, Mat<Scalar> relations,
                    double small, Index few, bool by_sign) {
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
  double last_share = 1;
  const Indices derived = derived_columns(context, data, relations, last_share);
  for (Index i = 0, best; i < count; ++i) {
    relations.row(derived[i]).tail(count - i).cwiseAbs2().maxCoeff(&best);
    relations.col(i).swap(relations.col(i + best));
    const Vec<Scalar> pivot = relations.col(i) / relations(derived[i], i);
    relations -= product<Scalar>(pivot, Mat<Scalar>(relations.row(derived[i])));
    relations.col(i) = pivot;
    dropped[derived[i]] = true;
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
                   (by_sign && one_sign && length(parts) >= kManyOfOneSign);
  }
  const bool is_shared = last_share < kDerivedShare && 4 * count < n;
  dropped[derived.back()] = !is_shared;
  keep_unless(data, dropped);
  data.dimension -= is_shared;
  data.had_relations = true;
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
Index reduce(Context& context, Observations<Scalar>& data, double tolerance, Singular singular,
             Screening& found) {
  const Index full = found.algebraic_rank = data.n_eigenvalues();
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
  found.algebraic_rank = rank;
  const bool are_most = full - rank > rank, is_open = singular == Singular::kLeftOpen;
  if (rank == 1 || (are_most && (!is_open || rank < kLeastForFloor))) return rank;
  if (rank == p) return -1;
  const bool by_columns = n <= data.freedom && !data.is_wide();
  if (by_columns && rank == n - 1 && sums_to_zero(context, data, tolerance)) return -1;
  if (by_columns) {
    Mat<Scalar> axes;
    data.spectrum(context, data.standardising(), &axes);
    if (drop_dependent<Scalar>(context, data, axes.rightCols(n - rank), std::cbrt(tolerance), rank,
                               !is_open) &&
        !are_most)
      return -1;
  } else {
    data.freedom = rank;  // the rows are dependent
  }
  found.n_unexplained = p - rank;
  if (is_open) return -1;
  // Few relations, beside few components, are accidents in a table with noise.
  DenseColumns<Scalar> columns(context, data);
  const bool are_few =
      4 * (p - rank) <= rank && 2 * fit_floor(context, columns, ColumnNoise::kEither).count < rank;
  return are_few ? -1 : rank;
}

// Sets aside a few relations that hold only to the digits that were stored. Otherwise their
// rounding error would pass for the noise floor. Returns how many are no bookkeeping.
template <typename Scalar>
Index reduce_rounded(Context& context, Observations<Scalar>& data) {
  const Index n = length(data.kept), most = (n + 1) / 5;
  // At an array, a few small eigenvalues are the floor under nearly as many sources as sensors.
  if (kIsComplex<Scalar> || !context.takes(kRoundedRelations)) return 0;
  if (most == 0 || data.is_wide() || data.dimension < n || 2 * data.freedom < 3 * n) return 0;
  const Vector spectrum = data.spectrum(context, data.standardising());
  const double far_below = context.value(kFarBelow);
  Index count = most;
  while (count && spectrum[n - count - 1] < far_below * spectrum[n - count]) --count;
  if (count == 0) return 0;
  const double next = spectrum[n - count - 1];
  if (count == 1 && sums_to_zero(context, data, next / (far_below * n))) return 0;
  Mat<Scalar> axes;
  data.spectrum(context, data.standardising(), &axes);
  const double error = 6 * std::sqrt(spectrum[n - count] / (next * data.freedom));
  return drop_dependent<Scalar>(context, data, axes.rightCols(count), std::clamp(error, 0.02, 0.2),
                                n / 2, false)
             ? 0
             : count;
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
Screening screen(Context& context, Observations<Scalar>& data, const Precision& precision,
                 Singular singular) {
  const Index n = length(data.kept);
  const double tolerance = rounding_level(context, data, precision);
  const Array sizes = offsets(data);
  std::vector<bool> constant(n);
  for (Index j = 0; j < n; ++j) constant[j] = is_constant(data, sizes, j, precision);
  keep_unless(data, constant);

  Screening screening;
  const Indices& varying = screening.varying = data.kept;
  screening.algebraic_rank = length(varying);
  screening.exact_rank =
      length(varying) < 2 ? 0 : reduce(context, data, tolerance, singular, screening);
  if (screening.exact_rank < 0 && singular == Singular::kLeftOpen)
    screening.n_unexplained += reduce_rounded(context, data);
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

MODELORDER_REAL_AND_COMPLEX(rounding_level);
MODELORDER_REAL_AND_COMPLEX(screen);

}  // namespace modelorder::rank
