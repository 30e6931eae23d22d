#include "modelorder/rank/completion.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/random.hpp"
#include "modelorder/rank/factors.hpp"
#include "modelorder/rank/floor.hpp"

namespace modelorder::rank {
namespace {

// Budgets: rounds in all and at an order that does not settle, and factors for the missing cells.
constexpr int kMostRounds = 500, kPatience = 30;
constexpr Index kMostImputed = 40;
// The completed table has settled when its eigenvalues move by this share on average.
constexpr double kSettled = 0.002;
// Below this share of the largest, an eigenvalue is what is left of the imputation's error.
constexpr double kNoiseless = 1e-11;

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
Mat<Scalar> completed(Context& context, const Table<Scalar>& table, bool center) {
  const Index n = table.cols();
  Indices rows;
  for (Index i = 0; i < table.rows(); ++i) {
    if (!table.row(i).array().isNaN().all()) rows.push_back(i);
  }
  Mat<Scalar> x = table(rows, Eigen::placeholders::all);
  std::vector<Indices> holes(x.rows());
  std::mt19937_64 engine;
  Indices varying;
  for (Index j = 0; j < n; ++j) {
    // Start from other entries of the column, which keeps a constant one constant.
    Indices seen;
    for (Index i = 0; i < x.rows(); ++i) {
      if (!is_missing(x(i, j))) seen.push_back(i);
    }
    const bool varies =
        std::any_of(seen.begin(), seen.end(), [&](Index i) { return x(i, j) != x(seen[0], j); });
    for (Index i = 0; i < x.rows(); ++i) {
      if (!is_missing(x(i, j))) continue;
      x(i, j) = seen.empty() ? Scalar(0) : x(seen[engine() % seen.size()], j);
      if (varies) holes[i].push_back(length(varying));
    }
    if (varies) varying.push_back(j);
  }
  if (length(varying) < 2) return x;

  // A factor that is drawn into the holes confirms itself. So the order grows from below, each
  // step only once the table has settled without it and still shows more.
  Array previous;
  Index k = 0, last_step = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    Observations<Scalar> data(context, as_table(x), center);
    data.kept = varying;
    data.dimension = length(varying);
    const Floor floor = fit_floor(context, data, ColumnNoise::kEither);
    const Array logs = (floor.spectrum / floor.spectrum[0]).array().log().max(std::log(1e-15));
    const double moved = round ? (logs - previous).abs().mean() : 0;
    const bool has_noise = logs[k] > std::log(kNoiseless),
               wants_more = has_noise && std::min(floor.count, kMostImputed) > k;
    if (round && !wants_more && moved < kSettled) break;
    // A count that is far ahead is plain, and need not wait. Far too few factors may never settle.
    const bool is_due =
        moved < 10 * kSettled ? floor.count > k + 1 : round >= last_step + kPatience;
    if (wants_more && (moved < kSettled || is_due))
      std::tie(k, last_step) = std::pair(k + 1, round);
    previous = logs;

    // In units of the noise, x = y loadings + e with y and e standard.
    Mat<Scalar> axes;
    const Vector spectrum = data.spectrum(context, floor.scales, &axes);
    const double noise = spectrum.tail(spectrum.size() - k).sum() /
                         ((data.dimension - k) * double(data.freedom - k));
    const Vector scales = floor.scales / std::sqrt(noise);
    Mat<Scalar> loadings = axes.leftCols(k).adjoint();
    if (data.is_wide()) {
      loadings.resize(k, data.dimension);
      data.each_column_block(context, [&](Index first, Mat<Scalar>& block) {
        loadings.middleCols(first, block.rows()) =
            product<Scalar>(block, axes.leftCols(k)).adjoint();
      });
      loadings = unit_columns<Scalar>(scales.asDiagonal() * loadings.transpose()).transpose();
    }
    const Vector powers = (spectrum.head(k).array() / (noise * data.freedom) - 1).max(kLeastPower);
    loadings = powers.cwiseSqrt().asDiagonal() * loadings;
    // While factors are lacking, the noise holds them, even in columns that do not. Draws much
    // wider than what the factors leave of their column would feed on themselves.
    const Array left = data.kept_energies().array() * scales.array().square() / data.freedom -
                       loadings.cwiseAbs2().colwise().sum().transpose().array();
    const Array widths = (2 * left).max(0).min(1).sqrt();
    const FactorPosterior<Scalar> posterior(loadings);
    for (Index i = 0; i < x.rows(); ++i) {
      if (holes[i].empty()) continue;
      context.checkpoint();
      Vec<Scalar> seen = data.rows({i}, false).adjoint().cwiseProduct(scales);
      seen(holes[i]).setZero();
      // A cell's own numbers come first, so that they stay the same as the order changes.
      std::mt19937_64 own(0x9e3779b97f4a7c15ULL * (i + 1));
      const auto draw = [&](Index count) -> Vec<Scalar> {
        return Vec<Scalar>::NullaryExpr(count, [&] { return gaussian<Scalar>(own); });
      };
      Vec<Scalar> values = double(has_noise) * draw(length(holes[i]));
      const Vec<Scalar> factors =
          posterior.adjoint_mean(posterior.root(holes[i]), seen, double(has_noise) * draw(k));
      for (Index h = 0; h < values.size(); ++h) {
        const Index j = holes[i][h];
        x(i, varying[j]) =
            data.mean[varying[j]] +
            data.unit * conj(widths[j] * values[h] + loadings.col(j).dot(factors)) / scales[j];
      }
    }
  }
  return x;
}

MODELORDER_REAL_AND_COMPLEX(factor_scores);
MODELORDER_REAL_AND_COMPLEX(completed);

}  // namespace modelorder::rank
