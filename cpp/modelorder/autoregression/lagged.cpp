#include "modelorder/autoregression/lagged.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/nested/design.hpp"

namespace modelorder::autoregression {
namespace {

using namespace nested;

// Rounding in the data enters the regressors too, so a recursion is exact to fewer digits.
constexpr double kExactRecursion = 1e-10;
// Each of many series predicts less of another than one series does of itself.
constexpr Fitted kVectorShape{"autoregression.vector_shape", 1.5};
constexpr Fitted kLagGap{"autoregression.gap", 0.25};
// Least squares overfits when the n^2 coefficients of each lag are many for the N rows. A lag then
// costs this times n^3 / N nats more.
constexpr Fitted kOverfit{"autoregression.overfit", 1};

// The first row and the count of each run of rows that have all their lags.
std::vector<std::pair<Index, Index>> complete_runs(const Sampling& sampling, Index lags) {
  if (sampling.history.empty() && lags < sampling.size) return {{lags, sampling.size - lags}};
  std::vector<std::pair<Index, Index>> runs;
  for (Index t = 0; t < length(sampling.history); ++t) {
    if (sampling.history[t] == lags) runs.emplace_back(t, 0);
    if (sampling.history[t] >= lags) ++runs.back().second;
  }
  return runs;
}

// The columns are the trend, lags 1 ... K, and last the series themselves.
struct Arrangement {
  Index n_trend, width, lags;

