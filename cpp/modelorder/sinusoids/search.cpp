#include "modelorder/sinusoids/search.hpp"

#include <utility>

#include "modelorder/sinusoids/onset.hpp"

namespace modelorder::sinusoids {
namespace {

// Rounds of growth under one lag of noise, before the noise is let go.
constexpr Index kSmoothRounds = 3;
// Nats within which an alias is a rival: odds of 20 to 1.
constexpr double kRivalNats = 3;
// Bins. A polynomial of the highest degree can follow a tone this slow.
constexpr double kTrendlike = 3;
constexpr Index kMostTurns = 4;
// A start with shapes is tried if the strongest line took this many tones. It runs for so many
// rounds, and shapes so many lines in each.
constexpr Index kSplit = 4, kShapeRounds = 8, kShapedFirst = 3;
constexpr double kShapeReach = 24;  // bins
constexpr double kLongRecord = 4096;

constexpr Step kColour{"sinusoids.colour"};
constexpr Step kSmoothStart{"sinusoids.smooth_start"};
constexpr Step kShapedStart{"sinusoids.shaped_start"};
constexpr Step kClusters{"sinusoids.clusters"};
constexpr Step kSlowChanges{"sinusoids.slow"};
constexpr Step kRoughness{"sinusoids.roughness"};
constexpr Step kEdges{"sinusoids.edges"};
constexpr Step kAliases{"sinusoids.aliases"};

template <typename Scalar>
FitPtr<Scalar> settled(Fitter<Scalar>& fitter, FitPtr<Scalar> fit) {
  return grow(fitter, prune(fitter, fit, Renoise::kParameters), Renoise::kParameters);
}

// Strong tones distort a noise model fitted beside them, so one start is where they have been
// removed. But those may be fitted noise, and many lags can swallow true tones; so the tones that
// stand out under a single lag, which cannot, are tried too.
template <typename Scalar>
FitPtr<Scalar> in_coloured_noise(Fitter<Scalar>& fitter, const FitPtr<Scalar>& empty,
                                 const WhitePath<Scalar>& path) {
  const auto staged = [&](FitPtr<Scalar> from) {
    // Lines come first, or each would get a resonator.
    from = settled(fitter, from);
    const FitPtr<Scalar> revised = fitter.renoised(from, Renoise::kStages);
    return revised == from ? from : settled(fitter, revised);
  };
  FitPtr<Scalar> fit = staged(fitter.fit(path.coloured, Renoise::kParameters));
  // Only a peak can have swallowed a line.
  const bool is_simple = resonances(fit->model.noise).empty();
  if (is_simple || fitter.is_costly(fit->model) || !fitter.context.takes(kSmoothStart)) return fit;
  const Index most = std::exchange(fitter.most_lags, 1);
  const FitPtr<Scalar> bare = fitter.renoised(empty, Renoise::kParameters);
  const FitPtr<Scalar> smooth =
      grow<Scalar>(fitter, bare, Renoise::kParameters, nullptr, after<Scalar>(kSmoothRounds));
  fitter.most_lags = most;
  Model<Scalar> model = fit->model;
  for (const Tone& tone : smooth->model.tones) {
    const auto is_near = [&](const Tone& other) {
      return fitter.domain.within(1, tone.z, other.z);
    };
    if (std::none_of(fit->model.tones.begin(), fit->model.tones.end(), is_near))
      model.tones.push_back(tone);
  }
  if (model.order() == fit->order()) return fit;
  model.noise.lagged = smooth->model.noise.lagged;
  model.noise.resonators = smooth->model.noise.resonators;
  model.noise.set_levels(model.noise.levels);
  const FitPtr<Scalar> both = fitter.fit(std::move(model), Renoise::kParameters);
  return both->score < fit->score + kWithinReach * (both->order() - fit->order())
             ? better(fit, staged(both))
             : fit;
}

// Many tones that stand in for one strong line lean on each other and on their neighbours, so no
// one move can replace them. This start gives each line its shape before it has any neighbours.
template <typename Scalar>
FitPtr<Scalar> with_shapes_first(Fitter<Scalar>& fitter, FitPtr<Scalar> fit,
                                 const WhitePath<Scalar>& path) {
  for (Index round = 0; round < kShapeRounds; ++round) {
    const double before = fit->score;
    fit = round ? grow<Scalar>(fitter, fit, Renoise::kLevels, nullptr, after<Scalar>(1))
                : add_one(fitter, *fit, 0, Renoise::kLevels, kRanking);
    const FitPtr<Scalar> shaped = with_shapes(fitter, fit, kShapedFirst);
    if (round == 0 && shaped == fit) return fit;
    fit = shaped;
    if (fit->score > before - kWithinReach) break;
    if (fitter.n_real > kLongRecord && path.is_outrun(before, fit->score)) break;
  }
  return fit;
}

// The number of tones within reach of the strongest one's shape, itself included.
template <typename Scalar>
Index around_strongest(const Fitter<Scalar>& fitter, const Model<Scalar>& model) {
  const auto weaker = [](const Tone& a, const Tone& b) { return snr_of(a, 1) < snr_of(b, 1); };
  const Complex centre = std::max_element(model.tones.begin(), model.tones.end(), weaker)->z;
  return std::count_if(model.tones.begin(), model.tones.end(), [&](const Tone& tone) {
    return fitter.domain.within(fitter.options.damped ? 2 : kShapeReach, centre, tone.z);
  });
}

template <typename Scalar>
FitPtr<Scalar> in_white_noise(Fitter<Scalar>& fitter, const FitPtr<Scalar>& empty,
                              WhitePath<Scalar>& path) {
  const auto is_split = [&](const FitPtr<Scalar>& fit) {
    return fit->order() >= kSplit && !fitter.is_costly(fit->model) &&
           fitter.context.takes(kShapedStart) && around_strongest(fitter, fit->model) >= kSplit;
  };
  FitPtr<Scalar> plain = grow<Scalar>(fitter, empty, Renoise::kLevels, &path, is_split);
  // A group that lacks the lines seems the quietest, and so outweighs those that have them.
  if (empty->model.noise.levels.size() > 1) {
    const FitPtr<Scalar> even =
        grow<Scalar>(fitter, fitter.fit(fitter.empty_model(), Renoise::kNothing), Renoise::kNothing,
                     nullptr, after<Scalar>(1));
    if (const FitPtr<Scalar> other = fitter.renoised(even, Renoise::kLevels);
        other->score < plain->score - 1)
      plain = grow(fitter, other, Renoise::kLevels, &path);
  }
  if (!is_split(plain)) return plain;
  FitPtr<Scalar> shaped = with_shapes_first(fitter, empty, path);
  if (shaped->score < plain->score) shaped = grow(fitter, shaped, Renoise::kLevels, &path);
  // Yet more tones in the cluster are slow to fit in a long record, and each gains less than the
  // last.
  if (fitter.n_real > kLongRecord && shaped->score < plain->score - kWithinReach) return shaped;
  return better(shaped, grow(fitter, plain, Renoise::kLevels, &path));
}

// With no tones. If the record seems to start before its decays do, a few tones from each onset
// decide between them.
template <typename Scalar>
FitPtr<Scalar> first_fit(Fitter<Scalar>& fitter) {
  const FitPtr<Scalar> empty = fitter.fit(fitter.empty_model(), Renoise::kLevels);
  Model<Scalar> model = empty->model;
  model.onset = apparent_onset(fitter, *empty);
  if (model.onset == 0) return empty;
  const auto trial = [&](const FitPtr<Scalar>& fit, Index rounds) {
    return with_best_onset(
        fitter, grow<Scalar>(fitter, fit, Renoise::kLevels, nullptr, after<Scalar>(rounds)));
  };
  // From too early an onset, each round adds many tones to make up the silence.
  const FitPtr<Scalar> late = trial(fitter.fit(model, Renoise::kNothing), 6);
  if (late->model.onset == 0 || trial(empty, 2)->score <= late->score) return empty;
  model.onset = late->model.onset;
  return fitter.fit(std::move(model), Renoise::kNothing);
}

// Slow tones are tried as trend or as noise, and a bent trend as a slow tone.
template <typename Scalar>
FitPtr<Scalar> with_slow_changes(Fitter<Scalar>& fitter, FitPtr<Scalar> fit) {
  if (fitter.max_degree == fitter.options.min_degree || !fitter.context.takes(kSlowChanges))
    return fit;
  const auto attempt = [&](Model<Scalar> model) {
    const FitPtr<Scalar> other = fitter.fit(std::move(model), Renoise::kParameters);
    if (other->score < fit->score + kWithinReach) fit = better(fit, settled(fitter, other));
  };
  Indices slow;
  for (Index j = 0; j < fit->order(); ++j) {
    const Tone& tone = fit->model.tones[j];
    if (tone.known < 0 && std::abs(tone.z) < kTrendlike) slow.push_back(j);
  }
  Model<Scalar> model = fit->model.without(slow);
  const Index degree = model.degree();
  if (!slow.empty()) {
    attempt(model);
    model.set_degree(fitter.max_degree);
    attempt(model);
  }
  const bool decays = fitter.options.damped;
  if (degree < 3 - decays || fitter.is_costly(model)) return fit;
  model.set_degree(fitter.options.min_degree);
  // A polynomial has about a cycle for every four degrees.
  Tones starts{{0.5, 0, decays}, {degree / 4.0, 0, decays}};
  if (kIsComplex<Scalar>)
    starts.insert(starts.end(), {{-0.5, 0, decays}, {-degree / 4.0, 0, decays}});
  if (decays) starts.push_back({{0, degree / 8.0}, 0, true, -1, !kIsComplex<Scalar>});
  model.tones.emplace_back();
  for (const Tone& tone : starts) {
    model.tones.back() = tone;
    attempt(model);
  }
  return fit;
}

// A real tone cannot settle on zero or on the Nyquist frequency, so one near either is tried there.
template <typename Scalar>
FitPtr<Scalar> with_edges(Fitter<Scalar>& fitter, FitPtr<Scalar> fit) {
  if (kIsComplex<Scalar> || !fitter.context.takes(kEdges)) return fit;
  for (const double edge : fitter.domain.edges) {
    Model<Scalar> model = fit->model;
    Indices near;
    for (Index j = 0; j < model.order(); ++j) {
      const Tone& tone = model.tones[j];
      if (tone.known < 0 && !tone.pinned && !tone.shape && (edge > 0 || tone.decays) &&
          std::abs(tone.frequency() - edge) < 0.6 + tone.decay())
        near.push_back(j);
    }
    if (near.empty()) continue;
    const Tones tones = model.only(near).tones;
    model = model.without(near);
    for (const Tone& tone : tones) {
      model.tones.push_back({{edge, tone.decay()}, 0, tone.decays, -1, true});
      if (edge > 0) break;
    }
    fit = better(fit, settled(fitter, fitter.fit(model, Renoise::kNothing)));
    if (edge > 0 || length(tones) > 1) continue;
    // What passes for one slow oscillation may be two plain decays.
    model.tones.back().z *= 2;
    model.tones.push_back({{0, tones[0].decay() / 2}, 0, true, -1, true});
    fit = better(fit, fitter.fit(std::move(model), Renoise::kParameters));
  }
  return fit;
}

// An early tone was picked while the others were still noise, so each is picked again.
template <typename Scalar>
FitPtr<Scalar> with_best_aliases(Fitter<Scalar>& fitter, FitPtr<Scalar> fit) {
  if (!(fitter.has_aliases() || fitter.options.known.size()) || !fitter.context.takes(kAliases))
    return fit;
  for (Index j = 0; j < fit->order() && !fitter.is_costly(fit->model) && !fitter.is_spent(); ++j) {
    const Tone tone = fit->model.tones[j];
    // An alias leaves 1 - leakage^2 of a tone unexplained, which is too much of a strong one. The
    // leakage is itself measured to about 2%.
    const double loss =
        (0.98 - abs2(fitter.scanner.highest_sidelobe)) * fitter.statistics(*fit)[j].gain;
    if (tone.known < 0 &&
        fitter.score.rise(fit->model, fit->rss, fit->rss + loss) > 2 * kWithinReach)
      continue;
    const Model<Scalar> rest = fit->model.without({j});
    std::vector<Peak> peaks =
        fitter.scanner(fitter.context, rest, residual(fitter.context, fitter.record.y, rest)).peaks;
    if (peaks.empty()) continue;
    const double bar = 0.5 * peaks[0].gain;
    const auto is_itself = [&](const Peak& peak) {
      return tone.known < 0 ? std::abs(peak.tone.z - tone.z) < 0.5 : peak.tone.known == tone.known;
    };
    peaks.erase(std::remove_if(peaks.begin(), peaks.end(), is_itself), peaks.end());
    if (peaks.empty() || peaks[0].gain < bar) continue;
    // Of those that are about as high, the lowest in frequency has the least penalty.
    const auto level = std::find_if(peaks.begin(), peaks.end(), [&](const Peak& peak) {
      return peak.gain < 0.9 * peaks[0].gain;
    });
    const auto lowest = std::min_element(peaks.begin(), level, [](const Peak& a, const Peak& b) {
      return std::abs(a.tone.z) < std::abs(b.tone.z);
    });
    std::rotate(peaks.begin(), lowest, lowest + 1);
    const FitPtr<Scalar> other = fitter.add_best(rest, peaks, Renoise::kNothing, kRanking);
    const Tone rival = other->model.tones.back();
    if (is_itself({rival, 0}) || other->score > fit->score + kRivalNats) continue;
    const bool wins = other->score < fit->score;
    Model<Scalar> model = wins ? other->model : fit->model;
    if (wins) std::rotate(model.tones.begin() + j, model.tones.end() - 1, model.tones.end());
    if (other->score > fit->score - kRivalNats)
      model.tones[j].rival = (wins ? tone : rival).frequency();
    // The same model as the best, but for the rival that it names.
    const bool is_best = fitter.best == (wins ? other : fit);
    fit = fitter.fit(std::move(model), Renoise::kNothing);
    if (is_best) fitter.best = fit;
  }
  return fit;
}

}  // namespace

template <typename Scalar>
void search(Fitter<Scalar>& fitter) {
  const FitPtr<Scalar> empty = first_fit(fitter);
  WhitePath<Scalar> path;
  const FitPtr<Scalar> white = with_best_onset(fitter, in_white_noise(fitter, empty, path));
  FitPtr<Scalar> fit = white;
  // A tone that belongs on an edge, or in the trend, may be all that a fuller fit lacks.
  if (path.fuller && path.fuller->order() > white->order() + 1 &&
      !fitter.is_costly(path.fuller->model))
    with_slow_changes(fitter, with_edges(fitter, path.fuller));
  const bool is_forced = fitter.options.noise == NoiseChoice::kColored;
  if (!fitter.is_exact(*white) &&
      path.coloured_score < white->score + (is_forced ? kInfinity : kWithinReach / 2) &&
      (is_forced || fitter.context.takes(kColour))) {
    fit = in_coloured_noise(fitter, empty, path);
    // What lines in white noise found and colour lost is tried in that colour.
    if (white->order() > std::max(fit->order(), path.coloured.order()) &&
        white->score < fit->score + kWithinReach + 10 * white->order())
      settled(fitter, fitter.renoised(white, Renoise::kParameters));
  }
  // Colour that is asked for may still be impossible, as on times that all but coincide.
  if (!fitter.best) fitter.best = fit;
  for (Index turn = 0; turn < kMostTurns && !fitter.is_spent(); ++turn) {
    fit = fitter.best;
    const double before = fit->score;
    fit = with_slow_changes(fitter, with_edges(fitter, with_best_onset(fitter, fit)));
    if (fitter.context.takes(kClusters)) fit = contest(fitter, contest(fitter, fit, 3), 1);
    if (fitter.context.takes(kColour)) fit = fitter.renoised(fit, Renoise::kStages);
    if (fit->score < before - 1) fit = settled(fitter, fit);
    fit = with_best_aliases(fitter, fitter.best);
    if (fitter.best->score > before - 1 - fit->order() / 10.0) break;
  }
  fit = fitter.best;
  if (fit->order() == 0 || !fit->model.noise.is_coloured() || !fitter.context.takes(kRoughness))
    return;
  const double roughness =
      fitter.estimator(fit->residual, NoiseChoice::kEither).roughness(fit->model.noise);
  if (roughness == 0) return;
  fit = fitter.rescored(roughness);
  for (FitPtr<Scalar> before; fit != before;)
    fit = prune(fitter, before = fit, Renoise::kParameters);
}

MODELORDER_REAL_AND_COMPLEX(search);

}  // namespace modelorder::sinusoids
