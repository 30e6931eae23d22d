#include <numeric>

#include "modelorder/sinusoids/search.hpp"

namespace modelorder::sinusoids {
namespace {

// A peak is a tone of its own if it is this many times what a higher one could leak there.
constexpr double kClearOfLeakage = 2;
// Peaks' heights give the energy that they leave to about this share of the whole.
constexpr double kLeastLeft = 0.05;
// A comb's peaks are at least this share of its highest.
constexpr double kLevel = 1.0 / 3;
// Real numbers. In a record this short every tone is much of the noise to the others.
constexpr double kShort = 48;
// Nats. A round that gains less has only converged a little further.
constexpr double kProgress = 0.2;
// A peak this many nats short of its penalty may make them up once all the tones are refitted.
constexpr double kShortfall = 3;
// The same for a tone that just beats its penalty, when coloured noise is refitted without it.
constexpr double kNoiseRelief = 6;
constexpr Index kOneByOne = 24;
// Lines this far below the dynamic range, in amplitude, leak too little to be worth fitting.
constexpr double kBelowRange = 0.1;

constexpr Step kTransient{"sinusoids.transient"};
constexpr Step kCombs{"sinusoids.combs"};

enum class Verdict { kTake, kPass, kEnd };

template <typename Scalar>
Index room_in(const Fitter<Scalar>& fitter, const Model<Scalar>& model) {
  const Index inside = length(fitter.counted(model, 0));
  // Enough lines past max_order to show that there are more, and to keep them out of the noise.
  const Index allowed = 2 * fitter.options.max_order + 16 - inside;
  const double fitting = (fitter.score.freedom(model) - 2) / fitter.per_tone();
  return std::min<double>({double(std::min(kMostTones - model.order(), allowed)), fitting,
                           fitter.n_real / 4 - model.order()});
}

// The power that the higher peaks could leak to this one.
template <typename Scalar>
double leaked_to(const Fitter<Scalar>& fitter, const Peak& peak, const std::vector<Peak>& higher) {
  double most = 0;
  for (const Peak& other : higher) {
    const bool are_known = peak.tone.known >= 0 && other.tone.known >= 0;
    if (are_known && std::abs(peak.tone.z - other.tone.z) > 1) continue;
    most = std::max(most, fitter.scanner.leakage(other.tone.z, peak.tone.z) * other.gain);
  }
  return most;
}

// The peaks that are worth a place in the model, highest first: none is another's sidelobe.
template <typename Scalar, typename Wanted>
std::vector<Peak> distinct_peaks(Fitter<Scalar>& fitter, const Fit<Scalar>& fit,
                                 const Wanted& wanted) {
  const Model<Scalar>& model = fit.model;
  const Indices counted = fitter.counted(model, 0);
  const double faintest =
      counted.empty() || fitter.sampling.weight.size()
          ? 0
          : kBelowRange * fitter.options.faintest * strength(model.tones[counted[0]]);
  const Index room = room_in(fitter, model);
  std::vector<Peak> peaks;
  for (const Peak& peak : fitter.scan(fit).peaks) {
    if (length(peaks) >= room) break;
    if (faintest && peak.gain < fitter.n_real / 2 * abs2(faintest) *
                                    model.noise.response(peak.tone.frequency()))
      continue;
    const double leaked = leaked_to(fitter, peak, peaks);
    if (peak.gain < abs2(kClearOfLeakage) * leaked) continue;
    const Verdict verdict = wanted(peak, leaked);
    if (verdict == Verdict::kEnd) break;
    if (verdict == Verdict::kTake) peaks.push_back(peak);
  }
  return peaks;
}

// The peaks that each promise to beat their penalty, or else the highest if it comes near.
template <typename Scalar>
std::vector<Peak> clear_peaks(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double shortfall) {
  const Score<Scalar>& score = fitter.score;
  // Coloured noise has blunt peaks without end, so their number only doubles in a round.
  Index blunt = std::max<Index>(4, fit.order());
  double left = fit.rss;
  return distinct_peaks(fitter, fit, [&](const Peak& peak, double leaked) {
    const double rest = std::max(left - peak.gain, kLeastLeft * fit.rss);
    const double snr = peak.gain / (2 * score.variance(fit.model, rest));
    const double penalty = score.penalty(fit.model, peak.tone, snr);
    if (score.rise(fit.model, rest, left) < penalty - (left == fit.rss ? shortfall : 0) &&
        snr < 4 * penalty)
      return Verdict::kEnd;
    if (leaked && snr * abs2(1 - std::sqrt(leaked / peak.gain)) < penalty) return Verdict::kPass;
    if (!peak.is_sharp && blunt-- <= 0) return Verdict::kPass;
    left = rest;
    return Verdict::kTake;
  });
}

// Among many equal tones the score falls only once most are in. These are the level peaks that
// promise to lower it most, if that is by over `nats`.
template <typename Scalar>
std::vector<Peak> comb_peaks(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double nats) {
  if (!fitter.context.takes(kCombs)) return {};
  const Score<Scalar>& score = fitter.score;
  // With more bins than samples, the peaks share their energy.
  const double share = kCombLeakage * std::min(1.0, fitter.sampling.size / (2 * fitter.domain.top));
  double left = fit.rss, logs = 0, least = -nats;
  Index k = 0, count = 0;
  std::vector<Peak> peaks = distinct_peaks(fitter, fit, [&](const Peak& peak, double) {
    if (peak.gain < kLevel * fitter.scan(fit).peaks[0].gain) return Verdict::kEnd;
    left = std::max(left - share * peak.gain, kLeastLeft * fit.rss);
    logs += std::log(peak.gain);
    const double typical = std::exp(logs / ++k) / (2 * score.variance(fit.model, left));
    // Their likeness takes about ln k! + k off their penalties.
    const double change = k * (score.penalty(fit.model, peak.tone, typical) - (k > 1)) -
                          log_gamma(k + 1) - score.rise(fit.model, left, fit.rss);
    // Once nothing seems to be left, the rest of the level peaks belong too.
    if (change < least || (count == k - 1 && count && left == kLeastLeft * fit.rss))
      least = std::min(least, change), count = k;
    return Verdict::kTake;
  });
  peaks.resize(count);
  return peaks;
}

// With the highest degree of trend that pays, if the residual has slow power; otherwise null.
template <typename Scalar>
FitPtr<Scalar> with_more_trend(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Renoise renoise) {
  const Scan& scan = fitter.scan(fit);
  const Index degree =
      std::min<double>(fitter.max_degree,
                       fit.model.degree() + (fitter.score.freedom(fit.model) - 2) / kParts<Scalar>);
  const double highest = scan.peaks.empty() ? 0 : scan.peaks[0].gain;
  const auto is_slow = [](const Tone& tone) { return std::abs(tone.z) < 1; };
  if (std::any_of(fit.model.tones.begin(), fit.model.tones.end(), is_slow)) return nullptr;
  if (degree <= fit.model.degree() || scan.slow_gain < 2 * kShortfall * fitter.variance(fit) ||
      scan.slow_gain < highest / 4)
    return nullptr;
  Model<Scalar> model = fit.model;
  model.set_degree(degree);
  return fitter.fit(std::move(model), renoise);
}

// The fit with the peaks that promise most; null if none promises anything.
template <typename Scalar>
FitPtr<Scalar> with_peaks(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Renoise renoise,
                          const WhitePath<Scalar>* path) {
  const auto adding = [&](const std::vector<Peak>& peaks) {
    Model<Scalar> model = fit.model;
    for (const Peak& peak : peaks) model.tones.push_back(peak.tone);
    return fitter.fit(std::move(model), renoise);
  };
  const std::vector<Peak> clear =
      clear_peaks(fitter, fit, path && fitter.n_real <= kShort ? kInfinity : kShortfall);
  // Under strong aliases, a peak's height says little until all the higher ones are fitted.
  const bool is_cheap =
      fit.order() < kOneByOne && fitter.sampling.size * fit.order() < kOneByOne * 2000;
  if (fitter.has_aliases() && is_cheap)
    return clear.empty() ? nullptr
                         : fitter.add_best(fit.model, fitter.scan(fit).peaks, renoise, kRanking);
  FitPtr<Scalar> comb;
  if (path) {
    const double to_beat = std::max(fit.score - path->coloured_score, 0.0) - kShortfall;
    const std::vector<Peak> level = comb_peaks(fitter, fit, to_beat);
    if (length(level) > length(clear) + 1) comb = adding(level);
  }
  if (clear.empty() || (comb && comb->score < fit.score)) return comb;
  const FitPtr<Scalar> few = adding(clear);
  // A comb may pay only in the next round, unless these do now.
  return comb && few->score > fit.score - kWithinReach ? comb : few;
}

// Tones that die as fast as any may are tried as a transient in the noise.
template <typename Scalar>
FitPtr<Scalar> with_transient(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Renoise renoise) {
  Indices fleeting;
  for (Index j = 0; j < fit->order(); ++j) {
    if (fitter.domain.is_fleeting(fit->model.tones[j].z)) fleeting.push_back(j);
  }
  if (fleeting.empty() || fit->model.onset > 0 || !fitter.context.takes(kTransient)) return fit;
  Model<Scalar> model = fit->model.without(fleeting);
  const Vec<Scalar> left = residual(fitter.context, fitter.record.y, model);
  model.noise = fitter.estimator(left, NoiseChoice::kEither).with_transient(model.noise).noise;
  return better(fit, fitter.fit(std::move(model), renoise));
}

// Whether more lines in white noise could still beat the colour that the residual shows. Peaks of
// that noise gain a fraction of their penalties.
template <typename Scalar>
bool keeps_up(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, WhitePath<Scalar>& path) {
  if (fitter.options.noise == NoiseChoice::kWhite) return true;
  auto [noise, gain] = fitter.other_noise(fit, Renoise::kParameters);
  // Where white noise is barred, any colour gains without limit.
  if (gain == kInfinity)
    gain = fit.model.noise.cost(fit.rss) -
           fitter.estimator(fit.residual, NoiseChoice::kEither).judged(noise).cost;
  const double coloured = fit.score - gain + fitter.score.ringing_penalty(noise);
  if (noise.is_coloured() && coloured < path.coloured_score) {
    path.coloured = fit.model;
    path.coloured_score = coloured;
    path.coloured.noise = std::move(noise);
  }
  const Index added = fit.order() - path.coloured.order();
  return added < (fitter.options.damped ? 24 : 8) || fit.score < path.coloured_score ||
         coloured < path.coloured_score + 0.25 * added * fitter.score.usual_snr();
}

}  // namespace

template <typename Scalar>
FitPtr<Scalar> grow(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Renoise renoise,
                    WhitePath<Scalar>* path, Enough<Scalar> enough) {
  FitPtr<Scalar> best = fit;
  if (path) keeps_up(fitter, *fit, *path);
  const bool is_short = path && fitter.n_real <= kShort;
  for (Index failures = 0; failures < (is_short ? 3 : 2);) {
    if (fitter.is_exact(*fit) || fitter.is_spent()) break;
    // Once the colour has gone, this is the path that white noise took.
    if (!path && renoise > Renoise::kLevels && !fit->model.noise.is_coloured() && fitter.best &&
        !fitter.best->model.noise.is_coloured() && fit->score > fitter.best->score + kWithinReach)
      break;
    FitPtr<Scalar> next = failures ? nullptr : with_more_trend(fitter, *fit, renoise);
    if (!next || next->score > fit->score - 1) {
      next = with_peaks(fitter, *fit, renoise, path);
      if (!next) break;
    }
    // Tones that are not yet fitted hide the others, so growth goes on from a step that did not
    // pay.
    const double leading = std::min(best->score, path ? path->coloured_score : kInfinity);
    fit = next = with_transient(fitter, next, renoise);
    if (next->score < leading + kWithinReach &&
        (next->score < best->score || next->order() > best->order() + 1))
      next = prune(fitter, next, renoise);
    // Among hundreds of lines, a round that finds almost nothing is the last.
    const bool is_last =
        fitter.is_costly(next->model) && (next->score > best->score - next->order() / 10.0 ||
                                          (path && path->is_outrun(best->score, next->score)));
    if (next->score < best->score - kProgress) {
      fit = next;
      failures = 0;
    } else {
      ++failures;
    }
    best = better(best, next);
    if (path && fit->order() > best->order() && fit->score < best->score + kWithinReach)
      path->fuller =
          path->fuller && path->fuller->order() > best->order() ? better(path->fuller, fit) : fit;
    if ((path && !keeps_up(fitter, *fit, *path)) || is_last || (enough && enough(best))) break;
  }
  return best;
}

template <typename Scalar>
FitPtr<Scalar> prune(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Renoise renoise) {
  // Beside a close neighbour the curvature is a poor guide, and may overstate a margin this much.
  constexpr double kCrowding = 30;
  while (fit->order()) {
    const Tones& tones = fit->model.tones;
    const bool is_costly = fitter.is_costly(fit->model) || fitter.is_spent();
    const Array margins = fitter.margins(*fit);
    const Array penalties = fitter.score.penalties(fit->model, fitter.variance(*fit));
    const bool is_relieved =
        fit->model.noise.is_coloured() && renoise > Renoise::kLevels && !is_costly;
    const double reach = is_relieved ? kNoiseRelief : 1;
    const auto near = [&](Index i, Index j) {
      return fitter.domain.within(1, tones[i].z, tones[j].z);
    };
    Indices order(tones.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return margins[a] < margins[b]; });

    // Several at once, but one of each pair of neighbours; then the likeliest alone.
    const auto all_below = [&](double margin) {
      Indices losers;
      for (const Index j : order) {
        const auto is_beside = [&](Index other) { return near(j, other); };
        if (margins[j] < margin && std::none_of(losers.begin(), losers.end(), is_beside))
          losers.push_back(j);
      }
      return losers;
    };
    std::vector<Indices> drops{all_below(0)};
    if (is_relieved && all_below(reach) != drops[0]) drops.push_back(all_below(reach));
    for (Index i = 0, tried = 0; i < length(order) && tried < 2 && !is_costly; ++i) {
      const Index j = order[i];
      if (margins[j] > kCrowding * penalties[j]) break;
      const auto is_beside = [&](Index other) { return other != j && near(j, other); };
      if (margins[j] > reach && std::none_of(order.begin(), order.end(), is_beside)) continue;
      if (std::find(drops.begin(), drops.end(), Indices{j}) == drops.end()) drops.push_back({j});
      ++tried;
    }
    const FitPtr<Scalar> before = fit;
    for (Index i = 0; i < length(drops) && fit == before; ++i) {
      if (!drops[i].empty()) fit = better(fit, fitter.fit(fit->model.without(drops[i]), renoise));
    }
    if (fit == before || is_costly) break;
  }
  return fit;
}

template <typename Scalar>
std::vector<Peak> peaks_in_band(Fitter<Scalar>& fitter, const Fit<Scalar>& fit) {
  std::vector<Peak> peaks;
  const Scan& scan = fitter.scan(fit);
  std::copy_if(scan.peaks.begin(), scan.peaks.end(), std::back_inserter(peaks),
               [&](const Peak& peak) { return fitter.in_band(peak.tone); });
  return peaks;
}

template <typename Scalar>
FitPtr<Scalar> add_one(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Index counted,
                       Renoise renoise, Effort effort) {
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
  return fitter.add_best(fit.model, peaks, renoise, effort);
}

MODELORDER_REAL_AND_COMPLEX(grow);
MODELORDER_REAL_AND_COMPLEX(prune);
MODELORDER_REAL_AND_COMPLEX(peaks_in_band);
MODELORDER_REAL_AND_COMPLEX(add_one);

}  // namespace modelorder::sinusoids
