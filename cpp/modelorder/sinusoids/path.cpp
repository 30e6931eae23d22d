// The published criteria's fits: maximum likelihood at each order in turn.
#include <numeric>

#include "modelorder/sinusoids/report.hpp"
#include "modelorder/sinusoids/search.hpp"

namespace modelorder::sinusoids {
namespace {

// A budget for MAP's path. Band-limited noise has level peaks too, and enough to take hours.
constexpr Index kFurthestPastBest = 64;

template <typename Scalar>
Model<Scalar> model_from(const Fitter<Scalar>& fitter, const Lines& lines) {
  Model<Scalar> model = fitter.empty_model();
  model.set_degree(fitter.max_degree);
  for (const Line& line : lines) {
    Tone& tone = model.tones.emplace_back();
    tone.z = Complex(line.frequency, line.damping / (2 * kPi)) * fitter.sampling.span;
    tone.amplitude = line.amplitude / fitter.record.unit;
    tone.decays = fitter.options.damped || line.damping != 0;
    tone.known = line.known;
    tone.pinned =
        !kIsComplex<Scalar> && (tone.frequency() == fitter.domain.top || line.frequency == 0);
  }
  return model;
}

// The lines that the default rule finds outside the band. Fitted always, they cannot leak into it.
template <typename Scalar>
Lines outside_band(Context& context, VecRef<Scalar> y, const Times& times, Options options) {
  if (options.known.size() || !(std::isfinite(options.low) || std::isfinite(options.high)))
    return {};
  options.min_order = 0;
  options.noise = NoiseChoice::kEither;
  Lines outside;
  for (const Line& line : select<Scalar>(context, y, times, options).lines) {
    if (line.frequency < options.low || line.frequency > options.high) outside.push_back(line);
  }
  return outside;
}

// Whether fitting some number of the peaks that are left could win back so many nats. Among many
// equal tones each of the first few gains little, as the rest still count as noise. `each` is a
// tone's penalty.
template <typename Scalar>
bool may_regain(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double nats, double each,
                Index most) {
  const std::vector<Peak> peaks = peaks_in_band(fitter, fit);
  double left = fit.rss;
  for (Index j = 1; j <= std::min(length(peaks), most); ++j) {
    left -= kCombLeakage * peaks[j - 1].gain;
    if (left <= 0 || fitter.n_real / 2 * std::log(fit.rss / left) > nats + j * each) return true;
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
  const double linear = fit.model.n_linear(), nonlinear = length(fit.joint.parameters);
  const double of_noise = fit.model.noise.n_parameters();
  const auto append = [](Vector& values, double value) {
    values.conservativeResize(values.size() + 1);
    values.tail<1>()[0] = value;
  };
  append(path.log_likelihood, gaussian_log_likelihood(fit.rss, n, c, record.unit) -
                                  c / 2.0 * fit.model.noise.log_determinant());
  append(path.n_parameters, linear + nonlinear + of_noise + 1);
  append(path.map_penalty, map_penalty(linear + of_noise, nonlinear, n));

  // Natural units: amplitudes in noise deviations, and radians per mean sample spacing.
  const double spacings = record.sampling.cells ? record.sampling.span : n;
  const double of_linear = log_determinant(fit.joint.linear_factor) + linear * std::log(c);
  const double of_nonlinear = log_determinant(ridged_cholesky<double>(fit.joint.reduced)) +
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
  FitPtr<Scalar> white = fitter.fit(model_from(fitter, outside), Renoise::kLevels, kReporting);
  FitPtr<Scalar> fit = fitter.renoised(white, Renoise::kParameters, kReporting);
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
    fit = add_one(fitter, *fit, order, Renoise::kParameters);
    // Noise fitted beside a strong tone swallows it, so the white path is followed too.
    if (fit->model.noise.is_coloured()) {
      white = add_one(fitter, *white, order, Renoise::kLevels);
      fit = better(fit, fitter.renoised(white, Renoise::kParameters, kReporting));
    }
    if (options.faintest > 0 && order >= options.min_order &&
        length(fitter.counted(fit->model, options.faintest)) <= order)
      break;
  }
  return path;
}

template <typename Scalar>
Result refit(Context& context, VecRef<Scalar> y, const Times& times, const Options& options,
             const Lines& tones, Index n_outside, Index extra) {
  Fitter<Scalar> fitter(context, y, times, options, true);
  FitPtr<Scalar> fit = fitter.fit(model_from(fitter, tones), Renoise::kParameters, kReporting);
  for (Index i = 0; i < extra; ++i)
    fit = add_one(fitter, *fit, fit->order() - n_outside, Renoise::kParameters);
  Indices counted(fit->order() - n_outside);
  std::iota(counted.begin(), counted.end(), n_outside);
  std::stable_sort(counted.begin(), counted.end(), [&](Index a, Index b) {
    return strength(fit->model.tones[a]) > strength(fit->model.tones[b]);
  });
  return report(fitter, *fit, counted);
}

MODELORDER_REAL_AND_COMPLEX(fit_orders);
MODELORDER_REAL_AND_COMPLEX(refit);

}  // namespace modelorder::sinusoids
