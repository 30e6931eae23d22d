#include <numeric>

#include "modelorder/sinusoids/search.hpp"
#include "modelorder/sinusoids/shape.hpp"

namespace modelorder::sinusoids {
namespace {

// Bins. Within this of zero or of the Nyquist frequency, a real line has no envelope of its own.
constexpr double kEdge = 2;
// A peak of the noise may hide a line if it is this high over the background.
constexpr double kHiding = 4;
// A shape of more terms than this is no copy of a few tones.
constexpr double kFewTerms = 24;
constexpr double kTouching = 1.5;  // bins
// In a costly model, so many of the strongest clusters are tried in every way, and so many more as
// resonances.
constexpr Index kMostInLarge = 4;

constexpr Step kShapes{"sinusoids.shapes"};
constexpr Step kResonances{"sinusoids.resonances"};

struct Band {
  double low, high, snr;
  bool has_resonance = false;
  double least_decay = -kInfinity;  // of the tones that belong to it

  double centre() const { return (low + high) / 2; }
  double half_width() const { return (high - low) / 2; }
  bool holds(const Domain& domain, double frequency) const {
    return std::abs(domain.gap(frequency, centre()).real()) <= half_width();
  }
};

// Merges the bands that touch.
std::vector<Band> joined(std::vector<Band> bands, double period) {
  std::sort(bands.begin(), bands.end(), [](const Band& a, const Band& b) { return a.low < b.low; });
  const auto join = [](Band& band, const Band& next, double shift) {
    band.high = std::max(band.high, next.high + shift);
    band.snr += next.snr;
    band.has_resonance |= next.has_resonance;
  };
  std::vector<Band> merged;
  for (const Band& band : bands) {
    if (merged.empty() || band.low > merged.back().high) {
      merged.push_back(band);
    } else {
      join(merged.back(), band, 0);
    }
  }
  if (period && length(merged) > 1 && merged[0].low + period < merged.back().high) {
    join(merged.back(), merged[0], period);
    merged.erase(merged.begin());
  }
  return merged;
}

// The bands of tones and resonances, strongest first.
template <typename Scalar>
std::vector<Band> narrow_things(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double link) {
  const double variance = fitter.variance(fit);
  // A broad line would join all that stand on it. So among the rest it reaches no further than
  // twice a typical line, and the broad ones form clusters of their own.
  double total = kTiny, logs = 0;
  for (const Tone& tone : fit.model.tones) {
    const double weight = fitter.in_band(tone) * strength(tone);
    total += weight;
    logs += weight * std::log1p(std::max(tone.decay(), 0.0));
  }
  const double widest = 1 + 2 * std::expm1(logs / total);
  std::vector<Band> bands, broad;
  for (const Tone& tone : fit.model.tones) {
    if (tone.pinned) continue;
    // A shape spreads the line by its sweep, and by about half a bin for each of its terms.
    const auto& shape = tone.shape;
    const double spread =
        shape ? std::max(3 * shape->bandwidth, shape->freedom / 4) + 2 * shape->n_switches() : 0;
    const auto band = [&](double decay) {
      const double half = link / 2 * (1 + (std::max(decay, 0.0) + spread) / 2);
      return Band{tone.frequency() - half, tone.frequency() + half, snr_of(tone, variance)};
    };
    bands.push_back(band(std::min(tone.decay(), widest)));
    if (tone.decay() > widest && link > 1)
      broad.emplace_back(band(tone.decay())).least_decay = widest;
  }
  for (const Resonance& peak : link > 1 ? resonances(fit.model.noise) : std::vector<Resonance>()) {
    // A low ripple of the noise hides no line.
    if (peak.height < kHiding) continue;
    const double half = std::max(peak.width, 2.0);
    bands.push_back(
        {peak.frequency - half, peak.frequency + half, peak.variance * fitter.n_real / 2, true});
  }
  bands = joined(std::move(bands), fitter.domain.period);
  for (const Band& band : joined(std::move(broad), fitter.domain.period)) bands.push_back(band);
  std::stable_sort(bands.begin(), bands.end(),
                   [](const Band& a, const Band& b) { return a.snr > b.snr; });
  return bands;
}

// One band of a fit, and the other ways to explain what lies in it.
template <typename Scalar>
class Contest {
 public:
  Contest(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Band band)
      : fitter_(fitter), fit_(std::move(fit)), band_(band), bare_(fit_->model.noise) {
    const Domain& domain = fitter.domain;
    for (Index j = 0; j < fit_->order(); ++j) {
      const Tone& tone = fit_->model.tones[j];
      if (!tone.pinned && tone.decay() > band.least_decay && band.holds(domain, tone.frequency()))
        members.push_back(j);
    }
    if (!band.has_resonance) return;
    auto& all = bare_.resonators;
    all.erase(std::remove_if(all.begin(), all.end(),
                             [&](const auto& resonator) {
                               return resonator->peak.frequency != 0 &&
                                      band.holds(domain, resonator->peak.frequency);
                             }),
              all.end());
    const std::vector<Resonance> left = resonances(bare_);
    is_in_lags_ = std::any_of(left.begin(), left.end(), [&](const Resonance& peak) {
      return band.holds(domain, peak.frequency);
    });
    if (is_in_lags_) bare_.lagged.reset();
  }

