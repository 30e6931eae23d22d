#include "modelorder/sinusoids/sinusoids.hpp"

#include <algorithm>

#include "modelorder/linalg.hpp"
#include "modelorder/sinusoids/drift.hpp"
#include "modelorder/sinusoids/search.hpp"
#include "modelorder/special.hpp"
#include "modelorder/wild.hpp"

namespace modelorder::sinusoids {
namespace {

// Large wild samples hide smaller ones.
constexpr int kWildRounds = 3;
// So few spikes are wild even if tones could fit them. More may be a train of pulses.
constexpr Index kFewSpikes = 8;
constexpr double kTowering = 3;
// Bins. A line farther than this from every known frequency is another line.
constexpr double kUnlisted = 0.75;
// Cycles in the record that a look beyond the band may cover.
constexpr double kWidest = 1 << 20;

template <typename Scalar>
Eigen::Matrix<double, 1, kToneColumns> tone_row(const Fitter<Scalar>& fitter, const Tone& tone) {
  const Complex a = tone.amplitude * fitter.record.unit;
  return {fitter.frequency_of(tone), 2 * kPi * tone.z.imag() / fitter.record.sampling.span,
          a.real(), a.imag(), double(tone.known)};
}

template <typename Scalar>
Matrix tone_table(const Fitter<Scalar>& fitter, const Tones& tones) {
  Matrix table(length(tones), Index(kToneColumns));
  for (Index j = 0; j < length(tones); ++j) table.row(j) = tone_row(fitter, tones[j]);
  return table;
}

template <typename Scalar>
double epoch_of(const Fitter<Scalar>& fitter, const Times& times) {
  return (times.epoch - fitter.record.sampling.origin) / fitter.record.sampling.span;
}

bool stronger(const Line& a, const Line& b) { return a.strength > b.strength; }

// Puts the lines that count first, strongest first, and returns their number.
template <typename Scalar>
Index rank_lines(const Fitter<Scalar>& fitter, std::vector<Line>& lines) {
  std::stable_sort(lines.begin(), lines.end(), stronger);
  const auto end = std::stable_partition(
      lines.begin(), lines.end(), [&](const Line& line) { return fitter.in_band(line.tone); });
  return std::count_if(lines.begin(), end, [&](const Line& line) {
    return line.strength >= fitter.options.faintest * lines[0].strength;
  });
}

template <typename Scalar>
Result report(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit, const std::vector<Line>& lines,
              Index order) {
  const Record<Scalar>& record = fitter.record;
  const double span = record.sampling.span;
  Result result;
  result.order = order;
  result.lines.resize(length(lines), kLineColumns);
  for (Index j = 0; j < length(lines); ++j) {
    const Line& line = lines[j];
    result.lines.row(j) << tone_row(fitter, line.tone), line.frequency_error / span,
        2 * kPi * line.decay_error / span, line.amplitude_error, line.phase_error, line.snr,
        line.margin, line.rival / span, double(line.drifting);
  }
  result.tones = tone_table(fitter, fit.model.tones);
  result.trend = fit.model.trend.template cast<Complex>() * record.unit;
  if (result.trend.size()) result.trend[0] += record.mean;
  result.origin = record.sampling.origin;
  result.centre = result.origin + span * record.sampling.centre;
  result.half_span = span / 2;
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

// The fit with one more tone in the band, whether or not it pays.
template <typename Scalar>
FitPtr<Scalar> add_one(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Index counted) {
  const Options& options = fitter.options;
  const double span = fitter.record.sampling.span;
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
Vector ladder(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, const std::vector<Line>& lines,
              Index order, Index look_ahead) {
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
        fitter.price(fit.model, fit.order() + j) + fitter.nats(fit.rss, -gain), kLeastStep);
  }
  Vector scores(steps.size() + 1);
  scores[order] =
      fit.cost +
      fitter.n_real / 2 * (std::log(2 * kPi / fitter.n_real) + 2 * std::log(record.unit) + 1);
  for (Index j = order - 1; j >= 0; --j) scores[j] = scores[j + 1] - steps[j];
  for (Index j = order; j < steps.size(); ++j) scores[j + 1] = scores[j] + steps[j];
  return scores;
}

// The places in the caller's record of the wild ones among these values.
template <typename Scalar>
Indices wild_places(const Sampling& sampling, const Vec<Scalar>& values) {
  Indices wild = wild_samples<Scalar>(Noise<Scalar>().whitened(sampling, values));
  if (!sampling.source.empty()) {
    for (Index& i : wild) i = sampling.source[i];
  }
  return wild;
}

// The wild samples that need no fit to be seen: a few that dwarf every other, as the first crests
// of a decay do not.
template <typename Scalar>
Indices towering_spikes(const Record<Scalar>& record) {
  const Indices wild = wild_samples<Scalar>(record.y);
  if (wild.empty() || length(wild) > kFewSpikes) return {};
  Array sizes = record.y.array().abs();
  const double least = sizes(wild).minCoeff();
  sizes(wild).setZero();
  return least > kTowering * sizes.maxCoeff() ? wild_places(record.sampling, record.y) : Indices();
}

template <typename Scalar>
Model<Scalar> model_from(const Fitter<Scalar>& fitter, MatRef<double> table) {
  Model<Scalar> model = fitter.empty_model();
  model.tones.clear();
  model.set_degree(fitter.max_degree);
  for (Index j = 0; j < table.rows(); ++j) {
    const Vector row = table.row(j);
    const Complex z =
        Complex(row[kFrequency], row[kDamping] / (2 * kPi)) * fitter.record.sampling.span;
    model.tones.push_back(
        {z, Complex(row[kReal], row[kImaginary]) / fitter.record.unit,
         fitter.options.damped || z.imag() != 0, Index(row[kKnownIndex]),
         !kIsComplex<Scalar> && row[kKnownIndex] < 0 && z.real() == fitter.record.sampling.top});
  }
  return model;
}

// Fits in white noise, then in coloured if that is asked for or does better.
template <typename Scalar>
FitPtr<Scalar> fit_with_noise(Fitter<Scalar>& fitter, Model<Scalar> model) {
  const FitPtr<Scalar> white = fitter.fit(std::move(model), kReporting);
  const bool forced = fitter.options.noise == NoiseChoice::kColored;
  if (!white->colour.noise || !(forced || white->colour.cost < white->cost)) return white;
  model = white->model;
  model.noise = white->colour.noise;
  return fitter.fit(std::move(model), kReporting);
}

template <typename Wanted>
Matrix rows_where(const Matrix& tones, const Wanted& wanted) {
  Indices rows;
  for (Index j = 0; j < tones.rows(); ++j) {
    if (wanted(tones(j, kFrequency))) rows.push_back(j);
  }
  return tones(rows, Eigen::placeholders::all);
}

// The lines that the default rule finds outside the band. Fitted always, they cannot leak into it.
template <typename Scalar>
Matrix outside_band(Context& context, VecRef<Scalar> y, const Times& times, Options options) {
  if (options.known.size() || !(std::isfinite(options.low) || std::isfinite(options.high))) {
    return Matrix(0, Index(kToneColumns));
  }
  options.min_order = 0;
  options.noise = NoiseChoice::kEither;
  return rows_where(find<Scalar>(context, y, times, options, 0).tones, [&](double frequency) {
    return frequency < options.low || frequency > options.high;
  });
}

template <typename Scalar>
Matrix unlisted_lines(Context& context, VecRef<Scalar> y, const Times& times,
                      const Options& options) {
  if (options.known.size() == 0) return Matrix(0, Index(kToneColumns));
  Options free = options;
  free.known.resize(0);
  free.min_order = 0;
  free.high = options.known.cwiseAbs().maxCoeff();
  free.low = -free.high;
  const Result found = find<Scalar>(context, y, times, free, 0);
  return rows_where(found.tones, [&](double frequency) {
    return (options.known.array() - frequency).abs().minCoeff() * 2 * found.half_span > kUnlisted;
  });
}

// Off the grid, a strong line beyond the search leaks into it, as aliases or as noise. If the
// residual shows one, returns the frequency that the search must reach; otherwise zero.
template <typename Scalar>
double reach_needed(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, VecRef<Scalar> y,
                    const Times& times, const Indices& wild) {
  const Sampling& sampling = fitter.record.sampling;
  if (sampling.cells || fitter.options.reach > 0 || fitter.options.known.size() ||
      fitter.is_exact(fit))
    return 0;
  // Aliases lie a sampling rate apart, which the shorter steps between samples reveal.
  Array steps = sampling.u.tail(sampling.size() - 1) - sampling.u.head(sampling.size() - 1);
  std::nth_element(steps.begin(), steps.begin() + steps.size() / 10, steps.end());
  const double top = std::min(
      {sampling.top + 1 / (steps[steps.size() / 10] + kTiny), 3 * sampling.top + 1000, kWidest});
  if (top <= sampling.top) return 0;
  Options wider = fitter.options;
  wider.reach = top / sampling.span;
  Fitter<Scalar> wide(fitter.context, make_record<Scalar>(y, times, wider, wild), wider, false);
  Fit<Scalar> same = fit;
  same.scan.reset();
  for (const Peak& peak : wide.scan(same).peaks) {
    if (wide.nats(fit.rss, -std::min(peak.gain, 0.99 * fit.rss)) >
        -wide.price(fit.model, fit.order()))
      break;
    if (std::abs(peak.tone.z.real()) > sampling.top) return wider.reach;
  }
  return 0;
}

// Whether fitting some number of the peaks that are left could win back so many nats. Among many
// equal tones each of the first few gains little, as the rest still count as noise. `penalty`
// starts at this fit's order.
template <typename Scalar>
bool may_regain(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, VecRef<double> penalty,
                double nats) {
  // A peak's height leaves out what leaks to and from its neighbours.
  constexpr double kLeakage = 1.15;
  const std::vector<Peak> peaks = peaks_in_band(fitter, fit);
  double left = fit.rss;
  for (Index j = 1; j <= std::min(length(peaks), penalty.size() - 1); ++j) {
    left -= kLeakage * peaks[j - 1].gain;
    if (left <= 0 || fitter.nats(left, fit.rss - left) > nats + penalty[j] - penalty[0])
      return true;
  }
  return false;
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
  append(path.map_penalty, (linear + 3 * nonlinear + of_noise) / 2 * log_n);

  // Natural units: amplitudes in noise deviations, and radians per mean sample spacing.
  const double spacings = record.sampling.cells ? record.sampling.span : n;
  const double of_linear = log_determinant(fit.linear_factor) + linear * std::log(c);
  const double of_nonlinear = log_determinant(ridged_cholesky<double>(fit.reduced)) +
                              nonlinear * std::log(c * abs2(spacings / (2 * kPi)) / variance);
  append(path.log_determinant, of_linear + of_nonlinear + of_noise * log_n + std::log(c * n / 2));
  append(path.integrated_penalty, log_gamma(c * n / 2) - log_gamma((c * n - linear) / 2) +
                                      of_linear / 2 - linear / 2 * std::log(c * n) +
                                      (3 * nonlinear + of_noise) / 2 * log_n);
  path.tones.conservativeResize(path.tones.rows() + fit.order(), kToneColumns);
  path.tones.bottomRows(fit.order()) = tone_table(fitter, fit.model.tones);
}

}  // namespace

template <typename Scalar>
Result find(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
            Index look_ahead) {
  const Matrix unlisted = unlisted_lines<Scalar>(context, y, times, options);
  Indices wild;
  for (int round = 0;; ++round) {
    Record<Scalar> record = make_record<Scalar>(y, times, options, wild);
    if (round == 0) {
      wild = towering_spikes(record);
      if (!wild.empty()) continue;
    }
    Fitter<Scalar> fitter(context, std::move(record), options, false);
    fitter.unlisted = model_from(fitter, unlisted).tones;
    auto [fit, rivals] = search(fitter);
    if (const double reach = reach_needed(fitter, *fit, y, times, wild)) {
      Options wider = options;
      wider.reach = reach;
      return find<Scalar>(context, y, times, wider, look_ahead);
    }
    if (const Indices more = wild_places(fitter.record.sampling, fit->residual);
        !more.empty() && round < kWildRounds && !fitter.is_exact(*fit) && !fitter.is_spent()) {
      wild.insert(wild.end(), more.begin(), more.end());
      std::sort(wild.begin(), wild.end());
      continue;
    }
    const double epoch = epoch_of(fitter, times);
    std::vector<Line> lines = describe(fitter, *fit, epoch);
    for (Index j = 0; j < fit->order(); ++j) lines[j].rival = rivals[j];
    if (!options.damped && options.known.size() == 0) {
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
    result.scores = ladder(fitter, *fit, lines, order, look_ahead);
    result.wild = std::move(wild);
    return result;
  }
}

template <typename Scalar>
Path fit_orders(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
                VecRef<double> penalty, Index patience) {
  const Matrix outside = outside_band<Scalar>(context, y, times, options);
  Fitter<Scalar> fitter(context, make_record<Scalar>(y, times, options), options, true);
  Path path;
  path.n_outside = outside.rows();
  path.n_samples = fitter.record.y.size();
  FitPtr<Scalar> white = fitter.fit(model_from(fitter, outside), kReporting);
  FitPtr<Scalar> fit = white->colour.noise ? fit_with_noise(fitter, white->model) : white;
  for (Index order = 0;; ++order) {
    append_order(fitter, *fit, path);
    const Index first = std::min(order, options.min_order);
    Index best;
    (penalty.head(order + 1) - path.log_likelihood).tail(order + 1 - first).minCoeff(&best);
    const bool room =
        path.n_parameters[order] + 3 + options.damped - (options.known.size() > 0) <= fitter.n_real;
    if (order + 1 == penalty.size() || !room) break;
    const double behind = penalty[order] - path.log_likelihood[order] -
                          (penalty[first + best] - path.log_likelihood[first + best]);
    if (order - first - best >= patience &&
        !may_regain(fitter, *fit, penalty.tail(penalty.size() - order), behind))
      break;
    if (order >= options.min_order && fitter.is_exact(*fit)) break;
    fit = add_one(fitter, *fit, order);
    // Noise fitted beside a strong tone swallows it, so the white path is followed too.
    if (fit->is_coloured()) {
      white = add_one(fitter, *white, order);
      const FitPtr<Scalar> other = fit_with_noise(fitter, white->model);
      if (other->cost < fit->cost) fit = other;
    }
    if (options.faintest > 0 && order >= options.min_order) {
      std::vector<Line> lines = describe(fitter, *fit, 0);
      if (rank_lines(fitter, lines) <= order) break;
    }
  }
  return path;
}

template <typename Scalar>
Result refit(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
             MatRef<double> tones, Index n_outside, Index extra, bool published) {
  Fitter<Scalar> fitter(context, make_record<Scalar>(y, times, options), options, published);
  FitPtr<Scalar> fit = fit_with_noise(fitter, model_from(fitter, tones));
  for (Index i = 0; i < extra; ++i) fit = add_one(fitter, *fit, fit->order() - n_outside);
  std::vector<Line> lines = describe(fitter, *fit, epoch_of(fitter, times));
  std::rotate(lines.begin(), lines.begin() + n_outside, lines.end());
  std::stable_sort(lines.begin(), lines.end() - n_outside, stronger);
  return report(fitter, *fit, lines, fit->order() - n_outside);
}

template Result find<double>(Context&, VecRef<double>, const Times&, const Options&, Index);
template Result find<Complex>(Context&, VecRef<Complex>, const Times&, const Options&, Index);
template Path fit_orders<double>(Context&, VecRef<double>, const Times&, const Options&,
                                 VecRef<double>, Index);
template Path fit_orders<Complex>(Context&, VecRef<Complex>, const Times&, const Options&,
                                  VecRef<double>, Index);
template Result refit<double>(Context&, VecRef<double>, const Times&, const Options&,
                              MatRef<double>, Index, Index, bool);
template Result refit<Complex>(Context&, VecRef<Complex>, const Times&, const Options&,
                               MatRef<double>, Index, Index, bool);

}  // namespace modelorder::sinusoids
