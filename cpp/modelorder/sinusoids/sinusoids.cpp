#include "modelorder/sinusoids/sinusoids.hpp"

#include <algorithm>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/series/outliers.hpp"
#include "modelorder/sinusoids/drift.hpp"
#include "modelorder/sinusoids/search.hpp"

namespace modelorder::sinusoids {
namespace {

// Large outliers hide smaller ones.
constexpr int kOutlierRounds = 3;
// So few spikes are outliers even if tones could fit them. More may be a train of pulses.
constexpr Index kFewSpikes = 8;
constexpr double kDwarfing = 3;
// Bins. A line farther than this from every known frequency is another line.
constexpr double kUnlisted = 0.75;
// Cycles in the record that a look beyond the band may cover.
constexpr double kWidest = 1 << 20;

// A budget for MAP's path. Band-limited noise has level peaks too, and enough to take hours.
constexpr Index kFurthestPastBest = 64;

constexpr Step kOutliers{"sinusoids.outliers"};
constexpr Step kDrift{"sinusoids.drift"};

// In the caller's units.
template <typename Scalar>
Line as_line(const Fitter<Scalar>& fitter, const Tone& tone, Line line = {}) {
  const double span = fitter.sampling.span;
  line.frequency = fitter.frequency_of(tone);
  line.damping = 2 * kPi * tone.z.imag() / span;
  line.amplitude = tone.amplitude * fitter.record.unit;
  line.known = tone.known;
  line.frequency_error /= span;
  line.damping_error *= 2 * kPi / span;
  line.strength *= fitter.record.unit;
  line.rival /= span;
  return line;
}

template <typename Scalar>
double epoch_of(const Fitter<Scalar>& fitter) {
  return (fitter.options.epoch - fitter.sampling.origin) / fitter.sampling.span;
}

bool stronger(const Estimate& a, const Estimate& b) { return a.strength > b.strength; }

// Puts the lines that count first, strongest first, and returns their number.
template <typename Scalar>
Index rank_lines(const Fitter<Scalar>& fitter, std::vector<Estimate>& lines) {
  std::stable_sort(lines.begin(), lines.end(), stronger);
  const auto end = std::stable_partition(
      lines.begin(), lines.end(), [&](const Estimate& line) { return fitter.in_band(line.tone); });
  return std::count_if(lines.begin(), end, [&](const Estimate& line) {
    return line.strength >= fitter.options.faintest * lines[0].strength;
  });
}

template <typename Scalar>
Result report(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit,
              const std::vector<Estimate>& lines, Index order) {
  const Record<Scalar>& record = fitter.record;
  Result result;
  static_cast<TrendDomain&>(result) = TrendDomain(fitter.sampling);
  result.order = order;
  for (const Estimate& line : lines) result.lines.push_back(as_line(fitter, line.tone, line));
  for (const Tone& tone : fit.model.tones) result.tones.push_back(as_line(fitter, tone));
  result.trend = fit.model.trend.template cast<Complex>() * record.unit;
  if (result.trend.size()) result.trend[0] += record.mean();
  result.origin = record.sampling.origin;
  result.noise_deviation = record.unit * std::sqrt(fit.residual.squaredNorm() / record.y.size());
  result.noise_parameters = fit.model.noise->n_parameters;
  result.capped = fit.order() == kMostTones || fitter.is_spent();
  return result;
}

template <typename Scalar>
std::vector<Peak> peaks_in_band(Fitter<Scalar>& fitter, const Fit<Scalar>& fit) {
  std::vector<Peak> peaks;
  const Scan& scan = fitter.scan(fit);
  std::copy_if(scan.peaks.begin(), scan.peaks.end(), std::back_inserter(peaks),
               [&](const Peak& peak) { return fitter.in_band(peak.tone); });
  return peaks;
}

// The fit with one more tone in the band, whether or not it lowers the score.
template <typename Scalar>
FitPtr<Scalar> add_one(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Index counted) {
  const Options& options = fitter.options;
  const double span = fitter.sampling.span;
  std::vector<Peak> peaks;
  if (fitter.published && options.known.size()) {
    peaks.push_back({{options.known[counted] * span, 0, options.damped, counted}, 1});
  } else {
    peaks = peaks_in_band(fitter, fit);
  }
  if (peaks.empty()) {
    // An exact fit leaves no peak, and a narrow band may hold none. Spread the starts over it.
    const double low = std::max(options.low * span, fitter.domain.low);
    const double high = std::min(options.high * span, fitter.domain.high);
    const double share = std::fmod(0.618034 * (counted + 1), 1);
    peaks.push_back({{low + share * (high - low), 0, options.damped}, 1});
    for (Index j = options.known.size() - 1; j >= 0; --j) {
      const Tones& tones = fit.model.tones;
      if (std::none_of(tones.begin(), tones.end(), [&](const Tone& t) { return t.known == j; })) {
        peaks[0].tone = {options.known[j] * span, 0, options.damped, j};
      }
    }
  }
  return fitter.add_best(fit, peaks, kReporting);
}

// Scores fall by each counted line's margin, the widest first, and then rise by what each of the
// next peaks lacks.
template <typename Scalar>
Vector order_scores(Fitter<Scalar>& fitter, const Fit<Scalar>& fit,
                    const std::vector<Estimate>& lines, Index order, Index look_ahead) {
  // The margins are estimates, and must not contradict the search's refits.
  constexpr double kLeastStep = 0.1;
  const Record<Scalar>& record = fitter.record;
  Vector steps(order + look_ahead);
  for (Index j = 0; j < order; ++j) steps[j] = -std::max(lines[j].margin, kLeastStep);
  std::sort(steps.data(), steps.data() + order);
  const std::vector<Peak> peaks =
      fitter.is_exact(fit) ? std::vector<Peak>() : peaks_in_band(fitter, fit);
  const double faintest = order ? fitter.options.faintest * lines[0].strength : 0;
  for (Index j = 0; j < look_ahead; ++j) {
    double gain = 0;
    if (j < length(peaks)) {
      gain =
          std::min(peaks[j].gain / fitter.scan(fit).excess(peaks[j].tone.z.real()), 0.9 * fit.rss);
      if (order &&
          gain / (fit.rss / fitter.n_real) < 2 * lines[0].snr * abs2(faintest / lines[0].strength))
        gain = 0;
    }
    steps[order + j] = std::max(
        fitter.penalty(fit.model, fit.order() + j) + fitter.nats(fit.rss, -gain), kLeastStep);
  }
  Vector scores(steps.size() + 1);
  scores[order] =
      fit.score +
      fitter.n_real / 2 * (std::log(2 * kPi / fitter.n_real) + 2 * std::log(record.unit) + 1);
  for (Index j = order - 1; j >= 0; --j) scores[j] = scores[j + 1] - steps[j];
  for (Index j = order; j < steps.size(); ++j) scores[j + 1] = scores[j] + steps[j];
  return scores;
}

// The places in the caller's record of the outliers among these values.
template <typename Scalar>
Indices outliers_in(const Fitter<Scalar>& fitter, const Vec<Scalar>& values) {
  if (!fitter.context.takes(kOutliers)) return {};
  const Vec<Scalar> weighted = Noise<Scalar>(fitter.sampling).whitened(values);
  return fitter.sampling.sources_of(find_outliers<Scalar>(fitter.context, weighted));
}

// The outliers that need no fit to be seen: a few that dwarf every other, as the first crests
// of a decay do not.
template <typename Scalar>
Indices gross_outliers(const Fitter<Scalar>& fitter) {
  const Record<Scalar>& record = fitter.record;
  const Indices outliers = find_outliers<Scalar>(fitter.context, record.y);
  if (outliers.empty() || length(outliers) > kFewSpikes) return {};
  Array sizes = record.y.array().abs();
  const double least = sizes(outliers).minCoeff();
  sizes(outliers).setZero();
  return least > kDwarfing * sizes.maxCoeff() ? outliers_in(fitter, record.y) : Indices();
}

template <typename Scalar>
Model<Scalar> model_from(const Fitter<Scalar>& fitter, const Lines& lines) {
  Model<Scalar> model = fitter.empty_model();
  model.tones.clear();
  model.set_degree(fitter.max_degree);
  for (const Line& line : lines) {
    Tone& tone = model.tones.emplace_back();
    tone.z = Complex(line.frequency, line.damping / (2 * kPi)) * fitter.sampling.span;
    tone.amplitude = line.amplitude / fitter.record.unit;
    tone.decays = fitter.options.damped || line.damping != 0;
    tone.known = line.known;
    tone.pinned = !kIsComplex<Scalar> && tone.z.real() == fitter.domain.top;
  }
  return model;
}

// Fits in white noise, then in coloured if that is asked for or does better.
template <typename Scalar>
FitPtr<Scalar> fit_with_noise(Fitter<Scalar>& fitter, Model<Scalar> model) {
  const FitPtr<Scalar> white = fitter.fit(std::move(model), kReporting);
  const bool forced = fitter.options.noise == NoiseChoice::kColored;
  if (!white->colour.noise || !(forced || white->colour.score < white->score)) return white;
  model = white->model;
  model.noise = white->colour.noise;
  return fitter.fit(std::move(model), kReporting);
}

template <typename Wanted>
Lines lines_where(const Lines& lines, const Wanted& wanted) {
  Lines kept;
  for (const Line& line : lines) {
    if (wanted(line.frequency)) kept.push_back(line);
  }
  return kept;
}

// The lines that the default rule finds outside the band. Fitted always, they cannot leak into it.
template <typename Scalar>
Lines outside_band(Context& context, VecRef<Scalar> y, const Times& times, Options options) {
  if (options.known.size() || !(std::isfinite(options.low) || std::isfinite(options.high))) {
    return {};
  }
  options.min_order = 0;
  options.noise = NoiseChoice::kEither;
  return lines_where(select<Scalar>(context, y, times, options, 0).tones, [&](double frequency) {
    return frequency < options.low || frequency > options.high;
  });
}

template <typename Scalar>
Lines unlisted_lines(Context& context, VecRef<Scalar> y, const Times& times,
                     const Options& options) {
  if (options.known.size() == 0) return {};
  Options free = options;
  free.known.resize(0);
  free.min_order = 0;
  free.high = options.known.cwiseAbs().maxCoeff();
  free.low = -free.high;
  const Result found = select<Scalar>(context, y, times, free, 0);
  return lines_where(found.tones, [&](double frequency) {
    return (options.known.array() - frequency).abs().minCoeff() * 2 * found.half_span > kUnlisted;
  });
}

// Off the grid, a strong line beyond the search leaks into it, as aliases or as noise. If the
// residual shows one, returns the frequency that the search must reach; otherwise zero.
template <typename Scalar>
double reach_needed(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, VecRef<Scalar> y,
                    const Times& times, const Indices& outliers) {
  const Sampling& sampling = fitter.sampling;
  const Domain& domain = fitter.domain;
  if (sampling.cells || fitter.options.reach > 0 || fitter.options.known.size() ||
      fitter.is_exact(fit))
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
  Fit<Scalar> same = fit;
  same.scan.reset();
  for (const Peak& peak : wide.scan(same).peaks) {
    if (wide.nats(fit.rss, -std::min(peak.gain, 0.99 * fit.rss)) >
        -wide.penalty(fit.model, fit.order()))
      break;
    if (std::abs(peak.tone.z.real()) > domain.top) return wider.reach;
  }
  return 0;
}

// Whether fitting some number of the peaks that are left could win back so many nats. Among many
// equal tones each of the first few gains little, as the rest still count as noise. `each` is a
// tone's penalty.
template <typename Scalar>
bool may_regain(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double nats, double each,
                Index most) {
  // A peak's height leaves out what leaks to and from its neighbours.
  constexpr double kLeakage = 1.15;
  const std::vector<Peak> peaks = peaks_in_band(fitter, fit);
  double left = fit.rss;
  for (Index j = 1; j <= std::min(length(peaks), most); ++j) {
    left -= kLeakage * peaks[j - 1].gain;
    if (left <= 0 || fitter.nats(left, fit.rss - left) > nats + j * each) return true;
  }
  return false;
}

// Djuric 1998, eq. 34 and 55: half of ln N for an amplitude, and three halves for a frequency.
double map_penalty(double n_linear, double n_nonlinear, double n_samples) {
  return (n_linear + 3 * n_nonlinear) / 2 * std::log(n_samples);
}

template <typename Scalar>
void append_order(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Path& path) {
  constexpr Index c = kParts<Scalar>;
  const Record<Scalar>& record = fitter.record;
  const double n = record.y.size(), log_n = std::log(n), variance = fit.rss / n;
  const double linear = fit.model.n_linear(), nonlinear = length(fit.parameters);
  const double of_noise = c * fit.model.noise->n_parameters;
  const auto append = [](Vector& values, double value) {
    values.conservativeResize(values.size() + 1);
    values.tail<1>()[0] = value;
  };
  append(path.log_likelihood, gaussian_log_likelihood(fit.rss, n, c, record.unit) -
                                  c / 2.0 * fit.model.noise->log_determinant);
  append(path.n_parameters, linear + nonlinear + of_noise + 1);
  append(path.map_penalty, map_penalty(linear + of_noise, nonlinear, n));

  // Natural units: amplitudes in noise deviations, and radians per mean sample spacing.
  const double spacings = record.sampling.cells ? record.sampling.span : n;
  const double of_linear = log_determinant(fit.linear_factor) + linear * std::log(c);
  const double of_nonlinear = log_determinant(ridged_cholesky<double>(fit.reduced)) +
                              nonlinear * std::log(c * abs2(spacings / (2 * kPi)) / variance);
  append(path.log_determinant, of_linear + of_nonlinear + of_noise * log_n + std::log(c * n / 2));
  append(path.integrated_penalty, log_gamma(c * n / 2) - log_gamma((c * n - linear) / 2) +
                                      of_linear / 2 - linear / 2 * std::log(c * n) +
                                      map_penalty(of_noise, nonlinear, n));
  for (const Tone& tone : fit.model.tones) path.tones.push_back(as_line(fitter, tone));
}

}  // namespace

template <typename Scalar>
Path fit_orders(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
                const Stopping& stopping) {
  const Lines outside = outside_band<Scalar>(context, y, times, options);
  Fitter<Scalar> fitter(context, y, times, options, true);
  Path path;
  path.n_outside = length(outside);
  path.n_samples = fitter.record.y.size();
  FitPtr<Scalar> white = fitter.fit(model_from(fitter, outside), kReporting);
  FitPtr<Scalar> fit = white->colour.noise ? fit_with_noise(fitter, white->model) : white;
  const double each = stopping.by_map ? map_penalty(2, fitter.per_tone() - 2, path.n_samples)
                                      : stopping.per_parameter * fitter.per_tone();
  double least = kInfinity;
  for (Index order = 0, best = 0;; ++order) {
    append_order(fitter, *fit, path);
    const double score = order * each - path.log_likelihood[order];
    if (score < least || order <= options.min_order)
      std::tie(least, best) = std::pair(score, order);
    const Index room = (fitter.n_real - path.n_parameters[order]) / fitter.per_tone();
    if (room < 1 || (order >= options.min_order && fitter.is_exact(*fit))) break;
    if (order == stopping.last) break;
    if (each > 0 && order - best >= stopping.patience) {
      const Index most = std::min(stopping.last, best + kFurthestPastBest) - order;
      if (!stopping.by_map || !may_regain(fitter, *fit, score - least, each, most)) break;
    }
    fit = add_one(fitter, *fit, order);
    // Noise fitted beside a strong tone swallows it, so the white path is followed too.
    if (fit->is_coloured()) {
      white = add_one(fitter, *white, order);
      const FitPtr<Scalar> other = fit_with_noise(fitter, white->model);
      if (other->score < fit->score) fit = other;
    }
    if (options.faintest > 0 && order >= options.min_order) {
      std::vector<Estimate> lines = describe(fitter, *fit, 0);
      if (rank_lines(fitter, lines) <= order) break;
    }
  }
  return path;
}

template <typename Scalar>
Result select(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
              Index look_ahead) {
  const Lines unlisted = unlisted_lines<Scalar>(context, y, times, options);
  Indices outliers;
  for (int round = 0;; ++round) {
    Fitter<Scalar> fitter(context, y, times, options, false, outliers);
    if (round == 0 && !(outliers = gross_outliers(fitter)).empty()) continue;
    fitter.unlisted = model_from(fitter, unlisted).tones;
    auto [fit, rivals] = search(fitter);
    if (const double reach = reach_needed(fitter, *fit, y, times, outliers)) {
      Options wider = options;
      wider.reach = reach;
      return select<Scalar>(context, y, times, wider, look_ahead);
    }
    if (const Indices more = outliers_in(fitter, fit->residual);
        !more.empty() && round < kOutlierRounds && !fitter.is_exact(*fit) && !fitter.is_spent()) {
      outliers.insert(outliers.end(), more.begin(), more.end());
      std::sort(outliers.begin(), outliers.end());
      continue;
    }
    const double epoch = epoch_of(fitter);
    std::vector<Estimate> lines = describe(fitter, *fit, epoch);
    for (Index j = 0; j < fit->order(); ++j) lines[j].rival = rivals[j];
    if (!options.damped && options.known.size() == 0 && context.takes(kDrift)) {
      lines = merge_drifting(fitter, *fit, std::move(lines), epoch);
    }
    Index order = rank_lines(fitter, lines);
    if (order < options.min_order) {
      const auto in_band = [&](const Tone& tone) { return fitter.in_band(tone); };
      for (Index k = std::count_if(fit->model.tones.begin(), fit->model.tones.end(), in_band);
           k < options.min_order; ++k) {
        fit = add_one(fitter, *fit, k);
      }
      lines = describe(fitter, *fit, epoch);
      rank_lines(fitter, lines);
      order = options.min_order;
    }
    Result result = report(fitter, *fit, lines, order);
    result.scores = order_scores(fitter, *fit, lines, order, look_ahead);
    result.outliers = std::move(outliers);
    return result;
  }
}

template <typename Scalar>
Result refit(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
             const Lines& tones, Index n_outside, Index extra, bool published) {
  Fitter<Scalar> fitter(context, y, times, options, published);
  FitPtr<Scalar> fit = fit_with_noise(fitter, model_from(fitter, tones));
  for (Index i = 0; i < extra; ++i) fit = add_one(fitter, *fit, fit->order() - n_outside);
  std::vector<Estimate> lines = describe(fitter, *fit, epoch_of(fitter));
  std::rotate(lines.begin(), lines.begin() + n_outside, lines.end());
  std::stable_sort(lines.begin(), lines.end() - n_outside, stronger);
  return report(fitter, *fit, lines, fit->order() - n_outside);
}

MODELORDER_REAL_AND_COMPLEX(select);
MODELORDER_REAL_AND_COMPLEX(fit_orders);
MODELORDER_REAL_AND_COMPLEX(refit);

}  // namespace modelorder::sinusoids