  // The whole; and before that the strongest line with those that touch it, if true lines may stand
  // apart from it. A shape of many terms could take them in.
  std::vector<Contest> parts() const {
    Contest core = *this;
    const Tones& tones = fit_->model.tones;
    Indices apart = members;
    std::stable_sort(apart.begin(), apart.end(),
                     [&](Index a, Index b) { return strength(tones[a]) > strength(tones[b]); });
    core.members.clear();
    for (bool grew = true; grew;) {
      const auto touches = [&](Index j) {
        return core.members.empty() ||
               std::any_of(core.members.begin(), core.members.end(), [&](Index i) {
                 return fitter_.domain.within(kTouching, tones[i].z, tones[j].z);
               });
      };
      const auto next = std::find_if(apart.begin(), apart.end(), touches);
      if ((grew = next != apart.end())) core.members.push_back(*next), apart.erase(next);
    }
    return apart.empty() ? std::vector{*this} : std::vector{core, *this};
  }

  // Those that promise to come within so many nats.
  std::vector<Tones> shapes(double reach) const {
    const Domain& domain = fitter_.domain;
    const bool at_edge =
        !kIsComplex<Scalar> &&
        (band_.low < kEdge - 1 || (fitter_.sampling.cells && band_.high > domain.top - kEdge + 1));
    if (at_edge || band_.half_width() > kParts<Scalar> * domain.top / 4 ||
        !fitter_.context.takes(kShapes))
      return {};
    Model<Scalar> own = fit_->model.only(members);
    own.noise = bare_;
    const double variance = fitter_.variance(*fit_);
    const double penalties = fitter_.score.penalties(fit_->model, variance)(members).sum() +
                             separation_penalty(domain, own.tones);
    std::vector<Tones> lines;
    for (Proposal& proposal :
         shaped_lines<Scalar>(fitter_, {own, fit_->residual, band_.centre(), band_.half_width(),
                                        is_in_lags_ ? kNan : variance})) {
      double rise = proposal.rise - penalties;
      for (Tone& tone : proposal.tones) {
        tone.z = domain.confine(tone.z);
        rise += fitter_.score.penalty(own, tone, tone.shape->snr);
      }
      // What pieces leave is not known, and nor is what the noise gains by losing its peak.
      const bool is_vague = band_.has_resonance || proposal.tones[0].shape->terms.size() == 1;
      const bool is_strong = band_.snr > 3 * fitter_.score.usual_snr() * length(proposal.tones);
      if (is_vague ? is_strong && !is_same(proposal.tones) : rise < reach)
        lines.push_back(std::move(proposal.tones));
    }
    return lines;
  }

  Model<Scalar> replaced_by(const Tones& line) const {
    Model<Scalar> model = fit_->model.without(members);
    model.tones.insert(model.tones.end(), line.begin(), line.end());
    return model;
  }

