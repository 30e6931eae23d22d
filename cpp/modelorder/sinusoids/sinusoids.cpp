#include <numeric>

#include "modelorder/series/outliers.hpp"
#include "modelorder/sinusoids/report.hpp"
#include "modelorder/sinusoids/search.hpp"

namespace modelorder::sinusoids {
namespace {

// Large outliers hide smaller ones.
constexpr int kOutlierRounds = 3;
// So few spikes are outliers even if tones could fit them. More may be a train of pulses.
constexpr Index kFewSpikes = 8;
// A large model is not sought again for outliers with under this share of the residual's energy.
constexpr double kSlight = 0.2;
constexpr double kDwarfing = 3;
// Cycles in the record that a look beyond the band may cover.
constexpr double kWidest = 1 << 20;

// Orders whose score is within this many nats of the best have their neighbours fitted too.
constexpr double kPlausible = 4;
constexpr Effort kNeighbour{10, 0.3};

constexpr Step kOutliers{"sinusoids.outliers"};

// The places in the caller's record of the outliers among these values.
template <typename Scalar>
Indices outliers_in(const Fitter<Scalar>& fitter, Vec<Scalar> values, const Noise<Scalar>& noise) {
  if (!fitter.context.takes(kOutliers)) return {};
  if (noise.weight().size()) values.array() *= noise.weight();
  if (noise.gusts) values.array() *= noise.gusts->scale.min(1);
  if (noise.transient) values.array() *= noise.transient->scale;
  return fitter.sampling.sources_of(find_outliers<Scalar>(fitter.context, values));
}

template <typename Scalar>
double share_of(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit, const Indices& outliers) {
  return Vec<Scalar>(fitter.sampling.spread(fit.residual)(outliers)).squaredNorm() /
         fit.residual.squaredNorm();
}

// The outliers that need no fit to be seen: a few that dwarf every other, as the first crests
// of a decay do not.
template <typename Scalar>
Indices gross_outliers(const Fitter<Scalar>& fitter) {
  const Record<Scalar>& record = fitter.record;
  if (fitter.sampling.nuisance.size()) return {};
  // A decay is often padded with zeros, to draw a finer spectrum. They are no samples.
  const Index n = record.y.size();
  Index end = n;
  while (fitter.options.damped && end > 0 && record.y[end - 1] == -record.mean() / record.unit)
    --end;
  if (n - end >= std::max<Index>(kFewSpikes, n / 8) && end >= 4 * kFewSpikes) {
    Indices padding(n - end);
    std::iota(padding.begin(), padding.end(), end);
    return fitter.sampling.sources_of(std::move(padding));
  }
  const Indices outliers = find_outliers<Scalar>(fitter.context, record.y);
  if (outliers.empty() || length(outliers) > kFewSpikes) return {};
  Array sizes = record.y.array().abs();
  const double least = sizes(outliers).minCoeff();
  sizes(outliers).setZero();
  return least > kDwarfing * sizes.maxCoeff()
             ? outliers_in(fitter, record.y, Noise<Scalar>(fitter.sampling))
             : Indices();
}

// Off the grid, a strong line beyond the search leaks into it, as aliases or as noise. If the
// residual shows one, returns the frequency that the search must reach; otherwise zero.
template <typename Scalar>
double reach_needed(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, VecRef<Scalar> y,
                    const Times& times, const Indices& outliers) {
  const Sampling& sampling = fitter.sampling;
  const Domain& domain = fitter.domain;
  if (sampling.cells || fitter.options.reach > 0 || fitter.options.known.size() ||
      fitter.is_exact(fit) || fitter.is_costly(fit.model))
    return 0;
  // Aliases lie a sampling rate apart, which the shorter steps between samples reveal.
  Array steps = sampling.u.tail(sampling.size - 1) - sampling.u.head(sampling.size - 1);
  std::nth_element(steps.begin(), steps.begin() + steps.size() / 10, steps.end());
  const double top = std::min(
      {domain.top + 1 / (steps[steps.size() / 10] + kTiny), 3 * domain.top + 1000, kWidest});
  if (top <= domain.top) return 0;
  Options wider = fitter.options;
  wider.reach = top / sampling.span;
  Fitter<Scalar> wide(fitter.context, y, times, wider, false, outliers);
  for (const Peak& peak : wide.scanner(fitter.context, fit.model, fit.residual).peaks) {
    const double left = std::max(fit.rss - peak.gain, 0.01 * fit.rss);
    const double snr = peak.gain / (2 * fitter.score.variance(fit.model, left));
    if (fitter.score.rise(fit.model, left, fit.rss) <
        fitter.score.penalty(fit.model, peak.tone, snr))
      continue;
    if (std::abs(peak.tone.frequency()) > domain.top) return wider.reach;
  }
  return 0;
}

// The fit with one line in the band more, or one less, under the same noise.
template <typename Scalar>
FitPtr<Scalar> neighbour(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, const Indices& counted,
                         bool more) {
  if (more) return add_one(fitter, fit, length(counted), Renoise::kNothing, kNeighbour);
  Index weakest;
  Array(fitter.margins(fit)(counted)).minCoeff(&weakest);
  return fitter.fit(fit.model.without({counted[weakest]}), Renoise::kNothing, kRanking);
}

// Makes sure that the orders on both sides of the best have been fitted.
template <typename Scalar>
void fit_neighbours(Fitter<Scalar>& fitter) {
  const FitPtr<Scalar> best = fitter.best;
  for (const bool more : {false, true}) {
    for (FitPtr<Scalar> fit = best;
         fit->score < fitter.best->score + kPlausible && !fitter.is_spent();) {
      const Indices counted = fitter.counted(fit->model, fitter.options.faintest);
      const Index next = length(counted) + (more ? 1 : -1);
      if (next < 0 || next > kMostTones || (more && fitter.score.freedom(fit->model) < 6)) break;
      const bool is_met =
          next < length(fitter.least_scores) && fitter.least_scores[next] < kInfinity;
      if (more ? is_met : fitter.margins(*fit)(counted).minCoeff() > 3 * kPlausible) break;
      fit = neighbour(fitter, *fit, counted, more);
      if (length(fitter.counted(fit->model, fitter.options.faintest)) != next) break;
    }
  }
}

// Scores the models that drop the weakest lines and hold all else. The residual is orthogonal to
// every line, so its energy rises by exactly theirs.
template <typename Scalar>
void score_lower_orders(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Indices counted) {
  if (length(fit.members) < fit.order()) return;
  Indices dropped;
  Vector wave = Vector::Zero(fit.model.n_linear());
  while (!counted.empty()) {
    const Index j = dropped.emplace_back(counted.back()), row = fit.model.n_trend() + 2 * j;
    counted.pop_back();
    const Complex a = fit.model.tones[j].amplitude;
    wave += a.real() * fit.joint.linear_factor.row(row) +
            a.imag() * fit.joint.linear_factor.row(row + 1);
    const double value = fitter.score(fit.model.without(dropped), fit.rss + wave.squaredNorm());
    if (value > fit.score) fitter.note(length(counted), value);
  }
}

// From the best fit to one with exactly `order` lines in the band.
template <typename Scalar>
FitPtr<Scalar> with_order(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Index order) {
  Indices inside = fitter.counted(fit->model, 0);
  if (length(inside) > order) {
    const Array margins = fitter.margins(*fit);
    std::stable_sort(inside.begin(), inside.end(),
                     [&](Index a, Index b) { return margins[a] > margins[b]; });
    return fitter.fit(fit->model.without({inside.begin() + order, inside.end()}), Renoise::kNothing,
                      kReporting);
  }
  for (Index count = length(inside); count < order; ++count)
    fit = add_one(fitter, *fit, count, Renoise::kNothing);
  return fit;
}

// The lines in the band, and then those that have strayed from it, up to so many.
template <typename Scalar>
Indices first_lines(const Fitter<Scalar>& fitter, const Model<Scalar>& model, Index count) {
  Indices lines = fitter.counted(model, 0);
  for (Index j = model.order() - 1; j >= 0 && length(lines) < count; --j) {
    if (!fitter.in_band(model.tones[j])) lines.push_back(j);
  }
  lines.resize(count);
  return lines;
}

template <typename Scalar>
Result concluded(Fitter<Scalar>& fitter, Index order) {
  const Options& options = fitter.options;
  fit_neighbours(fitter);
  const FitPtr<Scalar> found = fitter.best;
  if (!found->joint.converged || found->joint.shortfall > kReporting.tolerance ||
      fitter.is_large(found->model))
    fitter.fit(found->model, Renoise::kNothing, kReporting);
  const FitPtr<Scalar> best = fitter.best;
  if (order >= 0) {
    const FitPtr<Scalar> fit = with_order(fitter, best, order);
    return report(fitter, *fit, first_lines(fitter, fit->model, order));
  }
  const Indices counted = fitter.counted(best->model, options.faintest);
  score_lower_orders(fitter, *best, counted);
  // Lines past the bound are there all the same, so the bound has their score.
  if (length(counted) > options.max_order) fitter.note(options.max_order, best->score);
  if (length(counted) < options.min_order)
    fitter.note(options.min_order, with_order(fitter, best, options.min_order)->score);
  Result result = report(fitter, *best, counted);
  result.scores = Vector::Map(fitter.least_scores.data(), length(fitter.least_scores)).array() +
                  fitter.n_real * (std::log(2 * kPi) / 2 + std::log(fitter.record.unit));
  return result;
}

}  // namespace

template <typename Scalar>
Result select(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
              Index order) {
  Indices outliers;
  for (int round = 0;; ++round) {
    Fitter<Scalar> fitter(context, y, times, options, false, outliers);
    if (round == 0 && !(outliers = gross_outliers(fitter)).empty()) continue;
    search(fitter);
    const FitPtr<Scalar> fit = fitter.best;
    if (const double reach = reach_needed(fitter, *fit, y, times, outliers)) {
      Options wider = options;
      wider.reach = reach;
      return select<Scalar>(context, y, times, wider, order);
    }
    if (const Indices more = outliers_in(fitter, fit->residual, fit->model.noise);
        !more.empty() && round < kOutlierRounds && !fitter.is_exact(*fit) && !fitter.is_spent() &&
        (!fitter.is_costly(fit->model) || share_of(fitter, *fit, more) > kSlight)) {
      outliers.insert(outliers.end(), more.begin(), more.end());
      std::sort(outliers.begin(), outliers.end());
      continue;
    }
    Result result = concluded(fitter, order);
    result.outliers = std::move(outliers);
    return result;
  }
}

MODELORDER_REAL_AND_COMPLEX(select);

}  // namespace modelorder::sinusoids
