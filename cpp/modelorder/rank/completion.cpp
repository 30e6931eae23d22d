#include "modelorder/rank/completion.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/random.hpp"
#include "modelorder/rank/factors.hpp"
#include "modelorder/rank/floor.hpp"

namespace modelorder::rank {
namespace {

// Budgets: of orders tried, of rounds at each, and of factors for the missing cells.
constexpr int kMostStages = 40, kMostRounds = 200;
constexpr Index kMostImputed = 48;
// Parameters of the factors, as a share of the cells that were seen.
constexpr double kMostSpent = 0.95;
// A factor that is left out shows in the holes as noise, which passes for weaker factors. Those
// within this ratio of it are no such echo, and join it.
constexpr double kTier = 4;
// The share of cells seen, below which a table is mostly holes.
constexpr double kSparse = 0.6;
// A fit has settled when the holes move by this share of the noise, and the table when its
// eigenvalues do on average.
constexpr double kSettled = 0.02;
// Below this share of the largest, an eigenvalue is rounding error.
constexpr double kNoiseless = 1e-19, kResolved = 1e-14;

// Fills the holes of a table with a column for each observation, and no constant row.
template <typename Scalar>
class Imputer {
 public:
  // `cells` has mean zero if `center`, and zeros in the holes.
  Imputer(Context& context, Mat<Scalar>& cells, std::vector<Indices> holes, bool center)
      : context_(context), cells_(cells), holes_(std::move(holes)), center_(center) {
    counts_.setConstant(cells.rows(), cells.cols());
    for (const Indices& each : holes_) counts_(each) -= 1;
    const Vector deviations = (cells.rowwise().squaredNorm().array() / counts_ + kTiny).sqrt();
    seed(deviations.cwiseInverse().asDiagonal() * cells);
    add_noise(deviations);
  }

  // A factor that is drawn into the holes confirms itself. So the order grows from below, each step
  // only once the table has settled without it and still shows more.
  void run() {
    const double sides = cells_.rows() + cells_.cols() - center_;
    Index most = kMostImputed;
    while (most > sides / 2 || most * (sides - most) > kMostSpent * n_free_cells()) --most;
    Array previous;
    for (Index stage = 0, order = 0; stage < kMostStages; ++stage) {
      const Mat<Scalar>& shown_by = is_sparse() ? quiet_ : cells_;
      const Table<Scalar> table(shown_by.data(), cells_.cols(), cells_.rows(), {1, cells_.rows()});
      const Observations<Scalar> data(context_, table, center_);
      DenseColumns<Scalar> columns(context_, data);
      const Floor floor =
          fit_floor(context_, columns, is_sparse() ? ColumnNoise::kUnequal : ColumnNoise::kEither);
      const Array values = floor.spectrum / floor.spectrum[0], logs = values.max(kResolved).log();
      const Index shown = (values > std::max(values[order] / kTier, kResolved)).count();
      const Index next = std::max(order, std::min({shown, floor.count, most}));
      if (next == order && (order == 0 || (logs - previous).abs().mean() < kSettled)) break;
      previous = logs;
      order = next;
      Mat<Scalar> axes;
      columns.leading(floor.scales, [&](const Vector&) { return order; }, axes);
      const double rest = values.tail(values.size() - order).sum() / (cells_.rows() - order);
      // A column that is seldom seen shows less of its noise in the quiet table.
      const Array shares =
          is_sparse() ? Array(counts_ / cells_.cols()) : Array::Ones(cells_.rows());
      settle(floor.scales.array() * shares.sqrt(), axes.conjugate(),
             1 + (values[order] / rest - 1) * shares.mean());
    }
  }