  FitPtr<Scalar> as_shaped(const Tones& line) const {
    Model<Scalar> model = replaced_by(line);
    // The lags give up their peak once the line is gone, and are needed meanwhile.
    model.noise.resonators = bare_.resonators;
    const Index kept = fit_->order() - length(members);
    FitPtr<Scalar> other = fitter_.fit(std::move(model), Renoise::kParameters);
    // The slice of what it leaves, in the noise that is left, corrects it.
    for (double hope = kInfinity; other->score < fit_->score + hope;) {
      const double before = other->score;
      Contest again(fitter_, other, {band_.low, band_.high, band_.snr});
      again.members.resize(other->order() - kept);
      std::iota(again.members.begin(), again.members.end(), kept);
      for (const Tones& next : again.shapes(-1))
        other = better(other, fitter_.fit(again.replaced_by(next), Renoise::kParameters));
      hope = 3 * (before - other->score) + kWithinReach;
      if (other->score > before - 2 - other->model.tones.back().shape->freedom / 10) break;
    }
    return pruned(other);
  }

  FitPtr<Scalar> as_resonance() const {
    // Several resonators may be a poor copy of one.
    const Index n_peaks = length(fit_->model.noise.resonators) - length(bare_.resonators);
    if ((members.empty() && (is_in_lags_ || n_peaks < 2)) || !fitter_.context.takes(kResonances) ||
        fitter_.options.noise == NoiseChoice::kWhite)
      return nullptr;
    if (is_in_lags_) return pruned(fitter_.fit(fit_->model.without(members), Renoise::kParameters));
    const Model<Scalar> own = fit_->model.only(members);
    const double penalties =
        fitter_.score.penalties(fit_->model, fitter_.variance(*fit_))(members).sum();
    // A resonance pays for each of its bins what a line pays once for its strength.
    const double bins = std::max(2 * band_.half_width() - 2, 3.0);
    if (!band_.has_resonance && bins * std::log1p(band_.snr / bins) > penalties + kWithinReach)
      return nullptr;
    const Vec<Scalar> whole = fit_->residual + synthesise<Scalar>(fitter_.context, fitter_.sampling,
                                                                  own.tones, own.onset);
    const auto estimator = fitter_.estimator(whole, fitter_.options.noise);
    const double centre =
        band_.low < 0 && band_.high > 0 ? 0 : fitter_.domain.confine(band_.centre()).real();
    const auto fitted = estimator.with_resonator(bare_, centre, band_.half_width());
    if (fitted.cost > fit_->model.noise.cost(fit_->rss) + penalties + kWithinReach) return nullptr;
    Model<Scalar> model = fit_->model.without(members);
    model.noise = fitted.noise;
    const FitPtr<Scalar> other = pruned(fitter_.fit(std::move(model), Renoise::kParameters));
    // A true line may stand on it.
    return other->score < fit_->score + kWithinReach
               ? grow<Scalar>(fitter_, other, Renoise::kParameters, nullptr, after<Scalar>(2))
               : other;
  }

  FitPtr<Scalar> as_tones() const {
    const bool is_shaped = length(members) == 1 && fit_->model.tones[members[0]].shape &&
                           fit_->model.tones[members[0]].shape->freedom < kFewTerms;
    if (is_in_lags_ || !(band_.has_resonance || is_shaped)) return nullptr;
    Model<Scalar> model = is_shaped ? fit_->model.without(members) : fit_->model;
    model.noise = bare_;
    const FitPtr<Scalar> tones =
        grow<Scalar>(fitter_, fitter_.fit(std::move(model), Renoise::kNothing), Renoise::kNothing,
                     nullptr, after<Scalar>(3));
    return pruned(fitter_.renoised(tones, Renoise::kParameters));
  }

  Indices members;

 private:
  // Whether these pieces are the members over again.
  bool is_same(const Tones& line) const {
    const auto switches_alike = [&](const Tone& tone, Index j) {
      const auto& own = fit_->model.tones[j].shape;
      return own && own->n_switches() && own->on == tone.shape->on && own->off == tone.shape->off;
    };
    return std::equal(line.begin(), line.end(), members.begin(), members.end(), switches_alike);
  }

  FitPtr<Scalar> pruned(const FitPtr<Scalar>& other) const {
    return other->score < fit_->score + 2 * kWithinReach
               ? prune(fitter_, other, Renoise::kParameters)
               : other;
  }

