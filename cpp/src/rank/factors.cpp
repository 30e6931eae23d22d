#include "modelorder/rank/factors.hpp"

#include "modelorder/linalg.hpp"
#include "modelorder/rank/floor.hpp"
#include "modelorder/rank/random.hpp"

namespace modelorder::rank {
namespace {

constexpr int kMostSweeps = 5000;
// Of the discrepancy, which is -ln L over c N. Per-channel noise converges slowly near its bound.
constexpr double kEqualTolerance = 1e-14, kPerChannelTolerance = 1e-9;
// A channel's noise keeps this share of its variance, or the likelihood of a wide table is
// unbounded.
constexpr double kLeastUniqueness = 1e-8;
constexpr double kLeastPower = 1e-6;

constexpr int kMostRounds = 500;
constexpr Index kMostImputed = 40;
// The completed table has settled when its eigenvalues move by this share on average.
constexpr double kSettled = 0.002;
// Below this share of the largest, an eigenvalue is what is left of the imputation's error.
constexpr double kNoiseless = 1e-11;

// The nearest matrix with orthonormal columns.
template <typename Scalar>
Mat<Scalar> polar(Context& context, const Mat<Scalar>& columns) {
  Mat<Scalar> vectors;
  const Vector values =
      hermitian_eigen<Scalar>(context, inner_product<Scalar>(columns, columns), &vectors);
  const Vector roots = values.array().max(kTiny).rsqrt();
  return outer_product<Scalar>(product<Scalar>(columns, vectors * roots.asDiagonal()), vectors);
}

template <typename Scalar>
struct Factors {
  Mat<Scalar> span;  // of U, in the data's units
  Array log_noise;
};

// One sweep, in units where the noise is white. U is first turned within its span, and Lambda set,
// to their exact best: EM alone would take thousands of sweeps over that where the signal is
// strong. Returns the discrepancy at that point, and moves `factors` on by the paper's E and M
// steps.
template <typename Scalar>
double sweep(Context& context, const Mat<Scalar>& covariance, bool per_channel,
             Factors<Scalar>& factors) {
  const Vector deviations = (factors.log_noise / 2).exp(), scales = deviations.cwiseInverse();
  const Array variances = covariance.diagonal().real().array() * scales.array().square();
  Mat<Scalar> u = (scales.asDiagonal() * factors.span).colwise().normalized();
  u = solve_lower<Scalar>(ridged_cholesky<Scalar>(inner_product<Scalar>(u, u), 1e-16), u.adjoint())
          .adjoint();
  Mat<Scalar> su = scales.asDiagonal() * product<Scalar>(covariance, scales.asDiagonal() * u), turn;
  const Array q = hermitian_eigen<Scalar>(context, inner_product<Scalar>(u, su), &turn);
  su = product<Scalar>(su, turn);
  const Array lambda = (q - 1).max(kLeastPower), p = lambda / (lambda + 1);
  const double discrepancy =
      factors.log_noise.sum() + variances.sum() + (lambda.log1p() - p * q).sum();

  const Mat<Scalar> crossed = su * p.matrix().asDiagonal();
  const Vector powers = p + p * p * q;
  Array noise;
  if (per_channel) {
    // Each channel has its own regression on the factors, so U is not held orthonormal.
    noise = variances - (crossed.cwiseAbs2() * powers.cwiseInverse()).array();
    noise = noise.max(kLeastUniqueness * variances);
  } else {
    const Mat<Scalar> next = polar<Scalar>(context, crossed.colwise().normalized());
    const double left = variances.sum() -
                        2 * std::real(next.cwiseProduct(crossed.conjugate()).sum()) + powers.sum();
    noise.setConstant(variances.size(),
                      std::max(left, kEpsilon * variances.sum()) / variances.size());
  }
  factors.span = deviations.asDiagonal() * su;
  factors.log_noise += noise.log();
  return discrepancy;
}

template <typename Scalar>
double converge(Context& context, const Mat<Scalar>& covariance, bool per_channel,
                Factors<Scalar>& factors) {
  const double tolerance =
      (per_channel ? kPerChannelTolerance : kEqualTolerance) * covariance.rows();
  const Array least = (kLeastUniqueness * covariance.diagonal().real().array()).log();
  double best = kInfinity, stretch = 1;
  Factors<Scalar> plain = factors, at_best = factors;
  for (int count = 0, calm = 0; count < kMostSweeps && calm < 4; ++count) {
    const Factors<Scalar> before = factors;
    const double discrepancy = sweep(context, covariance, per_channel, factors);
    if (stretch > 1 && !(discrepancy <= best)) {
      factors = plain;
      stretch = 1;
      continue;
    }
    calm = best - discrepancy < tolerance ? calm + 1 : 0;
    best = discrepancy;
    at_best = before;
    // The noise creeps, so its steps are stretched for as long as that helps.
    plain = factors;
    stretch *= 1.4;
    factors.log_noise =
        before.log_noise + (stretch * (plain.log_noise - before.log_noise)).min(2).max(-5);
    if (per_channel) factors.log_noise = factors.log_noise.max(least);
  }
  factors = at_best;
  return best;
}

}  // namespace

template <typename Scalar>
FactorPath fit_factors(Context& context, const Mat<Scalar>& covariance, Index max_order,
                       bool per_channel) {
  const Index n = covariance.rows();
  const Array variances = covariance.diagonal().real();
  Factors<Scalar> factors{Mat<Scalar>(n, 0), per_channel
                                                 ? Array(variances.log())
                                                 : Array::Constant(n, std::log(variances.mean()))};
  FactorPath path{Vector(max_order + 1), Matrix(max_order + 1, n)};
  path.discrepancies[0] = factors.log_noise.sum() + n;
  std::mt19937_64 engine;
  for (Index k = 0; k <= max_order; ++k) {
    if (k) {
      factors.span.conservativeResize(n, k);
      for (Index j = 0; j < n; ++j)
        factors.span(j, k - 1) = std::exp(factors.log_noise[j] / 2) * gaussian<Scalar>(engine);
      // A channel whose noise has collapsed cannot recover it, so each order reopens the question.
      if (per_channel)
        factors.log_noise =
            factors.log_noise.max(median(factors.log_noise - variances.log()) + variances.log());
      path.discrepancies[k] = converge(context, covariance, per_channel, factors);
    }
    const bool gained = k == 0 || path.discrepancies[k] <= path.discrepancies[k - 1];
    if (!gained) path.discrepancies[k] = path.discrepancies[k - 1];
    path.noise.row(k) = gained ? Vector(factors.log_noise.exp()) : Vector(path.noise.row(k - 1));
  }
  return path;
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
  Index k = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    Observations<Scalar> data(context, as_table(x), center);
    data.kept = varying;
    data.dimension = length(varying);
    const Floor floor = fit_floor(context, data, NoiseChoice::kEither);
    const Array logs = (floor.spectrum / floor.spectrum[0]).array().log().max(std::log(1e-15));
    const double moved = round ? (logs - previous).abs().mean() : 0;
    const bool has_noise = logs[k] > std::log(kNoiseless),
               wants_more = has_noise && std::min(floor.count, kMostImputed) > k;
    if (round && !wants_more && moved < kSettled) break;
    // A count that is far ahead is plain, and need not wait.
    if (wants_more && (moved < kSettled || (moved < 10 * kSettled && floor.count > k + 1))) ++k;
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
      loadings = (loadings * scales.asDiagonal()).rowwise().normalized();
    }
    const Vector powers = (spectrum.head(k).array() / (noise * data.freedom) - 1).max(kLeastPower);
    loadings = powers.cwiseSqrt().asDiagonal() * loadings;
    for (Index i = 0; i < x.rows(); ++i) {
      if (holes[i].empty()) continue;
      context.checkpoint();
      Vec<Scalar> seen = data.rows({i}, false).adjoint().cwiseProduct(scales);
      seen(holes[i]).setZero();
      const Mat<Scalar> hidden = loadings(Eigen::placeholders::all, holes[i]);
      Mat<Scalar> precision = -outer_product<Scalar>(hidden, hidden);
      precision.diagonal().array() += powers.array() + 1;
      const Mat<Scalar> root = ridged_cholesky<Scalar>(precision, 1e-16);
      // A cell's own numbers come first, so that they stay the same as the order changes.
      std::mt19937_64 own(0x9e3779b97f4a7c15ULL * (i + 1));
      const auto draw = [&](Index count) -> Vec<Scalar> {
        return Vec<Scalar>::NullaryExpr(count, [&] { return gaussian<Scalar>(own); });
      };
      Vec<Scalar> values = double(has_noise) * draw(hidden.cols());
      values += inner_product<Scalar>(
          hidden,
          solve_adjoint<Scalar>(root, solve_lower<Scalar>(root, product<Scalar>(loadings, seen)) +
                                          double(has_noise) * draw(k)));
      for (Index h = 0; h < values.size(); ++h) {
        const Index j = holes[i][h];
        x(i, varying[j]) = data.mean[varying[j]] + data.unit * conj(values[h]) / scales[j];
      }
    }
  }
  return x;
}

template FactorPath fit_factors(Context&, const Matrix&, Index, bool);
template FactorPath fit_factors(Context&, const Mat<Complex>&, Index, bool);
template Matrix completed(Context&, const Table<double>&, bool);
template Mat<Complex> completed(Context&, const Table<Complex>&, bool);

}  // namespace modelorder::rank
