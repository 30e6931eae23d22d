#include "modelorder/linear/autoregression.hpp"

#include <optional>

#include "modelorder/fft.hpp"
#include "modelorder/lattice.hpp"
#include "modelorder/linalg.hpp"
#include "modelorder/linear/steps.hpp"
#include "modelorder/special.hpp"
#include "modelorder/wild.hpp"

namespace modelorder::linear {
namespace {

// Nats for a degree of trend, on top of BIC. A random walk gains about this much from one by
// chance.
constexpr double kTrendPrice = 4;
// A trend is tried if the record's thirds differ by this share of its energy.
constexpr double kTrendShare = 0.01;
// Where gaps lower the cap, this share of the samples must keep all their lags.
constexpr double kLeastComplete = 0.25;
// Burg's method cannot leave the stationary models. It gives way to least squares when neighbours
// are this alike, and the record holds fewer than so many correlation times.
constexpr double kPersistent = 0.97, kCorrelationTimes = 5;
// The chance that noise's correlation passes for a distant lag, and the samples that are searched.
constexpr double kFalseLag = 0.002;
constexpr Index kLongestSearched = 1 << 16;

template <typename Scalar>
Vec<Scalar> reflections(Context& context, const Detrended<Scalar>& data, Index lags,
                        Method method) {
  if (method != Method::kYuleWalker)
    return burg<Scalar>(context, data.x.col(0), lags, data.history).reflection;
  Vec<Scalar> products = lag_products<Scalar>(context, data.x.col(0), lags);
  if (!data.history.empty()) {
    // Scale each lag up to the number of pairs that an unbroken record would have.
    const Index n = data.x.rows();
    const Vector present = Vector::NullaryExpr(n, [&](Index t) { return data.history[t] >= 0; });
    products.array() *= Array::LinSpaced(lags + 1, n, n - lags) /
                        lag_products<double>(context, present, lags).array().max(1);
  }
  return levinson<Scalar>(products);
}

template <typename Scalar>
LagEvidence lattice_evidence(Context& context, const Detrended<Scalar>& data, Index max_lag,
                             Method method) {
  constexpr Index c = kParts<Scalar>;
  const Index n = data.complete(0), n_trend = data.degree + 1;
  const Vec<Scalar> reflection = reflections(context, data, max_lag, method);
  Array energies(max_lag + 1);
  energies[0] = data.x.squaredNorm();
  for (Index k = 0; k < max_lag; ++k) energies[k + 1] = energies[k] * (1 - abs2(reflection[k]));
  const Array logs = floored(energies, n * abs2(data.rounding[0])).log();
  const Index count = logs.size();
  const Array orders = Array::LinSpaced(count, 0, count - 1), used = c * (orders + n_trend);
  const Array left =
      Array::NullaryExpr(count - 1, [&](Index k) { return data.complete(k + 1) - n_trend; });

  LagEvidence evidence;
  evidence.resize(max_lag + 1);
  evidence.n_samples = n;
  evidence.exact = count <= max_lag;
  const double log_n = std::log(n);
  evidence.log_likelihood.head(count) =
      gaussian_log_likelihood(1, n, c, data.units[0]) - c * n / 2.0 * logs;
  evidence.n_parameters.head(count) = used + 1;
  evidence.map_penalty.head(count) = used / 2 * log_n;
  // The lags' Toeplitz matrix has the product of the lower orders' variances as its determinant.
  for (Index k = 1; k < count; ++k) {
    evidence.log_determinant[k] = evidence.log_determinant[k - 1] + c * k * (logs[k - 1] - logs[k]);
  }
  evidence.log_determinant.head(count).array() += used * std::log(c * n) + std::log(c * n / 2.0);
  const StepRule rule(Array::Constant(count - 1, c), c * left.max(1), kLagPrior);
  evidence.scores.head(count) = -rule.log_evidence(logs).array() - evidence.log_likelihood[0];
  return evidence;
}

// Burg's method does not see a noise-free recursion. Least squares does, and on any short stretch.
template <typename Scalar>
std::optional<LagEvidence> exact_recursion(Context& context, const Table<Scalar>& y,
                                           const Detrended<Scalar>& data, Index max_lag,
                                           const Precision& precision) {
  Index lags = max_lag;
  while (lags > 0 && data.complete(lags) < lags + data.degree + 6) --lags;
  if (lags == 0) return {};
  if (const Index stretch = 2 * lags + 16; data.history.empty() && y.rows() > stretch) {
    const Detrended<Scalar> start(y.topRows(stretch), data.degree, precision);
    if (!is_nearly_singular(context, start, lags)) return {};
    const LagEvidence early = lagged_evidence(context, start, lags);
    if (!early.exact) return {};
    lags = std::min<Index>(lags, 2 * early.scores.array().isFinite().count() + 4);
  }
  LagEvidence whole = lagged_evidence(context, data, lags);
  if (!whole.exact) return {};
  return whole;
}

template <typename Scalar>
bool is_unbounded(const Detrended<Scalar>& data) {
  const Index n = data.x.rows();
  const auto earlier = data.x.col(0).head(n - 1), later = data.x.col(0).tail(n - 1);
  const double alike =
      2 * std::abs(earlier.dot(later)) / (earlier.squaredNorm() + later.squaredNorm() + kTiny);
  return alike > kPersistent && n * (1 - alike) < kCorrelationTimes;
}

// The lag beyond `tried`, up to `reach`, at which the residual of this order is most clearly
// correlated, as a season leaves it; 0 if there is none.
template <typename Scalar>
Index distant_lag(Context& context, const Detrended<Scalar>& data, Index order, Index tried,
                  Index reach) {
  const Index n = std::min(data.x.rows(), kLongestSearched) - order;
  Vec<Scalar> residual = Vec<Scalar>::Zero(n);
  const Vec<Scalar> filter = filter_from<Scalar>(reflections(context, data, order, Method::kBurg));
  for (Index j = 0; j <= order; ++j) residual += filter[j] * data.x.col(0).segment(order - j, n);
  for (Index t = 0; t < n && !data.history.empty(); ++t)
    residual[t] *= data.history[order + t] >= order;
  const double count = (residual.array() != Scalar(0)).count();

  // The power spectrum of the power spectrum is the squared autocorrelation.
  const Index size = next_power_of_two(std::max<Index>(128, n + reach));
  PowerSpectrum spectrum(size, true);
  Eigen::VectorXcf values =
      (residual / (residual.norm() + kTiny)).template cast<std::complex<float>>();
  Eigen::ArrayXf power;
  for (int pass = 0; pass < 2; ++pass) {
    spectrum(values, power);
    values = power.cast<std::complex<float>>() / size;
  }
  Index lag;
  const double highest = power.segment(tried + 1, reach - tried).maxCoeff(&lag);
  return kParts<Scalar> * highest * count * count / n > 2 * std::log(reach / kFalseLag)
             ? tried + 1 + lag
             : 0;
}

template <typename Scalar>
AutoregressionEvidence at_degree(Context& context, const Table<Scalar>& y,
                                 const Detrended<Scalar>& data, const LagOptions& options) {
  const Index width = y.cols();
  const auto affordable = [&](Index lags) {
    const Index rows = data.complete(lags);
    return rows >= kLeastComplete * data.complete(0) &&
           rows >= (lags + 1) * width + data.degree + 2;
  };
  Index max_lag = options.max_lag;
  while (options.flexible && max_lag > options.min_lag && !affordable(max_lag)) --max_lag;
  // The cap is the batch's, and this row may have more gaps than the others.
  const Index per_lag = width > 1 || options.method == Method::kLeastSquares ? width : 0;
  while (max_lag > 0 && data.complete(max_lag) < max_lag * per_lag + width + data.degree + 1)
    --max_lag;
  Method method = width > 1 ? Method::kLeastSquares : options.method;
  if (method == Method::kBest) {
    std::optional<LagEvidence> exact =
        exact_recursion(context, y, data, max_lag, options.precision);
    if (exact) return {*std::move(exact), data.degree, Index(Method::kLeastSquares)};
    method = is_unbounded(data) && affordable(max_lag) ? Method::kLeastSquares : Method::kBurg;
  }
  for (;;) {
    LagEvidence evidence = method == Method::kLeastSquares
                               ? lagged_evidence(context, data, max_lag)
                               : lattice_evidence(context, data, max_lag, method);
    Index best, further = 0;
    evidence.scores.minCoeff(&best);
    if (!evidence.exact && options.reach > max_lag) {
      if (4 * best >= 3 * max_lag) {
        further = 2 * max_lag;
      } else if (const Index lag =
                     width == 1 ? distant_lag(context, data, best, max_lag, options.reach) : 0) {
        further = lag + std::max(best + 2, lag / 2);
      }
    }
    for (further = std::min(further, options.reach); further > max_lag && !affordable(further);)
      --further;
    if (further <= max_lag) return {std::move(evidence), data.degree, Index(method)};
    max_lag = further;
  }
}

template <typename Scalar>
Indices wild_rows(const Detrended<Scalar>& data) {
  if (data.history.empty()) return wild_samples<Scalar>(data.x.col(0));
  Indices present;
  for (Index t = 0; t < data.x.rows(); ++t) {
    if (data.history[t] >= 0) present.push_back(t);
  }
  Indices wild = wild_samples<Scalar>(data.x.col(0)(present));
  for (Index& i : wild) i = present[i];
  return wild;
}

template <typename Scalar>
bool may_have_trend(const Detrended<Scalar>& data) {
  const Index third = data.x.rows() / 3;
  for (Index j = 0; j < data.x.cols(); ++j) {
    double spread = 0;
    for (Index part = 0; part < 3; ++part)
      spread += abs2(data.x.col(j).segment(part * third, third).sum()) / third;
    if (spread >
        std::max(kTrendShare, 3 * kTrendPrice / data.x.rows()) * data.x.col(j).squaredNorm())
      return true;
  }
  return false;
}

}  // namespace

template <typename Scalar>
AutoregressionEvidence autoregression_evidence(Context& context, const Table<Scalar>& y,
                                               const LagOptions& options) {
  Detrended<Scalar> data(y, options.min_degree, options.precision);
  if (const Indices wild = options.tame && !is_unbounded(data) ? wild_rows(data) : Indices();
      !wild.empty()) {
    Mat<Scalar> tamed = y;
    tamed.col(0)(wild).setConstant(kNan);
    LagOptions again = options;
    again.tame = false;
    AutoregressionEvidence evidence =
        autoregression_evidence<Scalar>(context, as_table(tamed), again);
    evidence.wild = wild;
    return evidence;
  }
  AutoregressionEvidence best = at_degree(context, y, data, options);
  // Least squares has a sample that depends on the cap, so every degree must share one.
  LagOptions fixed = options;
  fixed.max_lag = best.scores.size() - 1;
  fixed.flexible = false;
  fixed.reach = 0;
  if (Method(best.method) == Method::kLeastSquares) fixed.method = Method::kLeastSquares;
  const double price = kParts<Scalar> * y.cols() * std::log(y.rows()) / 2 + kTrendPrice * y.cols();
  for (Index degree = options.min_degree + 1; degree <= options.max_degree; ++degree) {
    if (best.exact || !may_have_trend(data) ||
        data.complete(fixed.max_lag) < (fixed.max_lag + 1) * y.cols() + degree + 2)
      break;
    data = Detrended<Scalar>(y, degree, options.precision);
    AutoregressionEvidence next = at_degree(context, y, data, fixed);
    next.scores.array() += price * (degree - options.min_degree);
    if (next.scores.minCoeff() < best.scores.minCoeff()) best = std::move(next);
  }
  return best;
}

template <typename Scalar>
LagFit<Scalar> fit_autoregression(Context& context, const Table<Scalar>& y, Index lags,
                                  Method method, Index degree) {
  const Detrended<Scalar> data(y, degree, {});
  if (method == Method::kLeastSquares) return lagged_fit(context, data, lags);
  const Vec<Scalar> reflection = reflections(context, data, lags, method);
  const Vec<Scalar> filter = filter_from<Scalar>(reflection);
  const double variance =
      data.x.squaredNorm() / data.complete(0) * (1 - reflection.array().abs2()).prod();
  LagFit<Scalar> fit{-filter.tail(lags), Matrix(lags, 1), data.level,
                     Mat<Scalar>::Zero(degree + 1, 1),
                     Mat<Scalar>::Constant(1, 1, data.units[0] * std::sqrt(variance))};
  // The diagonal of the inverse Toeplitz matrix, by the Gohberg-Semencul formula.
  const double rows = std::max<Index>(data.complete(lags), 1);
  double diagonal = 0;
  for (Index i = 0; i < lags; ++i) {
    diagonal += abs2(filter[i]) - abs2(filter[lags - i]);
    fit.errors(i, 0) = std::sqrt(std::max(diagonal, 0.0) / rows);
  }
  return fit;
}

template AutoregressionEvidence autoregression_evidence(Context&, const Table<double>&,
                                                        const LagOptions&);
template AutoregressionEvidence autoregression_evidence(Context&, const Table<Complex>&,
                                                        const LagOptions&);
template LagFit<double> fit_autoregression(Context&, const Table<double>&, Index, Method, Index);
template LagFit<Complex> fit_autoregression(Context&, const Table<Complex>&, Index, Method, Index);

}  // namespace modelorder::linear