  Fitter<Scalar>& fitter_;
  FitPtr<Scalar> fit_;
  Band band_;
  Noise<Scalar> bare_;  // without the resonance
  bool is_in_lags_ = false;
};

}  // namespace

template <typename Scalar>
FitPtr<Scalar> contest(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, double link) {
  const bool is_costly = fitter.is_costly(fit->model);
  // Shapes that are tried together at the end: those that promise to win in a costly model, and
  // those that lost in another, since each makes the next more likely.
  std::vector<std::pair<Band, Tones>> together;
  std::vector<Band> left;
  const std::vector<Band> bands = narrow_things(fitter, *fit, link);
  const double top_snr = bands.empty() ? 0 : bands[0].snr;
  Index n_full = 0;
  for (const Band& band : bands) {
    if (fitter.is_spent()) break;
    const Contest<Scalar> rivals(fitter, fit, band);
    const Indices& members = rivals.members;
    const bool is_shaped = !members.empty() && fit->model.tones[members[0]].shape;
    if (length(members) < 2 && !band.has_resonance && !(is_shaped && link > 1)) {
      // A lone weak line may be the top of a peak of noise.
      if (link > 1 && !is_costly && length(members) == 1 && fit->model.noise.is_coloured() &&
          fitter.margins(*fit)[members[0]] < kWithinReach / 2)
        fit = better(fit, rivals.as_resonance());
    } else if (is_costly && (length(members) < 3 || band.snr < top_snr / 10 ||
                             fitter.is_large(fit->model) || n_full++ >= kMostInLarge)) {
      const std::vector<Tones> lines =
          band.has_resonance ? std::vector<Tones>() : rivals.shapes(-1);
      if (!lines.empty() && lines[0][0].shape->terms.size() > 1) {
        together.emplace_back(band, lines[0]);
      } else if (link > 1 && length(members) > 3 && length(left) < kMostInLarge) {
        left.push_back(band);
      }
    } else {
      const FitPtr<Scalar> before = fit;
      Tones nearest;
      double least = before->score + kWithinReach / 2;
      for (const Contest<Scalar>& part : rivals.parts()) {
        for (const Tones& line : part.shapes(length(part.members) == 1 ? -1 : kWithinReach)) {
          const FitPtr<Scalar> other = part.as_shaped(line);
          if (other->score < least && part.members == members) least = other->score, nearest = line;
          fit = better(fit, other);
        }
      }
      if (link > 1 && fit->score > before->score - kWithinReach)
        fit = better(better(fit, rivals.as_resonance()), rivals.as_tones());
      if (fit == before && !nearest.empty() && !is_shaped) together.emplace_back(band, nearest);
    }
  }
  if (length(together) > !is_costly) {
    Indices replaced;
    Tones lines;
    for (const auto& [band, line] : together) {
      const Indices members = Contest<Scalar>(fitter, fit, band).members;
      replaced.insert(replaced.end(), members.begin(), members.end());
      lines.insert(lines.end(), line.begin(), line.end());
    }
    Model<Scalar> model = fit->model.without(replaced);
    model.tones.insert(model.tones.end(), lines.begin(), lines.end());
    fit = better(fit, fitter.fit(std::move(model), Renoise::kNothing));
  }
  for (const Band& band : left) {
    if (!fitter.is_spent()) fit = better(fit, Contest<Scalar>(fitter, fit, band).as_resonance());
  }
  return fit;
}

template <typename Scalar>
FitPtr<Scalar> with_shapes(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, Index most) {
  for (const Band& band : narrow_things(fitter, *fit, 3)) {
    if (most-- == 0 || fitter.is_spent()) break;
    const Contest<Scalar> rivals(fitter, fit, band);
    if (rivals.members.empty()) continue;
    for (const Tones& line : rivals.shapes(0))
      fit = better(fit, fitter.fit(rivals.replaced_by(line), Renoise::kLevels));
  }
  return fit;
}

MODELORDER_REAL_AND_COMPLEX(contest);
MODELORDER_REAL_AND_COMPLEX(with_shapes);

}  // namespace modelorder::sinusoids
