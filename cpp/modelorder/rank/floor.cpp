#include "modelorder/rank/floor.hpp"

#include "modelorder/base/special.hpp"
#include "modelorder/rank/spectral.hpp"

namespace modelorder::rank {
namespace {

// The scale of the log-gaps between components.
constexpr Fitted kGapScale{"rank.gap_scale", 0.15};
// The prior of k > 0 is (k (p - k) / p) to this power: one component suggests more, but not p.
constexpr Fitted kCountPower{"rank.count_power", 1.5};
// Rounds of ridge regression, each in the scales that the last one found.
constexpr int kRidgeRounds = 2;
// Nats of variance, from the median. A column whose noise is farther off is in another unit, and is
// brought to this distance. Otherwise it would be all that the table as given shows.
constexpr double kFarthestNoise = 5;
constexpr Step kUnequalNoise{"rank.unequal_noise"};
constexpr Step kOddColumn{"rank.odd_column"};

// The centred log variance of each column's noise.
Array log_noise(ScaledColumns& columns) {
  Array logs = columns.unshared().log();
  if (logs.size()) return logs - logs.mean();
  // Too few rows to invert: use each column's leverage under a ridge at the noise level.
  Vector scales = columns.standardising();
  for (int round = 0; round < kRidgeRounds; ++round) {
    const Axes& axes = columns.axes(scales);
    const Array shares =
        leverages(axes.values, axes.shares, columns.energies * scales.array().square());
    logs = (shares.max(kEpsilon) / (1 - shares).max(kEpsilon)).log() - 2 * scales.array().log();
    logs -= logs.mean();
    scales = (-logs / 2).exp();
  }
  return logs;
}

enum Noise { kEqual, kUnequal, kOneColumn };

struct Hypotheses {
  std::vector<Noise> noises;
  std::vector<Vector> scales;  // of geometric mean one
  std::vector<double> occams;  // ln of the prior mass that the scales' posterior takes up

  void add(Noise noise, Vector own, double occam) {
    noises.push_back(noise);
    scales.push_back(std::move(own));
    occams.push_back(occam);
  }
};

Hypotheses hypotheses(Context& context, ScaledColumns& columns, ColumnNoise choice) {
  const Index n = columns.energies.size();
  Hypotheses all;
  const bool may_differ = choice != ColumnNoise::kEqual && n > 1 && context.takes(kUnequalNoise);
  if (!may_differ) {
    all.add(kEqual, Vector::Ones(n), 0);
    return all;
  }

  const Array logs = log_noise(columns), from_typical = logs - median(logs);
  const Array apart = from_typical.min(kFarthestNoise).max(-kFarthestNoise),
              excess = from_typical - apart;
  const Vector given = ((excess.mean() - excess) / 2).exp();
  if (choice != ColumnNoise::kUnequal) all.add(kEqual, given, 0);
  const double information = columns.parts * columns.freedom / 2.0,
               spread = (1 + logs.square().sum()) / n;
  all.add(kUnequal, (-logs / 2).exp(),
          log_gamma(n / 2.0) - n / 2.0 * std::log(kPi * n * spread) +
              (n - 1) / 2.0 * std::log(2 * kPi / (information + 1 / spread)));
  if (choice == ColumnNoise::kUnequal || columns.is_partial || !context.takes(kOddColumn))
    return all;

  Index odd;
  from_typical.abs().maxCoeff(&odd);
  Vector scales = given * std::exp(apart[odd] / (2 * n));
  scales[odd] *= std::exp(-apart[odd] / 2);
  all.add(kOneColumn, scales,
          std::log(2 * kPi / information) / 2 - std::log(n * kPi * (1 + abs2(apart[odd]))));
  return all;
}

}  // namespace

Vector wishart_evidence(const Context& context, const Vector& spectrum, double longer, Index parts,
                        Index most) {
  const Index p = spectrum.size(), last = std::min(most, p - 1);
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
  evidence.tail(p - 1 - last).setConstant(-kInfinity);
  for (Index k = 1; k <= last; ++k) {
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

Floor fit_floor(Context& context, ScaledColumns& columns, ColumnNoise choice, bool with_axes) {
  const Index n = columns.energies.size();
  const Hypotheses all = hypotheses(context, columns, choice);
  for (Index i = 0; with_axes && i < length(all.scales); ++i) {
    if (all.noises[i] != kOneColumn) columns.axes(all.scales[i]);
  }
  const std::vector<Vector> spectra = columns.spectra(all.scales);

  Floor floor;
  Matrix evidence(spectra[0].size(), length(spectra));
  double highest = -kInfinity, totals[3] = {-kInfinity, -kInfinity, -kInfinity};
  for (Index i = 0; i < length(spectra); ++i) {
    const Noise noise = all.noises[i];
    evidence.col(i) =
        wishart_evidence(context, spectra[i], columns.longer(), columns.parts, columns.most_counted)
            .array() +
        all.occams[i];
    for (Index k = 1; k < evidence.rows() && noise != kEqual; ++k) {
      if (!is_identified(k, n, columns.parts)) evidence(k, i) = -kInfinity;
    }
    Index count;
    evidence.col(i).maxCoeff(&count);
    totals[noise] = log_sum(evidence.col(i));
    if (noise == kEqual) floor.count_if_equal = count, floor.given_scales = all.scales[i];
    if (noise != kOneColumn) floor.own_scales = all.scales[i];
    if (i && !(totals[noise] > highest)) continue;
    highest = totals[noise];
    floor.scales = all.scales[i];
    floor.spectrum = spectra[i];
    floor.count = count;
  }
  floor.log_probabilities =
      evidence.rowwise().redux([](double a, double b) { return log_add(a, b); });
  floor.log_probabilities.array() -= log_sum(floor.log_probabilities);
  if (length(spectra) > 1) {
    floor.equal_log_odds = totals[kEqual] - totals[kUnequal];
    floor.odd_log_odds =
        length(spectra) > 2 ? totals[kOneColumn] - totals[kUnequal] : floor.equal_log_odds;
  }
  return floor;
}

}  // namespace modelorder::rank
