#include "modelorder/linear/lagged.hpp"

#include <numeric>

#include "modelorder/linalg.hpp"
#include "modelorder/linear/nested.hpp"
#include "modelorder/linear/steps.hpp"
#include "modelorder/special.hpp"

namespace modelorder::linear {
namespace {

constexpr Index kCacheRows = 1024;
// Rounding in the data enters the regressors too, so a recursion is exact to fewer digits.
constexpr double kExactRecursion = 1e-10;
// Each of many series predicts less of another than one series does of itself.
constexpr double kVectorShape = 1.5;

using Run = std::pair<Index, Index>;  // first row and count

template <typename Scalar>
std::vector<Run> complete_runs(const Detrended<Scalar>& data, Index lags) {
  if (data.history.empty()) return {{lags, data.x.rows() - lags}};
  std::vector<Run> runs;
  for (Index t = 0; t < data.x.rows(); ++t) {
    if (data.history[t] == lags) runs.emplace_back(t, 0);
    if (data.history[t] >= lags) ++runs.back().second;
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
Mat<Scalar> lagged_gram(Context& context, const Detrended<Scalar>& data, const Arrangement& at) {
  const Index n = at.width, size = n * (at.lags + 1);
  Mat<Scalar> lagged = Mat<Scalar>::Zero(size, size), mixed = Mat<Scalar>::Zero(size, at.n_trend);
  Mat<Scalar> gram = Mat<Scalar>::Zero(at.count(), at.count()), trend;
  Vec<Scalar> edge(size - n);
  for (const auto& [start, total] : complete_runs(data, at.lags)) {
    for (Index first = start; first < start + total; first += kCacheRows) {
      context.checkpoint();
      const Index count = std::min(kCacheRows, start + total - first);
      trend.setOnes(count, at.n_trend);
      for (Index m = 1; m < at.n_trend; ++m) {
        trend.col(m) = trend.col(m - 1).array() *
                       Array::LinSpaced(count, data.time(first), data.time(first + count - 1));
      }
      gram.topLeftCorner(at.n_trend, at.n_trend) += trend.adjoint().lazyProduct(trend);
      for (Index row = 0; row < size; ++row) {
        const auto past = data.x.col(row % n).segment(first - row / n, count);
        for (Index b = 0; b < n; ++b)
          lagged(row, b) += past.dot(data.x.col(b).segment(first, count));
        for (Index m = 0; m < at.n_trend; ++m) mixed(row, m) += past.dot(trend.col(m));
      }
    }
    for (const auto& [row, sign] : {std::pair(start, 1.0), std::pair(start + total, -1.0)}) {
      for (Index i = 0; i < edge.size(); ++i) edge[i] = conj(data.x(row - 1 - i / n, i % n));
      for (Index j = 0; j < edge.size(); ++j) {
        lagged.col(n + j).tail(edge.size() - j) +=
            sign * conj(edge[j]) * edge.tail(edge.size() - j);
      }
    }
  }
  for (Index j = n; j < size; ++j)
    lagged.col(j).tail(size - j) += lagged.col(j - n).segment(j - n, size - j);
  mirror(lagged);
  Indices order(size);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + n, order.end());
  gram.bottomRightCorner(size, size) = lagged(order, order);
  gram.bottomLeftCorner(size, at.n_trend) = mixed(order, Eigen::placeholders::all);
  return gram;
}

template <typename Scalar>
Mat<Scalar> lagged_factor(Context& context, const Detrended<Scalar>& data, const Arrangement& at) {
  if (auto factor = factor_from_gram(lagged_gram(context, data, at))) return *std::move(factor);
  Indices rows;
  for (const auto& [start, count] : complete_runs(data, at.lags)) {
    for (Index t = start; t < start + count; ++t) rows.push_back(t);
  }
  const auto fill = [&](Index first, Eigen::Ref<Mat<Scalar>> block) {
    for (Index i = 0; i < block.rows(); ++i) {
      const Index t = rows[first + i];
      for (Index m = 0; m < at.n_trend; ++m) block(i, m) = m ? block(i, m - 1) * data.time(t) : 1;
      for (Index lag = 0; lag <= at.lags; ++lag)
        block.row(i).segment(at.of_lag(lag), at.width) = data.x.row(t - lag);
    }
  };
  return factor_by_reflections<Scalar>(context, {length(rows), at.count(), fill},
                                       1e-3 * kExactRecursion);
}

}  // namespace

template <typename Scalar>
Detrended<Scalar>::Detrended(Mat<Scalar> values, Index degree, const Precision& precision)
    : x(std::move(values)),
      degree(degree),
      level(Mat<Scalar>::Zero(degree + 1, x.cols())),
      units(x.cols()),
      rounding(x.cols()) {
  const Index n = x.rows();
  Array present;
  if (is_missing(x.sum()) && x.hasNaN()) {
    history.resize(n);
    present.resize(n);
    for (Index t = 0; t < n; ++t) {
      present[t] = !x.row(t).hasNaN();
      history[t] = !present[t] ? -1 : t ? history[t - 1] + 1 : 0;
      if (!present[t]) x.row(t).setZero();
    }
  }
  Mat<Scalar> basis, factor;
  if (degree > 0 || (degree == 0 && present.size())) {
    basis.setOnes(n, degree + 1);
    if (present.size()) basis.col(0) = present.cast<Scalar>();
    for (Index m = 1; m <= degree; ++m)
      basis.col(m) = basis.col(m - 1).array() * Array::LinSpaced(n, time(0), time(n - 1));
    factor = ridged_cholesky<Scalar>(inner_product<Scalar>(basis, basis));
  }
  for (Index j = 0; j < x.cols(); ++j) {
    const double size = unit_for(largest_part(x.col(j)));
    x.col(j) *= 1 / size;
    if (degree == 0 && basis.size() == 0) x.col(j).array() -= level(0, j) = x.col(j).mean();
    for (int pass = 0; basis.size() && pass < 2; ++pass) {
      const Vec<Scalar> change =
          solve_factored<Scalar>(factor, inner_product<Scalar>(basis, x.col(j)));
      x.col(j) -= product<Scalar>(basis, change);
      level.col(j) += change;
    }
    level.col(j) *= size;
    units[j] = size;
    rounding[j] = rounding_share(precision[j]);
  }
}

template <typename Scalar>
Index Detrended<Scalar>::complete(Index lags) const {
  if (history.empty()) return x.rows() - lags;
  return std::count_if(history.begin(), history.end(), [&](Index run) { return run >= lags; });
}

template <typename Scalar>
LagEvidence lagged_evidence(Context& context, const Detrended<Scalar>& data, Index max_lag) {
  constexpr Index c = kParts<Scalar>;
  const Arrangement at{data.degree + 1, data.x.cols(), max_lag};
  const Index n = at.width, rows = data.complete(max_lag);
  const Mat<Scalar> factor = lagged_factor(context, data, at);

  // From the last order down, each adding the coordinates that it cannot use.
  Array of_noise(max_lag + 1);
  Index count = max_lag + 1;
  LagEvidence evidence;
  const auto own = factor.bottomRows(n);
  const Array energies = own.rightCols(at.count() - at.n_trend).rowwise().squaredNorm();
  const Array floors =
      (abs2(kExactRecursion) * energies).max(16 * rows * data.rounding.array().square());
  Mat<Scalar> scatter = Mat<Scalar>::Zero(n, n);
  for (Index k = max_lag; k >= 0; --k) {
    const auto unused = own.middleCols(at.n_trend + n * k, n);
    scatter += unused.lazyProduct(unused.adjoint());
    const Array pivots = ridged_cholesky<Scalar>(scatter).diagonal().array().abs2();
    const Array least = floors.max((n > 1) * 1e-13 * scatter.diagonal().real().array());
    of_noise[k] = pivots.max(least).log().sum();
    if ((pivots <= least).any()) std::tie(count, evidence.exact) = std::pair(k + 1, true);
  }

  evidence.resize(max_lag + 1);
  evidence.n_samples = rows;
  const double of_units = data.units.array().log().sum(), log_rows = std::log(rows);
  double of_columns = 0;
  for (Index k = 0, j = 0; k < count; ++k) {
    const double used = at.n_trend + n * k;
    for (; j < used; ++j) of_columns += std::log(abs2(factor(j, j)) + kTiny);
    evidence.log_likelihood[k] =
        n * gaussian_log_likelihood(1, rows, c, 1) - c * rows * (of_noise[k] / 2 + of_units);
    evidence.n_parameters[k] = c * n * used + n + c * n * (n - 1) / 2.0;
    evidence.map_penalty[k] = c * n * used / 2 * log_rows;
    // With the data in noise deviations, each lag's columns are divided by the noise's root.
    evidence.log_determinant[k] =
        c * n * (of_columns - k * (of_noise[k] - n * log_rows) + used * std::log(c)) +
        std::log(c * rows / 2.0);
  }

  // Rao's root of Wilks' determinant ratio follows the Beta law of a single series' energy ratio.
  const double root = n > 1 ? std::sqrt((abs2(n * n) - 4.0) / (2 * n * n - 5)) : 1;
  const Array spare = rows - at.n_trend - n * Array::LinSpaced(count - 1, 1, count - 1);
  const Array left = (root * (spare - 0.5) - n * n / 2.0 + 1).max(0.5);
  const StepPrior prior{kLagPrior.shape * n * n * (n > 1 ? kVectorShape : 1), kLagPrior.gap};
  const StepRule rule(Array::Constant(count - 1, c * n * n), c * left, prior);
  evidence.scores.head(count) =
      -rule.log_evidence(of_noise.head(count) / root).array() - evidence.log_likelihood[0];
  // Least squares overfits when the n^2 coefficients of each lag are many for the rows.
  if (n > 1)
    evidence.scores.head(count).array() +=
        n * n * n / double(rows) * Array::LinSpaced(count, 0, count - 1);
  return evidence;
}

template <typename Scalar>
bool is_nearly_singular(Context& context, const Detrended<Scalar>& data, Index max_lag) {
  return !factor_from_gram(lagged_gram(context, data, {data.degree + 1, data.x.cols(), max_lag}));
}

template <typename Scalar>
LagFit<Scalar> lagged_fit(Context& context, const Detrended<Scalar>& data, Index lags) {
  const Arrangement at{data.degree + 1, data.x.cols(), lags};
  const Index n = at.width, used = at.count() - n, rows = data.complete(lags);
  Mat<Scalar> factor = lagged_factor(context, data, at);
  // A dependent column's coefficient is zero, and so is its column of the factor.
  const Array dependent =
      (factor.diagonal().head(used).array() == Scalar(0)).template cast<double>();
  factor.diagonal().head(used).array() += dependent;
  const Mat<Scalar> solution = solve_adjoint<Scalar>(factor.topLeftCorner(used, used),
                                                     factor.bottomLeftCorner(n, used).adjoint());
  const Array lengths = (dependent > 0)
                            .select(kNan, invert_lower<Scalar>(factor.topLeftCorner(used, used))
                                              .colwise()
                                              .norm()
                                              .transpose()
                                              .array());
  const Array deviations =
      factor.bottomRightCorner(n, n).rowwise().norm() / std::sqrt(std::max<Index>(rows - used, 1));

  LagFit<Scalar> fit{
      solution.bottomRows(n * lags), Matrix(n * lags, n), data.level,
      solution.topRows(at.n_trend) * data.units.asDiagonal(),
      data.units.asDiagonal() * factor.bottomRightCorner(n, n).conjugate() / std::sqrt(rows)};
  for (Index row = 0; row < n * lags; ++row) {
    const Array ratios = data.units / data.units[row % n];
    fit.coefficients.row(row).array() *= ratios.transpose();
    fit.errors.row(row) = lengths[at.n_trend + row] * deviations * ratios;
  }
  return fit;
}

template struct Detrended<double>;
template struct Detrended<Complex>;
template LagEvidence lagged_evidence(Context&, const Detrended<double>&, Index);
template LagEvidence lagged_evidence(Context&, const Detrended<Complex>&, Index);
template bool is_nearly_singular(Context&, const Detrended<double>&, Index);
template bool is_nearly_singular(Context&, const Detrended<Complex>&, Index);
template LagFit<double> lagged_fit(Context&, const Detrended<double>&, Index);
template LagFit<Complex> lagged_fit(Context&, const Detrended<Complex>&, Index);

}  // namespace modelorder::linear
