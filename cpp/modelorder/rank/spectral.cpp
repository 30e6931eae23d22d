#include "modelorder/rank/spectral.hpp"

#include <algorithm>
#include <utility>

#include "modelorder/base/linalg.hpp"

#include "modelorder/base/random.hpp"
#include "modelorder/base/special.hpp"

namespace modelorder::rank {
namespace {

constexpr double kTestLevel = 0.005;
constexpr Index kDraws = 100, kPercentile = 95;

// Kritchman and Nadler's noise variance under k signals, which undoes the bias of each.
double unbiased_noise(const Spectrum& spectrum, Index k, double tail_mean) {
  const double left = spectrum.dimension - k, n = spectrum.freedom;
  const Array top = spectrum.values.head(k);
  double noise = tail_mean / (1 - k / n);
  for (int step = 0; step < 50; ++step) {
    const Array middle = top + noise * (1 - left / n),
                discriminant = middle.square() - 4 * top * noise;
    if (discriminant.minCoeff() < 0) break;
    const double next = tail_mean + (top - (middle + discriminant.sqrt()) / 2).sum() / left;
    if (std::abs(next - std::exchange(noise, next)) < 1e-8 * next) break;
  }
  return noise;
}

// The Marchenko-Pastur law of ratio beta <= 1, with x = 1 + beta - 2 sqrt(beta) cos(angle).
double marchenko_pastur_quantile(double beta, double below) {
  const double r = std::sqrt(beta);
  double low = 0, high = kPi;
  for (int step = 0; step < 45; ++step) {
    const double angle = (low + high) / 2, sine = std::sin(angle);
    const double share =
        (sine / r + angle - (1 - beta) / beta * std::atan2(r * sine, 1 - r * std::cos(angle))) /
        kPi;
    (share < below ? low : high) = angle;
  }
  return 1 + beta - 2 * r * std::cos(low);
}

}  // namespace

Vector Spectrum::tail_means(Index count) const {
  Vector means(count);
  double sum = values.tail(values.size() - count).sum();
  for (Index k = count - 1; k >= 0; --k) means[k] = (sum += values[k]) / (dimension - k);
  return means;
}

double Spectrum::log_volume_step(Index k) const {
  const double half = c() * (dimension - k + 1);
  return std::log(2.0) + half * std::log(kPi) - log_gamma(half);
}

double log_repulsion(const Vector& values, Index i) {
  // Relative gaps lie between 1e-14 and 1, so sixteen can share a logarithm.
  const double scale = 1 / values[i];
  double total = (values.size() - 1 - i) * std::log(values[i]);
  for (Index first = i + 1; first < values.size(); first += 16) {
    total += std::log(
        (1 - scale * values.segment(first, std::min<Index>(16, values.size() - first)).array())
            .max(1e-14)
            .prod());
  }
  return total;
}

Vector noise_quantiles(Index p, double longer) {
  return Vector::NullaryExpr(
      p, [&](Index k) { return marchenko_pastur_quantile(p / longer, 1 - (k + 0.5) / p); });
}

Vector shrinkage(const Vector& values, double longer, Index signals) {
  const Index p = values.size(), left = std::max<Index>(p - signals, 1);
  const double beta = p / longer,
               noise = values.tail(left).mean() * longer / (longer - (p - left)) + kTiny;
  const Array inverse = noise / values.head(signals).array();
  return (inverse * abs2(1 + std::sqrt(beta)) < 1)
      .select(((1 - (1 + beta) * inverse).square() - 4 * beta * inverse.square()).max(0).sqrt(), 0);
}

Vector log_likelihoods(const Spectrum& spectrum, Index count) {
  const double n = spectrum.dimension, weight = spectrum.c() * spectrum.n_rows;
  const Array logs = spectrum.values.head(count).array().log(),
              tails = spectrum.tail_means(count).array().log();
  const double base =
      n * gaussian_log_likelihood(spectrum.freedom, spectrum.n_rows, spectrum.parts, spectrum.unit);
  Vector values(count);
  double leading = 0;
  for (Index k = 0; k < count; leading += logs[k++])
    values[k] = base - weight * (leading + (n - k) * tails[k]);
  return values;
}

Vector parameter_counts(const Spectrum& spectrum, Index count) {
  return Vector::NullaryExpr(count, [&](Index k) { return spectrum.n_parameters(k); });
}

Vector minka(const Spectrum& spectrum, Index count) {
  const Vector& values = spectrum.values;
  const Index n = spectrum.dimension;
  const Vector noise = spectrum.tail_means(count);
  const double log_n = std::log(spectrum.n_rows), c = spectrum.c();
  Vector scores = -log_likelihoods(spectrum, count);
  double volume = 0, gaps = 0, inverse_gaps = 0;
  for (Index k = 1; k < count; ++k) {
    // The Hessian has a factor N (l_i - l_j) (1 / l_j - 1 / l_i) for each pair with i among the
    // first k, where the noise stands in for l_j in the second if j is not.
    const double newest = values[k - 1], pairs = n * k - k * (k + 1) / 2.0;
    const auto to_leading = [&](double level, Index leading) {
      return (1 / level - values.head(leading).array().inverse()).max(1e-14 / level).log().sum();
    };
    // A complex column's phase is no parameter.
    volume += spectrum.log_volume_step(k) - (spectrum.parts - 1) * std::log(2 * kPi);
    gaps += log_repulsion(values, k - 1) + (n - values.size()) * std::log(newest);
    inverse_gaps += to_leading(newest, k - 1);
    const double hessian = gaps + inverse_gaps + (n - k) * to_leading(noise[k], k) +
                           pairs * (log_n + std::log(spectrum.parts));
    scores[k] += volume + c * hessian + k / 2.0 * log_n -
                 (spectrum.parts * pairs + k) / 2 * std::log(2 * kPi);
    if (newest - values[k] <= kTie * newest) scores[k] = kInfinity;
  }
  return scores;
}

Vector tracy_widom(const Spectrum& spectrum, Index count) {
  const Index p = spectrum.values.size();
  const Vector tails = spectrum.tail_means(std::min(count + 1, p));
  const double less = spectrum.parts == 1 ? 0.5 : 0, rows = std::sqrt(spectrum.freedom - less);
  // As the authors do, take the critical point from the tail of the Tracy-Widom law.
  const double tail = spectrum.parts == 1 ? 4 * std::sqrt(kPi) : 16 * kPi;
  const double critical = std::pow(-1.5 / spectrum.parts * std::log(tail * kTestLevel), 2.0 / 3);
  Vector statistics = Vector::Constant(count, -kInfinity);
  for (Index k = 1; k < tails.size(); ++k) {
    const double columns = std::sqrt(spectrum.dimension - k - less);
    const double scale = (rows + columns) * std::cbrt(1 / rows + 1 / columns);
    const double top =
        spectrum.freedom * spectrum.values[k - 1] / unbiased_noise(spectrum, k, tails[k]);
    statistics[k - 1] = (top - abs2(rows + columns)) / scale - critical;
  }
  return statistics;
}

Vector gavish_donoho(const Spectrum& spectrum, Index count) {
  const double beta =
      double(spectrum.values.size()) / std::max(spectrum.freedom, spectrum.dimension);
  const double known =
      2 * (beta + 1) + 8 * beta / (beta + 1 + std::sqrt(beta * beta + 14 * beta + 1));
  const Array singular = spectrum.values.array().sqrt();
  return (singular.head(count) /
          (std::sqrt(known / marchenko_pastur_quantile(beta, 0.5)) * median(singular)))
      .log();
}

Vector eigenvalue_ratios(const Spectrum& spectrum, Index count) {
  Vector above(count);
  above << spectrum.values.sum() / std::log(std::max<Index>(spectrum.values.size(), 2)),
      spectrum.values.head(count - 1);
  return above.cwiseQuotient(spectrum.values.head(count));
}

Vector empirical_kaiser(const Spectrum& spectrum, Index count) {
  const double edge = abs2(1 + std::sqrt(double(spectrum.dimension) / spectrum.n_rows));
  return spectrum.values.head(count) - (edge * spectrum.tail_means(count)).cwiseMax(1);
}

Vector edge_distribution(const Spectrum& spectrum, Index count) {
  // Eigenvalues at the edge of the noise fall as the 2/3 power of their place. Five give the slope.
  constexpr Index kFitted = 5, kMostRounds = 20;
  const Vector& values = spectrum.values;
  const Index most = std::min(count - 1, values.size() - kFitted);
  Vector statistics = Vector::Constant(count, -kInfinity);
  for (Index round = 0, order = most, last = -1; most > 0 && order != last && round < kMostRounds;
       ++round) {
    Array places = Array::LinSpaced(kFitted, order, order + kFitted - 1).pow(2.0 / 3);
    places -= places.mean();
    const double slope =
        places.matrix().dot(values.segment(order, kFitted)) / places.square().sum();
    double widest = 0;
    for (Index k = most - 1; k >= 0; --k) {
      widest = std::max(widest, values[k] - values[k + 1]);
      statistics[k] = (widest - 2 * std::abs(slope)) / values.mean() - kTie;
    }
    last = std::exchange(order, (statistics.array() > 0).count());
  }
  return statistics;
}

template <typename Scalar>
Vector mean_partial_correlations(Context& context, const Table<Scalar>& covariance, Index count) {
  Indices kept;
  for (Index j = 0; j < covariance.rows(); ++j) {
    if (std::real(covariance(j, j)) > 0) kept.push_back(j);
  }
  const Index n = length(kept);
  Vector means = Vector::Constant(count, kInfinity);
  if (n < 2) return means;
  Mat<Scalar> left = covariance(kept, kept), axes;
  const Vector scales = left.diagonal().real().array().rsqrt();
  left = scales.asDiagonal() * left * scales.asDiagonal();
  const Vector values = hermitian_eigen(context, left, &axes);
  for (Index k = 0; k < std::min(count, n - 1) && values[k] > kTie; ++k) {
    context.checkpoint();
    const Vector inverse = left.diagonal().real().cwiseMax(kEpsilon).cwiseInverse();
    means[k] = (inverse.dot(product<double>(left.cwiseAbs2(), inverse).col(0)) - n) / (n * (n - 1));
    left -= values[k] * outer_product<Scalar>(axes.col(k), axes.col(k));
  }
  return means;
}

template <typename Scalar>
Vector noise_percentiles(Context& context, Index freedom, Index dimension, std::uint64_t seed) {
  const Index p = std::min(freedom, dimension);
  Matrix draws(kDraws, p);
  context.parallel_for(kDraws, [&](Index draw) {
    std::mt19937_64 engine(seed + 0x9e3779b97f4a7c15ULL * draw);
    // Bartlett: the triangular factor of a noise table has Gaussian entries under a chi diagonal.
    Mat<Scalar> factor = Mat<Scalar>::Zero(p, dimension);
    for (Index j = 0; j < dimension; ++j) {
      if (j % 256 == 0) context.checkpoint();
      for (Index i = 0; i < std::min(j, p); ++i) factor(i, j) = gaussian<Scalar>(engine);
      if (j < p) {
        const double shape = kParts<Scalar> * (freedom - j) / 2.0;
        factor(j, j) = std::sqrt(2.0 / kParts<Scalar> * gamma_variate(engine, shape));
      }
      factor.col(j).normalize();
    }
    draws.row(draw) = hermitian_eigen<Scalar>(context, outer_product<Scalar>(factor, factor));
  });
  for (Index k = 0; k < p; ++k)
    std::nth_element(&draws(0, k), &draws(kPercentile - 1, k), &draws(0, k) + kDraws);
  return draws.row(kPercentile - 1);
}

MODELORDER_REAL_AND_COMPLEX(mean_partial_correlations);
MODELORDER_REAL_AND_COMPLEX(noise_percentiles);

}  // namespace modelorder::rank
