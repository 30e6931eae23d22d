#include "modelorder/rank/floor.hpp"

#include "modelorder/linalg.hpp"
#include "modelorder/rank/spectral.hpp"
#include "modelorder/special.hpp"

namespace modelorder::rank {
namespace {

// The scale of the log-gaps between components; fitted to simulated ones.
constexpr double kGapScale = 0.15;
// The prior of k > 0 is (k (p - k) / p) to this power: one component makes more likely, yet a floor remains.
constexpr double kCountPower = 1.5;
// Steps that take the signal out of each column's noise. Ten score the same.
constexpr int kSharpenings = 3;

// The centred log variance of each column's noise.
template <typename Scalar>
Array log_noise(Context& context, const Observations<Scalar>& data) {
  const Array energies = data.kept_energies().array() + kTiny;
  const Index n = energies.size();
  const Vector scales = energies.rsqrt();
  Mat<Scalar> gram = data.gram(context, scales);
  Array left(n);
  if (data.freedom >= 2 * n && !data.is_wide()) {
    // What regression on the others leaves still holds some signal. At the true variances psi, the
    // precision matrix P is nearly a projector: |P|^2 psi = diag P. That is noisy with few rows.
    const Mat<Scalar> root = invert_lower<Scalar>(ridged_cholesky<Scalar>(gram));
    const Mat<Scalar> precision = inner_product<Scalar>(root, root);
    const Matrix squares = precision.cwiseAbs2();
    const Array diagonal = precision.diagonal().real();
    Array psi = 1 / diagonal;
    for (int step = 0; step < kSharpenings; ++step) psi *= diagonal / (squares * psi.matrix()).array();
    left = (psi * diagonal).pow(1 - 2.0 * n / data.freedom) / diagonal;
  } else {
    // Too few rows to invert: use each column's leverage under a ridge at the noise level.
    const double ridge = std::max(median(hermitian_eigen<Scalar>(context, gram).head(data.n_eigenvalues())), 1e-14 * n);
    gram.diagonal().array() += ridge;
    const Mat<Scalar> root = invert_lower<Scalar>(ridged_cholesky<Scalar>(gram));
    if (data.is_wide()) {
      data.each_column_block(context, [&](Index first, Mat<Scalar>& block) {
        left.segment(first, block.cols()) = product<Scalar>(root, block).colwise().squaredNorm();
      });
      left /= energies;
    } else {
      left = 1 - ridge * root.colwise().squaredNorm().array();
    }
    left = left.max(kTiny) / (1 - left).max(kEpsilon);
  }
  const Array logs = (energies * left + kTiny).log();
  return logs - logs.mean();
}

}  // namespace

Vector wishart_evidence(const Vector& spectrum, double longer, Index parts) {
  const Index p = spectrum.size();
  const double h = parts / 2.0, s = parts + 1, a = h * (longer - p + 1);
  const Array logs = spectrum.array().log();
  Vector evidence(p);
  double rest = 0, selberg = 0;
  const double of_h = log_gamma(h), of_s = log_gamma(s);
  for (Index k = p - 1; k >= 0; --k) {
    const double freedom = h * (p - k) * (longer - k);
    rest += spectrum[k];
    selberg += log_gamma(h * (p - k)) - of_h + log_gamma(a + h * (p - 1 - k));
    evidence[k] = log_gamma(freedom) - freedom * std::log(rest) - selberg;
  }
  double removed = 0, log_gaps = 0, gaps = 0;
  for (Index k = 1; k < p; ++k) {
    removed += parts * log_repulsion(spectrum, k - 1) + a * logs[k - 1];
    const double gap = std::max(logs[k - 1] - logs[k], 1e-14), shape = 1 + (k - 1) * s;
    const double between = parts * log_gaps - (k - 1) * of_s + log_gamma(shape) + std::log(kGapScale) - shape * std::log(kGapScale + gaps);
    const double edge = std::log(2 * gap / std::pow(1 + gap, 3)) + kCountPower * std::log(double(k) * (p - k) / p);
    evidence[k] += gap > kTie ? between + edge - removed : -kInfinity;
    log_gaps += std::log(gap);
    gaps += gap;
  }
  return evidence;
}

template <typename Scalar>
Floor fit_floor(Context& context, const Observations<Scalar>& data, NoiseChoice choice) {
  constexpr Index parts = kParts<Scalar>;
  const Index n = length(data.kept), p = data.n_eigenvalues();
  Floor best;
  best.longer = std::max(data.freedom, data.dimension);
  double highest = -kInfinity;
  const auto consider = [&](NoiseModel noise, const Array& log_variances, double occam) {
    const Vector scales = (-log_variances / 2).exp();
    const Vector spectrum = data.spectrum(context, scales);
    Vector evidence = wishart_evidence(spectrum, best.longer, parts).array() + occam;
    // With a variance for each column, too many components cannot be told from noise (Ledermann).
    for (Index k = 1; k < p && noise != NoiseModel::kEqual; ++k) {
      if (parts * (n - k) * (n - k - 1) <= 2 * k) evidence[k] = -kInfinity;
    }
    Index count;
    const double top = evidence.maxCoeff(&count), total = top + std::log((evidence.array() - top).exp().sum());
    if (noise == NoiseModel::kEqual) best.count_if_equal = count;
    if (noise != NoiseModel::kOneColumn) best.scree = spectrum;
    if (total <= highest) return;
    highest = total;
    best.noise = noise;
    best.scales = scales;
    best.spectrum = spectrum;
    best.evidence = evidence;
    best.count = count;
  };
  // Where rows sum to zero, columns have no noise of their own.
  const bool may_differ = choice != NoiseChoice::kEqual && data.dimension == n && n > 1;
  if (choice != NoiseChoice::kUnequal || !may_differ) consider(NoiseModel::kEqual, Array::Zero(n), 0);
  if (!may_differ) return best;

  const Array logs = log_noise(context, data);
  const double information = parts * data.freedom / 2.0, spread = (1 + logs.square().sum()) / n;
  consider(NoiseModel::kUnequal, logs,
           log_gamma(n / 2.0) - n / 2.0 * std::log(kPi * n * spread) + (n - 1) / 2.0 * std::log(2 * kPi / (information + 1 / spread)));
  if (choice == NoiseChoice::kUnequal) return best;
  Index odd;
  const double typical = median(logs);
  (logs - typical).abs().maxCoeff(&odd);
  const double apart = logs[odd] - typical;
  consider(NoiseModel::kOneColumn, apart * (Vector::Unit(n, odd).array() - 1.0 / n),
           std::log(2 * kPi / information) / 2 - std::log(n * kPi * (1 + apart * apart)));
  return best;
}

template Floor fit_floor(Context&, const Observations<double>&, NoiseChoice);
template Floor fit_floor(Context&, const Observations<Complex>&, NoiseChoice);

}  // namespace modelorder::rank
