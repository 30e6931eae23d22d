#include "modelorder/sinusoids/search.hpp"

#include <algorithm>
#include <utility>

namespace modelorder::sinusoids {
namespace {

// Colour is tried unless it trails white noise by more nats than this before any refit.
constexpr double kColourReach = 4;
// Steps of growth under one lag of noise, before the noise is let go.
constexpr Index kSmoothSteps = 4;
constexpr Index kEchoLags = 16;
// A resonance that falls by this factor within a bin rings for longer than the record.
constexpr double kSharp = 12;
// In a long record, so does one three times as wide that stands this far above the noise around
// it: a tone that was on for part of the time.
constexpr double kTall = 300, kLongRecord = 400;
// Bins. Below this, sharp noise is a wandering level and not a line.
constexpr double kSlowestLine = 4;
// Nats within which an alias is a rival: odds of 20 to 1.
constexpr double kRivalNats = 3;

constexpr Step kColour{"sinusoids.colour"};
constexpr Step kWandering{"sinusoids.wandering"};
constexpr Step kAliases{"sinusoids.aliases"};

template <typename Scalar>
FitPtr<Scalar> with_noise(Fitter<Scalar>& fitter, Model<Scalar> model, NoisePtr<Scalar> noise) {
  model.noise = std::move(noise);
  return fitter.fit(std::move(model));
}

// A line whose phase wanders a little is as well described by resonant noise, but anyone would
// call it a line. Restores the white fit's tones that lie on such a resonance.
template <typename Scalar>
FitPtr<Scalar> with_wandering_lines(Fitter<Scalar>& fitter, FitPtr<Scalar> coloured, Tones tones) {
  const double cells = fitter.sampling.cells;
  if (cells == 0 || fitter.options.damped || !fitter.context.takes(kWandering)) return coloured;
  Model<Scalar> model = coloured->model;
  std::sort(tones.begin(), tones.end(),
            [](const Tone& a, const Tone& b) { return abs2(a.amplitude) > abs2(b.amplitude); });
  for (const Tone& tone : tones) {
    const double f = tone.z.real();
    const auto response = [&](double shift) { return model.noise->response((f + shift) / cells); };
    const auto near = [&](const Tone& other) {
      return std::abs(other.z.real() - f) < kSlowestLine;
    };
    const auto falls = [&](double bins, double factor) {
      return std::min(response(-bins), response(bins)) > factor * response(0);
    };
    const bool stands_tall = cells >= kLongRecord && falls(3, kSharp) && falls(cells / 20, kTall);
    if (std::abs(f) < kSlowestLine || !(falls(1, kSharp) || stands_tall)) continue;
    if (std::any_of(model.tones.begin(), model.tones.end(), near)) continue;
    Tone& line = model.tones.emplace_back(Tone{f});
    line.known = tone.known;
    line.wanders = true;
  }
  return model.order() == coloured->order() ? coloured : fitter.fit(std::move(model));
}

template <typename Scalar>
FitPtr<Scalar> weigh_colour(Fitter<Scalar>& fitter, FitPtr<Scalar> white,
                            ColourStart<Scalar>& start) {
  using Ptr = FitPtr<Scalar>;
  const bool forced = fitter.options.noise == NoiseChoice::kColored;
  if (!forced && start.score() > white->score + kColourReach) return white;
  fitter.work = 0;
  const auto better = [&](const Ptr& a, const Ptr& b) {
    return fitter.adjusted_score(*b) < fitter.adjusted_score(*a) ? b : a;
  };
  const auto settle = [&](const Ptr& fit) {
    return prune(fitter, grow(fitter, fit, start), start);
  };

  // Strong tones distort a noise model fitted beside them, so start where they have been removed.
  const Index removed = start.fit->order();
  Ptr coloured = settle(with_noise(fitter, start.fit->model, start.fit->colour.noise));
  // Those tones may be fitted noise, and many lags can swallow true ones. So start again from
  // none, with a single lag, which cannot.
  if (coloured->order() || coloured->model.noise->order() > 1) {
    const Index highest = std::exchange(fitter.max_noise_order, 1);
    const Ptr bare = fitter.fit(fitter.empty_model());
    const Ptr smooth =
        grow(fitter, with_noise(fitter, bare->model, bare->colour.noise), start, kSmoothSteps);
    fitter.max_noise_order = highest;
    if (smooth->order() || removed) coloured = better(coloured, settle(fitter.fit(smooth->model)));
  }
  if (!forced && coloured->order() &&
      std::abs(fitter.adjusted_score(*coloured) - fitter.adjusted_score(*white)) < kWithinReach) {
    white = better(white,
                   prune(fitter, with_noise(fitter, coloured->model, white->model.noise), start));
  }
  if (!forced && better(white, coloured) == white) return white;
  if (coloured->order() && fitter.max_noise_order < kEchoLags) {
    // The lobes of a moving average or an echo pass for tones until the lags span it.
    const Index usual = fitter.max_noise_order;
    fitter.max_noise_order = std::max(usual, std::min(kEchoLags, fitter.record.y.size() / 10));
    const Ptr longer = fitter.fit(coloured->model);
    if (longer->model.noise->order() > usual)
      coloured = better(coloured, prune(fitter, longer, start));
  }
  return with_wandering_lines(fitter, coloured, white->model.tones);
}

// A free tone cannot settle on the Nyquist frequency, so a line there is tried fixed.
template <typename Scalar>
FitPtr<Scalar> with_nyquist_line(Fitter<Scalar>& fitter, FitPtr<Scalar> fit,
                                 ColourStart<Scalar>& start) {
  const Domain& domain = fitter.domain;
  const auto near = [&](const Tone& tone) { return tone.z.real() > domain.top - 0.6; };
  const Tones& tones = fit->model.tones;
  if (kIsComplex<Scalar> || fitter.sampling.cells == 0 || fitter.options.known.size() ||
      std::none_of(tones.begin(), tones.end(), near))
    return fit;
  Model<Scalar> model = fit->model;
  model.tones.erase(std::remove_if(model.tones.begin(), model.tones.end(), near),
                    model.tones.end());
  Tone& line = model.tones.emplace_back(Tone{domain.top});
  line.decays = fitter.options.damped;
  line.pinned = true;
  const FitPtr<Scalar> pinned = prune(fitter, fitter.fit(std::move(model)), start);
  return pinned->score < fit->score + kRivalNats ? pinned : fit;
}

// An early tone was picked while the others were still noise, so each is picked again.
template <typename Scalar>
void try_aliases(Fitter<Scalar>& fitter, Found<Scalar>& found) {
  for (Index j = 0; j < found.fit->order() && !fitter.is_exact(*found.fit) && !fitter.is_spent();
       ++j) {
    const FitPtr<Scalar> fit = found.fit;
    const Tone tone = fit->model.tones[j];
    if (fitter.is_unlisted(tone)) continue;
    // An alias leaves 1 - sidelobe^2 of a tone unexplained, which is too much of a strong one.
    const double least_loss = (1 - abs2(fitter.sidelobe())) * fitter.statistics(*fit)[j].gain;
    if (tone.known < 0 && fitter.nats(fit->rss, least_loss) > 2 * kWithinReach) continue;
    Fit<Scalar> rest;
    rest.model = fit->model;
    rest.model.tones.erase(rest.model.tones.begin() + j);
    rest.residual = residual(fitter.context, fitter.record, rest.model);
    std::vector<Peak> peaks = fitter.scan(rest).peaks;
    if (peaks.empty()) continue;
    const double bar = 0.5 * peaks[0].gain;
    const auto is_itself = [&](const Peak& peak) {
      return tone.known < 0 ? std::abs(peak.tone.z - tone.z) < 0.5 : peak.tone.known == tone.known;
    };
    peaks.erase(std::remove_if(peaks.begin(), peaks.end(), is_itself), peaks.end());
    if (peaks.empty() || peaks[0].gain < bar) continue;
    const FitPtr<Scalar> other = fitter.add_best(rest, peaks, kRanking);
    const Tone rival = other->model.tones.back();
    if (is_itself({rival, 0})) continue;
    const bool wins = other->score < fit->score;
    if (std::abs(other->score - fit->score) < kRivalNats)
      found.rivals[j] = (wins ? tone : rival).z.real();
    if (!wins) continue;
    Model<Scalar> model = other->model;
    std::rotate(model.tones.begin() + j, model.tones.end() - 1, model.tones.end());
    found.fit = fitter.fit(std::move(model));
  }
}

}  // namespace

template <typename Scalar>
Found<Scalar> search(Fitter<Scalar>& fitter) {
  ColourStart<Scalar> start;
  FitPtr<Scalar> best = prune(fitter, grow(fitter, fitter.fit(fitter.empty_model()), start), start);
  if (!fitter.is_exact(*best) && start.fit && fitter.context.takes(kColour))
    best = weigh_colour(fitter, std::move(best), start);
  best = with_nyquist_line(fitter, std::move(best), start);
  Found<Scalar> found{best, Vector::Constant(best->order(), kNan)};
  if ((fitter.has_aliases() || fitter.options.known.size()) && fitter.context.takes(kAliases))
    try_aliases(fitter, found);
  found.fit = fitter.polish(found.fit);
  return found;
}

MODELORDER_REAL_AND_COMPLEX(search);

}  // namespace modelorder::sinusoids
