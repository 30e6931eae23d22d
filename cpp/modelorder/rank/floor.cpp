#include "modelorder/rank/floor.hpp"

#include "modelorder/base/eigenvalues.hpp"
#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/rank/spectral.hpp"

namespace modelorder::rank {
namespace {

// The scale of the log-gaps between components.
constexpr Fitted kGapScale{"rank.gap_scale", 0.15};
// The prior of k > 0 is (k (p - k) / p) to this power: one component suggests more, but not p.
constexpr Fitted kCountPower{"rank.count_power", 1.5};
// Steps that take the signal out of each column's noise.
constexpr Fitted kSharpenings{"rank.sharpenings", 3};
constexpr Step kUnequalNoise{"rank.unequal_noise"};
constexpr Step kOddColumn{"rank.odd_column"};

// The centred log variance of each column's noise.
template <typename Scalar>
Array log_noise(Context& context, const Observations<Scalar>& data) {
  const Array energies = data.kept_energies().array() + kTiny;
  const Index n = energies.size();
  Mat<Scalar> gram = data.gram(context, data.standardising());
  Array left(n);
  if (data.freedom >= 2 * n && !data.is_wide()) {
    // What regression on the others leaves still holds some signal. At the true variances psi, the
    // precision matrix P is nearly a projector: |P|^2 psi = diag P. That is noisy with few rows.
    const Mat<Scalar> root = invert_lower<Scalar>(ridged_cholesky<Scalar>(gram));
    const Mat<Scalar> precision = inner_product<Scalar>(root, root);
    const Matrix squares = precision.cwiseAbs2();
    const Array diagonal = precision.diagonal().real();
    Array psi = 1 / diagonal;
    for (int step = 0; step < context.value(kSharpenings); ++step)
      psi *= diagonal / product<double>(squares, psi.matrix()).array();
    left = (psi * diagonal).pow(1 - 2.0 * n / data.freedom) / diagonal;
  } else {
    // Too few rows to invert: use each column's leverage under a ridge at the noise level.
    const double ridge = std::max(
        median(hermitian_eigen<Scalar>(context, gram).head(data.n_eigenvalues())), 1e-14 * n);
    gram.diagonal().array() += ridge;
    const Mat<Scalar> root = invert_lower<Scalar>(ridged_cholesky<Scalar>(gram));
    if (data.is_wide()) {
      data.each_column_block(context, [&](Index first, Mat<Scalar>& block) {
        // The root is triangular, so its first rows need only the first half of each column.
        const Index half = root.rows() / 2;
        left.segment(first, block.rows()) =
            outer_product<Scalar>(block.leftCols(half), root.topLeftCorner(half, half))
                .rowwise()
                .squaredNorm() +
            outer_product<Scalar>(block, root.bottomRows(root.rows() - half))
                .rowwise()
                .squaredNorm();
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

template <typename Scalar>
struct Hypothesis {
  NoiseModel noise;
  Vector scales;  // of geometric mean one
  Mat<Scalar> gram;
  double occam;  // ln of the prior mass that the scales' posterior takes up
};

template <typename Scalar>
std::vector<Hypothesis<Scalar>> hypotheses(Context& context, const Observations<Scalar>& data,
                                           ColumnNoise choice) {
  const Index n = length(data.kept);
  std::vector<Hypothesis<Scalar>> all;
  // Where rows sum to zero, columns have no noise of their own.
  const bool may_differ =
      choice != ColumnNoise::kEqual && data.dimension == n && n > 1 && context.takes(kUnequalNoise);
  if (choice != ColumnNoise::kUnequal || !may_differ) {
    all.push_back({NoiseModel::kEqual, Vector::Ones(n), data.gram(context, Vector::Ones(n)), 0});
  }
  if (!may_differ) return all;

  const Array logs = log_noise(context, data);
  const double information = kParts<Scalar> * data.freedom / 2.0,
               spread = (1 + logs.square().sum()) / n;
  Vector scales = (-logs / 2).exp();
  all.push_back({NoiseModel::kUnequal, scales, data.gram(context, scales),
                 log_gamma(n / 2.0) - n / 2.0 * std::log(kPi * n * spread) +
                     (n - 1) / 2.0 * std::log(2 * kPi / (information + 1 / spread))});
  if (choice == ColumnNoise::kUnequal || !context.takes(kOddColumn)) return all;

  Index odd;
  const double typical = median(logs);
  (logs - typical).abs().maxCoeff(&odd);
  const double apart = logs[odd] - typical;
  scales.setConstant(std::exp(apart / (2 * n)));
  scales[odd] *= std::exp(-apart / 2);
  all.push_back({NoiseModel::kOneColumn, scales, data.gram(context, scales),
                 std::log(2 * kPi / information) / 2 - std::log(n * kPi * (1 + apart * apart))});
  return all;
}

}  // namespace

Vector wishart_evidence(const Context& context, const Vector& spectrum, double longer,
                        Index parts) {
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
  const double gap_scale = context.value(kGapScale), count_power = context.value(kCountPower);
  double removed = 0, log_gaps = 0, gaps = 0;
  for (Index k = 1; k < p; ++k) {
    removed += parts * log_repulsion(spectrum, k - 1) + a * logs[k - 1];
    const double gap = std::max(logs[k - 1] - logs[k], 1e-14), shape = 1 + (k - 1) * s;
    const double between = parts * log_gaps - (k - 1) * of_s + log_gamma(shape) +
                           std::log(gap_scale) - shape * std::log(gap_scale + gaps);
    const double edge =
        std::log(2 * gap / std::pow(1 + gap, 3)) + count_power * std::log(double(k) * (p - k) / p);
    evidence[k] += gap > kTie ? between + edge - removed : -kInfinity;
    log_gaps += std::log(gap);
    gaps += gap;
  }
  return evidence;
}

template <typename Scalar>
Floor fit_floor(Context& context, const Observations<Scalar>& data, ColumnNoise choice) {
  constexpr Index parts = kParts<Scalar>;
  const Index n = length(data.kept), p = data.n_eigenvalues();
  const std::vector<Hypothesis<Scalar>> all = hypotheses(context, data, choice);
  std::vector<const Mat<Scalar>*> grams;
  for (const Hypothesis<Scalar>& hypothesis : all) grams.push_back(&hypothesis.gram);
  const Matrix spectra = eigenvalues_together(context, grams);

  Floor best;
  best.longer = std::max(data.freedom, data.dimension);
  double highest = -kInfinity;
  for (Index i = 0; i < length(all); ++i) {
    const NoiseModel noise = all[i].noise;
    const Vector spectrum = data.leading(spectra.col(i));
    Vector evidence =
        wishart_evidence(context, spectrum, best.longer, parts).array() + all[i].occam;
    for (Index k = 1; k < p && noise != NoiseModel::kEqual; ++k) {
      if (!is_identified(k, n, parts)) evidence[k] = -kInfinity;
    }
    Index count;
    const double top = evidence.maxCoeff(&count),
                 total = top + std::log((evidence.array() - top).exp().sum());
    if (noise == NoiseModel::kEqual) best.count_if_equal = count;
    if (noise != NoiseModel::kOneColumn) best.scree = spectrum;
    if (i && !(total > highest)) continue;
    highest = total;
    best.noise = noise;
    best.scales = all[i].scales;
    best.spectrum = spectrum;
    best.evidence = evidence;
    best.count = count;
  }
  return best;
}

MODELORDER_REAL_AND_COMPLEX(fit_floor);

}  // namespace modelorder::rank
