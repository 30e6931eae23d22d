#include "modelorder/autoregression/autoregression.hpp"

#include <optional>

#include "modelorder/base/fft.hpp"
#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/noise/lattice.hpp"
#include "modelorder/series/outliers.hpp"

namespace modelorder::autoregression {
namespace {

using namespace nested;

// Nats for a degree of trend, on top of BIC. A random walk gains about this much from one by
// chance.
constexpr Fitted kTrendPenalty{"autoregression.trend_penalty", 4};
// A trend is tried if the record's thirds differ by this share of its energy.
constexpr Fitted kTrendShare{"autoregression.trend_share", 0.01};
// Where gaps lower the cap, this share of the samples must keep all their lags.
constexpr Fitted kLeastComplete{"autoregression.least_complete", 0.25};
// Burg's method cannot leave the stationary models. It gives way to least squares when neighbours
// are this alike, and the record holds fewer than so many correlation times.
constexpr Fitted kPersistent{"autoregression.persistent", 0.97};
constexpr Fitted kCorrelationTimes{"autoregression.correlation_times", 5};
// The chance that noise's correlation passes for a distant lag, and the samples that are searched.
constexpr double kFalseLag = 0.002;
constexpr Index kLongestSearched = 1 << 16;

constexpr Step kOutliers{"autoregression.outliers"};
constexpr Step kTrend{"autoregression.trend"};
constexpr Step kExact{"autoregression.exact"};
constexpr Step kUnbounded{"autoregression.unbounded"};
constexpr Step kDistantLag{"autoregression.distant_lag"};

template <typename Scalar>
Vec<Scalar> reflections(Context& context, const Channels<Scalar>& data, Index lags, Method method) {
  const Sampling& sampling = data.sampling();
  if (method != Method::kYuleWalker)
    return burg<Scalar>(context, data[0].y, lags, sampling.history).reflection;
  Vec<Scalar> products = lag_products<Scalar>(context, sampling.spread(data[0].y), lags);
  if (!sampling.source.empty()) {
    // Scale each lag up to the number of pairs that an unbroken record would have.
    const Vector present = sampling.spread<double>(Vector::Ones(sampling.size));
    const Vector pairs = lag_products<double>(context, present, lags);
    for (Index k = 0; k <= lags; ++k)
      products[k] *= (sampling.n_given - k) / std::max(pairs[k], 1.0);
  }
  return levinson<Scalar>(products);
}

template <typename Scalar>
Candidates lattice_candidates(Context& context, const Channels<Scalar>& data, Index max_lag,
                              Method method) {
  constexpr Index c = kParts<Scalar>;
  const Index n = data.sampling().complete(0), n_trend = data.degree() + 1;
  const Vec<Scalar> reflection = reflections(context, data, max_lag, method);
  Array energies(max_lag + 1);
  energies[0] = data[0].y.squaredNorm();
  for (Index k = 0; k < max_lag; ++k) energies[k + 1] = energies[k] * (1 - abs2(reflection[k]));
  const Array logs = floored(energies, n * abs2(data[0].rounding)).log();
  const Index count = logs.size();
  const Array orders = Array::LinSpaced(count, 0, count - 1), used = c * (orders + n_trend);
  const Array left = Array::NullaryExpr(
      count - 1, [&](Index k) { return data.sampling().complete(k + 1) - n_trend; });

  Candidates candidates;
  candidates.resize(max_lag + 1);
  candidates.n_samples = n;
  candidates.exact = count <= max_lag;
  const double log_n = std::log(n);
  candidates.log_likelihood.head(count) =
      gaussian_log_likelihood(1, n, c, data[0].unit) - c * n / 2.0 * logs;
  candidates.n_parameters.head(count) = used + 1;
  candidates.map_penalty.head(count) = used / 2 * log_n;
  // The lags' Toeplitz matrix has the product of the lower orders' variances as its determinant.
  for (Index k = 1; k < count; ++k) {
    candidates.log_determinant[k] =
        candidates.log_determinant[k - 1] + c * k * (logs[k - 1] - logs[k]);
  }
  candidates.log_determinant.head(count).array() += used * std::log(c * n) + std::log(c * n / 2.0);
  const StepRule rule(Array::Constant(count - 1, c), c * left.max(1), lag_prior(context, 1));
  candidates.scores.head(count) = -rule.log_evidence(logs).array() - candidates.log_likelihood[0];
  return candidates;
}

// Burg's method does not see a noise-free recursion. Least squares does, and on any short stretch.
template <typename Scalar>
std::optional<Candidates> exact_recursion(Context& context, const Table<Scalar>& y,
                                          const Channels<Scalar>& data, Index max_lag,
                                          const Precision& precision) {
  Index lags = max_lag;
  while (lags > 0 && data.sampling().complete(lags) < lags + data.degree() + 6) --lags;
  if (lags == 0) return {};
  const Sampling& sampling = data.sampling();
  if (const Index stretch = 2 * lags + 16; sampling.source.empty() && sampling.size > stretch) {
    const Sampling first_rows(stretch);
    const Table<Scalar> top(y.data(), stretch, 1, {y.outerStride(), y.innerStride()});
    const Channels<Scalar> start(first_rows, top, data.degree(), precision);
    if (!is_nearly_singular(context, start, lags)) return {};
    const Candidates early = lagged_candidates(context, start, lags);
    if (!early.exact) return {};
    lags = std::min<Index>(lags, 2 * early.scores.array().isFinite().count() + 4);
  }
  Candidates whole = lagged_candidates(context, data, lags);
  if (!whole.exact) return {};
  return whole;
}

template <typename Scalar>
bool is_unbounded(const Context& context, const Record<Scalar>& record) {
  const auto likeness = [](const Vec<Scalar>& x) {
    const auto earlier = x.head(x.size() - 1), later = x.tail(x.size() - 1);
    return 2 * std::abs(earlier.dot(later)) / (earlier.squaredNorm() + later.squaredNorm() + kTiny);
  };
  const Sampling& sampling = record.sampling;
  const double alike =
      sampling.source.empty() ? likeness(record.y) : likeness(sampling.spread(record.y));
  return context.takes(kUnbounded) && alike > context.value(kPersistent) &&
         sampling.n_given * (1 - alike) < context.value(kCorrelationTimes);
}

// The lag beyond `tried`, up to `reach`, at which the residual of this order is most clearly
// correlated, as a season leaves it; 0 if there is none.
template <typename Scalar>
Index distant_lag(Context& context, const Channels<Scalar>& data, Index order, Index tried,
                  Index reach) {
  const Sampling& sampling = data.sampling();
  const Index m = std::min(sampling.size, kLongestSearched) - order;
  const Vec<Scalar> filter = filter_from<Scalar>(reflections(context, data, order, Method::kBurg));
  Vec<Scalar> residual = Vec<Scalar>::Zero(sampling.source.empty() ? order + m : sampling.size);
  for (Index j = 0; j <= order; ++j)
    residual.segment(order, m) += filter[j] * data[0].y.segment(order - j, m);
  for (Index t = 0; t < length(sampling.history); ++t) residual[t] *= sampling.history[t] >= order;
  const Index n = std::min(sampling.n_given, kLongestSearched) - order;
  residual = sampling.spread(std::move(residual)).segment(order, n).eval();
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
Result at_degree(Context& context, const Table<Scalar>& y, const Channels<Scalar>& data,
                 const Precision& precision, const Options& options) {
  const Index width = y.cols();
  const auto affordable = [&](Index lags) {
    const Index rows = data.sampling().complete(lags);
    return rows >= context.value(kLeastComplete) * data.sampling().complete(0) &&
           rows >= (lags + 1) * width + data.degree() + 2;
  };
  Index max_lag = options.max_lag;
  while (options.flexible && max_lag > options.min_lag && !affordable(max_lag)) --max_lag;
  // The cap is the batch's, and this row may have more gaps than the others.
  const Index per_lag = width > 1 || options.method == Method::kLeastSquares ? width : 0;
  while (max_lag > 0 &&
         data.sampling().complete(max_lag) < max_lag * per_lag + width + data.degree() + 1)
    --max_lag;
  Method method = width > 1 ? Method::kLeastSquares : options.method;
  if (method == Method::kBest) {
    std::optional<Candidates> exact = !context.takes(kExact)
                                          ? std::nullopt
                                          : exact_recursion(context, y, data, max_lag, precision);
    if (exact) return {*std::move(exact), data.degree(), true};
    method = is_unbounded(context, data[0]) && affordable(max_lag) ? Method::kLeastSquares
                                                                   : Method::kBurg;
  }
  for (;;) {
    Candidates candidates = method == Method::kLeastSquares
                                ? lagged_candidates(context, data, max_lag)
                                : lattice_candidates(context, data, max_lag, method);
    Index best, further = 0;
    candidates.scores.minCoeff(&best);
    if (!candidates.exact && options.reach > max_lag) {
      if (4 * best >= 3 * max_lag) {
        further = 2 * max_lag;
      } else if (width == 1 && context.takes(kDistantLag)) {
        // A seasonal lag multiplies the short filter, so its terms reach that much further.
        const Index lag = distant_lag(context, data, best, max_lag, options.reach);
        if (lag) further = lag + std::max(best + 2, lag / 2);
      }
    }
    for (further = std::min(further, options.reach); further > max_lag && !affordable(further);)
      --further;
    if (further <= max_lag)
      return {std::move(candidates), data.degree(), method == Method::kLeastSquares};
    max_lag = further;
  }
}

template <typename Scalar>
bool may_have_trend(const Context& context, const Channels<Scalar>& data) {
  const Index n = data.sampling().n_given, third = n / 3;
  const double share = std::max(context.value(kTrendShare), 3 * context.value(kTrendPenalty) / n);
  return std::any_of(data.begin(), data.end(), [&](const Record<Scalar>& record) {
    double spread = 0;
    for (Index part = 0; part < 3; ++part) {
      const Index first = data.sampling().first_from(part * third);
      spread += abs2(record.y.segment(first, data.sampling().first_from((part + 1) * third) - first)
                         .sum()) /
                third;
    }
    return spread > share * record.y.squaredNorm();
  });
}

template <typename Scalar>
Result with_best_trend(Context& context, const Table<Scalar>& y, Channels<Scalar> data,
                       const Precision& precision, const Options& options) {
  Result best = at_degree(context, y, data, precision, options);
  // Least squares has a sample that depends on the cap, so every degree must share one.
  Options fixed = options;
  fixed.max_lag = best.scores.size() - 1;
  fixed.flexible = false;
  fixed.reach = 0;
  if (best.by_least_squares) fixed.method = Method::kLeastSquares;
  const double penalty =
      y.cols() * (kParts<Scalar> * std::log(y.rows()) / 2 + context.value(kTrendPenalty));
  for (Index degree = options.min_degree + 1; degree <= options.max_degree; ++degree) {
    if (best.exact || !context.takes(kTrend) || !may_have_trend(context, data) ||
        data.sampling().complete(fixed.max_lag) < (fixed.max_lag + 1) * y.cols() + degree + 2)
      break;
    data = Channels<Scalar>(data.sampling(), y, degree, precision);
    Result next = at_degree(context, y, data, precision, fixed);
    next.scores.array() += penalty * (degree - options.min_degree);
    if (next.scores.minCoeff() < best.scores.minCoeff()) best = std::move(next);
  }
  return best;
}

}  // namespace

template <typename Scalar>
Result select(Context& context, const Table<Scalar>& y, const Precision& precision,
              const Options& options) {
  const Sampling sampling(y.rows(), present_rows(y));
  Channels<Scalar> data(sampling, y, options.min_degree, precision);
  Indices outliers;
  if (options.robust && context.takes(kOutliers) && !is_unbounded(context, data[0]))
    outliers = sampling.sources_of(find_outliers<Scalar>(context, data[0].y));
  if (outliers.empty()) return with_best_trend(context, y, std::move(data), precision, options);
  const Sampling rest(y.rows(), present_rows(y, outliers));
  Result result = with_best_trend(
      context, y, Channels<Scalar>(rest, y, options.min_degree, precision), precision, options);
  result.outliers = std::move(outliers);
  return result;
}

template <typename Scalar>
Fit<Scalar> fit(Context& context, const Table<Scalar>& y, Index lags, Method method, Index degree) {
  const Sampling sampling(y.rows(), present_rows(y));
  const Channels<Scalar> data(sampling, y, degree, {});
  if (method == Method::kLeastSquares) return lagged_fit(context, data, lags);
  const Vec<Scalar> reflection = reflections(context, data, lags, method);
  const Vec<Scalar> filter = filter_from<Scalar>(reflection);
  const double variance = data[0].y.squaredNorm() / data.sampling().complete(0) *
                          (1 - reflection.array().abs2()).prod();
  Fit<Scalar> fit{TrendDomain(sampling),
                  -filter.tail(lags),
                  Matrix(lags, 1),
                  data[0].level,
                  Mat<Scalar>::Zero(degree + 1, 1),
                  Mat<Scalar>::Constant(1, 1, data[0].unit * std::sqrt(variance))};
  // The diagonal of the inverse Toeplitz matrix, by the Gohberg-Semencul formula.
  const double rows = std::max<Index>(data.sampling().complete(lags), 1);
  double diagonal = 0;
  for (Index i = 0; i < lags; ++i) {
    diagonal += abs2(filter[i]) - abs2(filter[lags - i]);
    fit.errors(i, 0) = std::sqrt(std::max(diagonal, 0.0) / rows);
  }
  return fit;
}

MODELORDER_REAL_AND_COMPLEX(select);
MODELORDER_REAL_AND_COMPLEX(fit);

}  // namespace modelorder::autoregression
