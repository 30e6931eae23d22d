#include "modelorder/rank/ordinal.hpp"

#include <algorithm>
#include <map>

#include "modelorder/base/linalg.hpp"

namespace modelorder::rank {
namespace {

// A column with more values is as good as continuous. With under four rows a level, any might be.
constexpr Index kMostLevels = 12, kLeastRows = 4 * kMostLevels;
constexpr Index kTerms = 12;  // of Mehler's series
constexpr int kNewtonSteps = 5;
// The series converges too slowly beyond this.
constexpr double kMostCorrelation = 0.98;
// Below this eigenvalue the scores are all but dependent, and no latent scale would explain it.
constexpr double kSingular = 1e-6;

double normal_density(double x) { return std::exp(-x * x / 2) / std::sqrt(2 * kPi); }

// Newton's method from the centre approaches the root from one side.
double normal_quantile(double below) {
  const double tail = std::min(below, 1 - below);
  double x = 0;
  for (double step = 1; step > 1e-10; x += step)
    step = (std::erfc(x / std::sqrt(2)) / 2 - tail) / normal_density(x);
  return below < 0.5 ? -x : x;
}

Coding coding_of(Index column, const std::map<double, double>& counts) {
  const Index count = length(counts);
  Coding coding{column, {}, Array(count), Array(kTerms), 0, 0};
  Array shares(count);
  for (const auto& [level, times] : counts) {
    shares[length(coding.levels)] = times;
    coding.levels.push_back(level);
  }
  shares /= shares.sum();
  const auto levels = Array::Map(coding.levels.data(), count);
  coding.mean = (shares * levels).sum();
  coding.deviation = (shares.sqrt() * (levels - coding.mean)).matrix().stableNorm();

  // At each cut, the density times He_m / sqrt(m!), which is zero at both ends.
  Array cuts = Array::Zero(count + 1), term = cuts, before = cuts;
  for (Index i = 1; i < count; ++i) {
    cuts[i] = normal_quantile(shares.head(i).sum());
    term[i] = normal_density(cuts[i]);
  }
  coding.scores = (term.head(count) - term.tail(count)) / shares;
  coding.scores /= std::sqrt((shares * coding.scores.square()).sum());
  for (Index m = 0; m < kTerms; ++m) {
    coding.hermite[m] =
        (coding.scores * (term.head(count) - term.tail(count))).sum() / std::sqrt(m + 1);
    before = (cuts * term - std::sqrt(m) * before) / std::sqrt(m + 1);
    term.swap(before);
  }
  return coding;
}

// Solves r = sum of terms[m] rho^(m + 1), and keeps the linear term. The slope is never taken to be
// less than that term's, so that an empty cell cannot send rho to one.
double attenuated(double r, const Eigen::Array<double, kTerms, 1>& terms) {
  double rho = r;
  for (int step = 0; step < kNewtonSteps; ++step) {
    double value = 0, slope = 0;
    for (Index m = kTerms - 1; m >= 0; --m) {
      value = terms[m] + rho * value;
      slope = (m + 1) * terms[m] + rho * slope;
    }
    rho = std::clamp(rho + (r - rho * value) / std::max(slope, terms[0]), -kMostCorrelation,
                     kMostCorrelation);
  }
  return terms[0] * rho;
}

}  // namespace

std::vector<Coding> codings(const Table<double>& table, const Indices& kept) {
  std::vector<Coding> all;
  if (table.rows() < std::max(2 * length(kept), kLeastRows)) return all;
  for (const Index j : kept) {
    double levels[kMostLevels + 1], times[kMostLevels + 1] = {};
    Index count = 0;
    for (Index i = 0; i < table.rows() && count <= kMostLevels; ++i) {
      if (is_missing(levels[count] = table(i, j))) continue;
      const Index place = std::find(levels, levels + count, levels[count]) - levels;
      ++times[place];
      count += place == count;
    }
    if (count < 2 || count > kMostLevels) continue;
    std::map<double, double> counts;
    for (Index i = 0; i < count; ++i) counts[levels[i]] = times[i];
    all.push_back(coding_of(j, counts));
  }
  if (all.size() < 2) all.clear();
  return all;
}

Matrix normal_scores(const Table<double>& table, const std::vector<Coding>& all) {
  Matrix scored = table;
  for (const Coding& coding : all) {
    for (double& cell : scored.col(coding.column)) {
      const Index place =
          std::find(coding.levels.begin(), coding.levels.end(), cell) - coding.levels.begin();
      // A cell that was filled in has no level.
      if (place < coding.scores.size())
        cell = coding.mean + coding.deviation * coding.scores[place];
    }
  }
  return scored;
}

void make_polychoric(Context& context, Observations<double>& scores,
                     const std::vector<Coding>& all) {
  const Index n = length(scores.kept);
  Matrix correlations = scores.gram(context, scores.standardising());
  const double least = hermitian_eigen(context, correlations)[n - 1];
  if (least < kSingular) return;
  Eigen::Array<double, kTerms, Eigen::Dynamic> hermite = Eigen::ArrayXXd::Zero(kTerms, n);
  hermite.row(0) = 1;
  for (const Coding& coding : all) {
    const auto place = std::lower_bound(scores.kept.begin(), scores.kept.end(), coding.column);
    hermite.col(place - scores.kept.begin()) = coding.hermite;
  }
  for (Index j = 0; j < n; ++j) {
    context.checkpoint();
    for (Index i = j + 1; i < n; ++i) {
      if (hermite(0, i) < 1 && hermite(0, j) < 1)
        correlations(i, j) = attenuated(correlations(i, j), hermite.col(i) * hermite.col(j));
    }
  }
  mirror(correlations);
  // Cell by cell, the matrix need not be definite.
  Matrix lowered = correlations - least / 2 * Matrix::Identity(n, n), axes;
  if (!cholesky(lowered)) {
    const Vector values = hermitian_eigen(context, correlations, &axes).cwiseMax(least / 2);
    correlations = outer_product<double>(axes * values.asDiagonal(), axes);
  }
  const Vector sizes = scores.kept_energies().cwiseSqrt();
  scores.scatter(scores.kept, scores.kept) = sizes.asDiagonal() * correlations * sizes.asDiagonal();
  scores.energies = scores.scatter.diagonal();
}

}  // namespace modelorder::rank