 private:
  // An observation's key is its place by size. A variable's key, and its sign, are those of a sum
  // weighted by the keys.
  void seed(const Mat<Scalar>& standard) {
    // Ratings tie in size. Their products with the other rows part them.
    const Array energies = standard.cwiseAbs2().colwise().sum();
    const Vec<Scalar> leaning = product<Scalar>(standard, Vec<Scalar>(energies.cast<Scalar>()));
    const Array sizes =
        energies + (inner_product<Scalar>(standard, leaning).real() / energies.sum()).array();
    Indices by_size(sizes.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::stable_sort(by_size.begin(), by_size.end(),
                     [&](Index a, Index b) { return sizes[a] < sizes[b]; });
    Vec<Scalar> weights(sizes.size());
    row_keys_.resize(sizes.size());
    QuickEngine engine{0};
    for (const Index i : by_size) row_keys_[i] = engine(), weights[i] = gaussian<double>(engine);
    sums_ = product<Scalar>(standard, weights) / std::sqrt(sizes.size());
    for (const Scalar sum : sums_)
      column_keys_.push_back(QuickEngine{std::uint64_t(0x1p20 * std::abs(sum))}());
  }

  double n_free_cells() const { return counts_.sum() - center_ * cells_.rows(); }

  // Then the noise in the holes would hide weak factors, so they are sought without it.
  bool is_sparse() const { return counts_.mean() < kSparse * cells_.cols(); }

  static Scalar sign_of(Scalar value) { return value == 0.0 ? Scalar(1) : value / std::abs(value); }

  // Alternates a step of subspace iteration with filling the holes, and then adds their noise,
  // which the factors must not learn. `edge` is the first eigenvalue left out, in units of the
  // noise. A factor counts only for its height over that, so none confirms itself and no gap opens
  // there.
  void settle(const Vector& scales, Mat<Scalar> axes, double edge) {
    const Index n = axes.rows(), k = axes.cols();
    const double freedom = cells_.cols() - center_;
    const Array unseen = 1 - counts_ / cells_.cols();
    // A projection takes less out of the seen cells of a row, and EM is slower, the fewer they are.
    const double seen = 1 - unseen.mean(), spent = k * seen * (2 - seen);
    Array squares;
    double noise = 0, moved = kInfinity;
    for (int round = 0; round < kMostRounds && moved > kSettled * seen * seen; ++round) {
      const Vec<Scalar> mean = cells_.rowwise().mean() * double(center_);
      const Mat<Scalar> scaled = scales.asDiagonal() * (cells_.colwise() - mean);
      axes = orthonormalised<Scalar>(
          outer_product<Scalar>(scaled, inner_product<Scalar>(axes, scaled)));
      const Mat<Scalar> scores = inner_product<Scalar>(axes, scaled);
      Mat<Scalar> residual = scaled - product<Scalar>(axes, scores), turn;
      for (Index i = 0; i < cells_.cols(); ++i) residual.col(i)(holes_[i]).setZero();
      squares = residual.rowwise().squaredNorm();
      noise = squares.sum() / (n_free_cells() - k * (n - k) - spent * freedom);
      const Vector values = hermitian_eigen(context_, outer_product<Scalar>(scores, scores), &turn);
      if (!(noise * freedom > kNoiseless * values[0])) return;
      axes = product<Scalar>(axes, turn);
      for (Index f = 0; f < k; ++f) axes.col(f) *= sign_of(axes.col(f).dot(sums_));
      const Array lacking = inner_product<double>(axes.cwiseAbs2(), unseen.matrix());
      const Vector powers =
          ((values.array() / (noise * freedom) + lacking) / edge - 1).max(kLeastPower);
      moved = fill(axes * powers.cwiseSqrt().asDiagonal(), mean, scales / std::sqrt(noise));
    }
    // The scales date from before this fit, so what it leaves of each variable bounds its noise.
    const Array left = squares / (counts_ * (1 - k / freedom) *
                                  (1 - spent / k * axes.rowwise().squaredNorm().array()).max(0.05));
    add_noise((2 * left).min(noise).max(left / 2).sqrt() / scales.array());
  }

  void add_noise(const Array& deviations) {
    if (is_sparse()) {
      quiet_ = cells_;
      for (Index i = 0; i < cells_.cols(); ++i)
        quiet_.col(i) /= std::sqrt(std::max<Index>(cells_.rows() - length(holes_[i]), 1));
    }
    for (Index i = 0; i < cells_.cols(); ++i) {
      for (const Index j : holes_[i]) {
        QuickEngine engine{column_keys_[j] ^ row_keys_[i]};
        cells_(j, i) += deviations[j] * sign_of(sums_[j]) * gaussian<Scalar>(engine);
      }
    }
  }

  // In these scales, a column is loadings y + e with y and e standard. Draws y, and returns the rms
  // move of the holes.
  double fill(const Mat<Scalar>& loadings, const Vec<Scalar>& mean, const Vector& scales) {
    const FactorPosterior<Scalar> posterior(loadings.adjoint());
    double moved = 0, count = 0;
    Vec<Scalar> seen, draws(loadings.cols());
    for (Index i = 0; i < cells_.cols(); ++i) {
      if (i % kRunLength == 0) context_.checkpoint();
      if (holes_[i].empty()) continue;
      seen = (cells_.col(i) - mean).cwiseProduct(scales);
      seen(holes_[i]).setZero();
      QuickEngine engine{row_keys_[i]};
      for (Scalar& value : draws) value = gaussian<Scalar>(engine);
      const Vec<Scalar> factors = posterior.adjoint_mean(posterior.root(holes_[i]), seen, draws);
      for (const Index j : holes_[i]) {
        const Scalar value =
            mean[j] + loadings.row(j).transpose().cwiseProduct(factors).sum() / scales[j];
        moved += abs2((value - std::exchange(cells_(j, i), value)) * scales[j]);
        ++count;
      }
    }
    return count ? std::sqrt(moved / count) : 0;
  }

  Context& context_;
  Mat<Scalar>& cells_;
  Mat<Scalar> quiet_;  // the cells with no noise in the holes, and each observation's made equal
  std::vector<Indices> holes_;
  bool center_;
  Array counts_;  // of each variable's cells
  std::vector<std::uint64_t> row_keys_, column_keys_;
  Vec<Scalar> sums_;
};

}  // namespace

template <typename Scalar>
FactorPosterior<Scalar>::FactorPosterior(Mat<Scalar> loadings)
    : loadings_(std::move(loadings)), precision_(outer_product<Scalar>(loadings_, loadings_)) {}

template <typename Scalar>
Mat<Scalar> FactorPosterior<Scalar>::root(const Indices& holes) const {
  // Taking out most of the columns would leave only the rounding error of their sum.
  const bool are_most = 2 * length(holes) > loadings_.cols();
  Mat<Scalar> part(loadings_.rows(), are_most ? loadings_.cols() - length(holes) : length(holes));
  for (Index j = 0, filled = 0; filled < part.cols(); ++j) {
    if (std::binary_search(holes.begin(), holes.end(), j) != are_most)
      part.col(filled++) = loadings_.col(j);
  }
  Mat<Scalar> precision = outer_product<Scalar>(part, part);
  if (!are_most) precision = precision_ - precision;
  precision.diagonal().array() += 1;
  return ridged_cholesky<Scalar>(precision, 1e-16);
}

template <typename Scalar>
Mat<Scalar> FactorPosterior<Scalar>::adjoint_mean(MatRef<Scalar> root, MatRef<Scalar> seen,
                                                  const Vec<Scalar>& draws) const {
  Mat<Scalar> whitened = solve_lower<Scalar>(root, product<Scalar>(loadings_, seen));
  if (draws.size()) whitened.col(0) += draws;
  return solve_adjoint<Scalar>(root, std::move(whitened));
}

template <typename Scalar>
Scores<Scalar> factor_scores(Context& context, const Table<Scalar>& loadings,
                             const Table<Scalar>& rows) {
  const FactorPosterior<Scalar> posterior(loadings);
  const Mat<Scalar> of_whole = posterior.root({});
  Scores<Scalar> scores{Mat<Scalar>(rows.rows(), loadings.rows()),
                        Vector::Constant(rows.rows(), log_determinant(of_whole))};
  for (Index first = 0; first < rows.rows(); first += kRunLength) {
    context.checkpoint();
    Mat<Scalar> seen = rows.middleRows(first, std::min(kRunLength, rows.rows() - first)).adjoint();
    Mat<Scalar> means = posterior.adjoint_mean(of_whole, seen);
    for (Index i = 0; i < seen.cols(); ++i) {
      Indices holes;
      for (Index j = 0; j < seen.rows(); ++j) {
        if (is_missing(seen(j, i))) seen(holes.emplace_back(j), i) = 0;
      }
      if (holes.empty()) continue;
      const Mat<Scalar> root = posterior.root(holes);
      means.col(i) = posterior.adjoint_mean(root, seen.col(i));
      scores.log_determinants[first + i] = log_determinant(root);
    }
    scores.means.middleRows(first, seen.cols()) = means.adjoint();
  }
  return scores;
}

template <typename Scalar>
Indices rows_with_cells(const Table<Scalar>& table) {
  Indices rows;
  for (Index i = 0; i < table.rows(); ++i) {
    if (!table.row(i).array().isNaN().all()) rows.push_back(i);
  }
  return rows;
}

template <typename Scalar>
Mat<Scalar> completed(Context& context, const Table<Scalar>& table, bool center) {
  Mat<Scalar> x = table(rows_with_cells(table), Eigen::placeholders::all);
  std::vector<Indices> holes(x.rows());
  Indices varying;
  Vec<Scalar> means = Vec<Scalar>::Zero(x.cols());
  for (Index j = 0; j < x.cols(); ++j) {
    Indices seen, unseen;
    for (Index i = 0; i < x.rows(); ++i) (is_missing(x(i, j)) ? unseen : seen).push_back(i);
    const Vec<Scalar> own = x.col(j)(seen);
    const bool varies = own.size() && (own.array() != own[0]).any();
    // A constant column stays one.
    const Scalar level = varies       ? (own * (double(center) / own.size())).sum()
                         : own.size() ? own[0]
                                      : 0;
    x.col(j)(unseen).setConstant(means[j] = level);
    if (!varies) continue;
    for (const Index i : unseen) holes[i].push_back(length(varying));
    varying.push_back(j);
  }
  if (length(varying) < 2) return x;

  Mat<Scalar> cells = x(Eigen::placeholders::all, varying).transpose();
  cells.colwise() -= means(varying).eval();
  const double unit = unit_for(largest_part(cells));
  cells *= 1 / unit;
  Imputer<Scalar>(context, cells, holes, center).run();
  for (Index i = 0; i < x.rows(); ++i) {
    for (const Index j : holes[i]) x(i, varying[j]) += unit * cells(j, i);
  }
  return x;
}

MODELORDER_REAL_AND_COMPLEX(rows_with_cells);
MODELORDER_REAL_AND_COMPLEX(factor_scores);
MODELORDER_REAL_AND_COMPLEX(completed);

}  // namespace modelorder::rank