  Index of_lag(Index lag) const { return n_trend + width * (lag ? lag - 1 : lags); }
  Index count() const { return n_trend + width * (lags + 1); }
};

// Only the products with lag 0 need a pass over the data: moving both lags back by one changes a
// product by a row at each end of each run.
template <typename Scalar>
Mat<Scalar> lagged_gram(Context& context, const Channels<Scalar>& data, const Arrangement& at) {
  const Index n = at.width, size = n * (at.lags + 1);
  Mat<Scalar> lagged = Mat<Scalar>::Zero(size, size), mixed = Mat<Scalar>::Zero(size, at.n_trend);
  Mat<Scalar> gram = Mat<Scalar>::Zero(at.count(), at.count()), trend;
  Vec<Scalar> edge(size - n);
  for (const auto& [start, total] : complete_runs(data.sampling(), at.lags)) {
    for (Index first = start; first < start + total; first += kRunLength) {
      context.checkpoint();
      const Index count = std::min(kRunLength, start + total - first);
      trend.resize(count, at.n_trend);
      fill_powers<Scalar>(data.sampling().centred(first, count), trend);
      for (Index m = 0; m < at.n_trend; ++m) {
        for (Index j = 0; j <= m; ++j) gram(m, j) += trend.col(m).dot(trend.col(j));
      }
      for (Index row = 0; row < size; ++row) {
        const auto past = data[row % n].y.segment(first - row / n, count);
        for (Index b = 0; b < n; ++b) lagged(row, b) += past.dot(data[b].y.segment(first, count));
        for (Index m = 0; m < at.n_trend; ++m) mixed(row, m) += past.dot(trend.col(m));
      }
    }
    for (const auto& [row, sign] : {std::pair(start, 1.0), std::pair(start + total, -1.0)}) {
      for (Index i = 0; i < edge.size(); ++i) edge[i] = conj(data[i % n].y[row - 1 - i / n]);
      for (Index j = 0; j < edge.size(); ++j) {
        lagged.col(n + j).tail(edge.size() - j) +=
            sign * conj(edge[j]) * edge.tail(edge.size() - j);
      }
    }
  }
  for (Index j = n; j < size; ++j)
    lagged.col(j).tail(size - j) += lagged.col(j - n).segment(j - n, size - j);
  mirror(lagged);
  for (Index j = 0; j < size; ++j) {
    const auto place = [&](Index i) { return at.of_lag(i / n) + i % n; };
    gram.col(place(j)).segment(at.n_trend, size - n) = lagged.col(j).tail(size - n);
    gram.col(place(j)).tail(n) = lagged.col(j).head(n);
    gram.row(place(j)).head(at.n_trend) = mixed.row(j);
  }
  return gram;
}

template <typename Scalar>
Mat<Scalar> lagged_factor(Context& context, const Channels<Scalar>& data, const Arrangement& at) {
  if (auto factor = factor_from_gram(lagged_gram(context, data, at))) return *std::move(factor);
  Indices rows;
  for (const auto& [start, count] : complete_runs(data.sampling(), at.lags)) {
    for (Index t = start; t < start + count; ++t) rows.push_back(t);
  }
  const auto fill = [&](Index first, Eigen::Ref<Mat<Scalar>> block) {
    Array v(block.rows());
    for (Index i = 0; i < block.rows(); ++i) {
      const Index t = rows[first + i];
      v[i] = data.sampling().centred(t, 1)[0];
      for (Index lag = 0; lag <= at.lags; ++lag) {
        for (Index j = 0; j < at.width; ++j) block(i, at.of_lag(lag) + j) = data[j].y[t - lag];
      }
    }
    fill_powers<Scalar>(v, block.leftCols(at.n_trend));
  };
  return factor_by_reflections<Scalar>(context, {length(rows), at.count(), fill},
                                       1e-3 * kExactRecursion);
}

}  // namespace

StepPrior lag_prior(const Context& context, Index width) {
  const double shape = width > 1 ? width * width * context.value(kVectorShape) : 1;
  return {shape, context.value(kFade), context.value(kLagGap)};
}

template <typename Scalar>
Candidates lagged_candidates(Context& context, const Channels<Scalar>& data, Index max_lag) {
  constexpr Index c = kParts<Scalar>;
  const Arrangement at{data.degree() + 1, length(data), max_lag};
  const Index n = at.width, rows = data.sampling().complete(max_lag);
  const Mat<Scalar> factor = lagged_factor(context, data, at);

  // From the last order down, each adding the coordinates that it cannot use.
  Array of_noise(max_lag + 1);
  Index count = max_lag + 1;
  Candidates candidates;
  const Mat<Scalar> own = factor.bottomRows(n);
  Array floors(n);
  double of_units = 0;
  for (Index j = 0; j < n; ++j) {
    const double energy = own.row(j).tail(at.count() - at.n_trend).squaredNorm();
    floors[j] = std::max(abs2(kExactRecursion) * energy, 16 * rows * abs2(data[j].rounding));
    of_units += std::log(data[j].unit);
  }
  Mat<Scalar> scatter = Mat<Scalar>::Zero(n, n);
  for (Index k = max_lag; k >= 0; --k) {
    const auto unused = own.middleCols(at.n_trend + n * k, n);
    scatter += outer_product<Scalar>(unused, unused);
    const Array pivots = ridged_cholesky<Scalar>(scatter).diagonal().array().abs2();
    const Array least = floors.max((n > 1) * 1e-13 * scatter.diagonal().real().array());
    of_noise[k] = pivots.max(least).log().sum();
    if ((pivots <= least).any()) std::tie(count, candidates.exact) = std::pair(k + 1, true);
  }

  candidates.resize(max_lag + 1);
  candidates.n_samples = rows;
  const double log_rows = std::log(rows);
  double of_columns = 0;
  for (Index k = 0, j = 0; k < count; ++k) {
    const double used = at.n_trend + n * k;
    for (; j < used; ++j) of_columns += std::log(abs2(factor(j, j)) + kTiny);
    candidates.log_likelihood[k] =
        n * gaussian_log_likelihood(1, rows, c, 1) - c * rows * (of_noise[k] / 2 + of_units);
    candidates.n_parameters[k] = c * n * used + n + c * n * (n - 1) / 2.0;
    candidates.map_penalty[k] = c * n * used / 2 * log_rows;
    // With the data in noise deviations, each lag's columns are divided by the noise's root.
    candidates.log_determinant[k] =
        c * n * (of_columns - k * (of_noise[k] - n * log_rows) + used * std::log(c)) +
        std::log(c * rows / 2.0);
  }

  // Rao's root of Wilks' determinant ratio follows the Beta law of a single series' energy ratio.
  const double root = n > 1 ? std::sqrt((abs2(n * n) - 4.0) / (2 * n * n - 5)) : 1;
  const Array spare = rows - at.n_trend - n * Array::LinSpaced(count - 1, 1, count - 1);
  const Array left = (root * (spare - 0.5) - n * n / 2.0 + 1).max(0.5);
  const StepRule rule(Array::Constant(count - 1, c * n * n), c * left, lag_prior(context, n));
  candidates.scores.head(count) =
      -rule.log_evidence(of_noise.head(count) / root).array() - candidates.log_likelihood[0];
  if (n > 1)
    candidates.scores.head(count).array() +=
        context.value(kOverfit) * n * n * n / double(rows) * Array::LinSpaced(count, 0, count - 1);
  return candidates;
}

template <typename Scalar>
bool is_nearly_singular(Context& context, const Channels<Scalar>& data, Index max_lag) {
  return !factor_from_gram(lagged_gram(context, data, {data.degree() + 1, length(data), max_lag}));
}

template <typename Scalar>
Fit<Scalar> lagged_fit(Context& context, const Channels<Scalar>& data, Index lags) {
  const Arrangement at{data.degree() + 1, length(data), lags};
  const Index n = at.width, used = at.count() - n, rows = data.sampling().complete(lags);
  Mat<Scalar> factor = lagged_factor(context, data, at);
  // A dependent column's coefficient is zero, and so is its column of the factor.
  Vector lengths = Vector::Zero(used);
  for (Index j = 0; j < used; ++j) {
    if (factor(j, j) == Scalar(0)) std::tie(factor(j, j), lengths[j]) = std::pair(1, kNan);
  }
  const Mat<Scalar> solution = solve_adjoint<Scalar>(factor.topLeftCorner(used, used),
                                                     factor.bottomLeftCorner(n, used).adjoint());
  const Mat<Scalar> inverse = invert_lower<Scalar>(factor.topLeftCorner(used, used));
  for (Index j = 0; j < used; ++j) lengths[j] += inverse.col(j).norm();

  const Mat<Scalar> trend = solution.topRows(at.n_trend);
  Fit<Scalar> fit{TrendDomain(data.sampling()),
                  solution.bottomRows(n * lags),
                  Matrix(n * lags, n),
                  trend,
                  trend,
                  factor.bottomRightCorner(n, n).conjugate()};
  for (Index j = 0; j < n; ++j) {
    const double deviation =
        fit.noise_root.row(j).norm() / std::sqrt(std::max<Index>(rows - used, 1));
    for (Index row = 0; row < n * lags; ++row) {
      const double ratio = data[j].unit / data[row % n].unit;
      fit.coefficients(row, j) *= ratio;
      fit.errors(row, j) = lengths[at.n_trend + row] * deviation * ratio;
    }
    fit.level.col(j) = data[j].level;
    fit.drift.col(j) *= data[j].unit;
    fit.noise_root.row(j) *= data[j].unit / std::sqrt(rows);
  }
  return fit;
}

MODELORDER_REAL_AND_COMPLEX(lagged_candidates);
MODELORDER_REAL_AND_COMPLEX(is_nearly_singular);
MODELORDER_REAL_AND_COMPLEX(lagged_fit);

}  // namespace modelorder::autoregression
