#include <algorithm>

#include "modelorder/sinusoids/search.hpp"

namespace modelorder::sinusoids {
namespace {

// Peaks below the highest by more than the sidelobe times this, in amplitude, may be its sidelobes.
constexpr double kSidelobeGuard = 1.45;
// Noise's peaks add up to most of its energy, and so do those of many equal tones. Peaks count as
// tones if each is at least kLevel of their mean, and noise would raise at most kRare of them.
constexpr double kLevel = 0.55;
constexpr double kRare = 0.8;
// A peak that promises this share of its penalty is worth a fit.
constexpr double kPromising = 0.55;
// Nats: a slow residual below this does not try the trend, and a step that loses more is the last.
constexpr double kNegligible = 2;
// Tones beyond those that will be counted. Left unfitted, they would inflate the errors of the
// rest.
constexpr Index kSurplus = 40;
constexpr int kBatchIterations = 4;
constexpr Step kBatches{"sinusoids.batches"};

template <typename Scalar>
class Grower {
 public:
  using Ptr = FitPtr<Scalar>;

  Grower(Fitter<Scalar>& fitter, ColourStart<Scalar>& start) : fitter_(fitter), start_(start) {}

  Ptr grow(Ptr current, Index steps) {
    Ptr kept = current;
    start_.consider(current);
    for (int failures = 0;
         steps-- > 0 && current->order() < fitter_.max_order && !fitter_.is_exact(*current);) {
      if (fitter_.is_spent() || has_enough(*current)) break;
      const Ptr next = step(*current);
      if (!next) break;
      const bool improved = improves(*next, *current), helps_colour = start_.consider(next);
      const bool noise_fits = next->is_coloured() || next->score < next->colour.score;
      if (improved &&
          (!next->is_coloured() || fitter_.adjusted_score(*next) < fitter_.adjusted_score(*kept)))
        kept = next;
      // A step counts if it leads this search, or gives the search in coloured noise a better
      // start.
      const bool leads = improved && (noise_fits || next->score < start_.score());
      failures = leads || helps_colour ? 0 : failures + 1;
      const bool lost_clearly = noise_fits && next->score > current->score + kNegligible;
      if (failures >= (lost_clearly ? 1 : 2)) break;
      current = next;
    }
    return kept;
  }

 private:
  static Ptr lower(const Ptr& a, const Ptr& b) { return !a || (b && b->score < a->score) ? b : a; }

  // Whether the fit has gone well past what the caller wants counted.
  bool has_enough(const Fit<Scalar>& fit) const {
    Array sizes(fit.order());
    Index count = 0;
    for (const Tone& tone : fit.model.tones) {
      if (fitter_.in_band(tone)) sizes[count++] = std::abs(tone.amplitude);
    }
    const Index faint =
        count
            ? (sizes.head(count) < fitter_.options.faintest * sizes.head(count).maxCoeff()).count()
            : 0;
    return std::max(faint, count - fitter_.options.max_order) > kSurplus;
  }

  bool improves(const Fit<Scalar>& next, const Fit<Scalar>& from) {
    const Index added = next.order() - from.order();
    return next.score < from.score || (added > 1 && fitter_.steps(next).tail(added).minCoeff() < 0);
  }

  // Highest first. In coloured noise each is measured against the noise around it.
  std::vector<Peak> peaks_of(const Fit<Scalar>& fit) {
    const Scan& scan = fitter_.scan(fit);
    std::vector<Peak> peaks = scan.peaks;
    if (!fit.is_coloured()) return peaks;
    for (Peak& peak : peaks) peak.gain /= scan.excess(peak.tone.z.real());
    std::stable_sort(peaks.begin(), peaks.end(),
                     [](const Peak& a, const Peak& b) { return a.gain > b.gain; });
    return peaks;
  }

  bool is_promising(const Fit<Scalar>& fit) {
    const std::vector<Peak>& peaks = fitter_.scan(fit).peaks;
    const double top = peaks.empty() ? 0 : std::min(peaks[0].gain, 0.999 * fit.rss);
    return fitter_.nats(fit.rss - top, top) > kPromising * fitter_.penalty(fit.model, fit.order());
  }

  // The peaks to add at once: up to the last that lowers the score once those before it are fitted.
  // Gains add only roughly and pruning undoes excess, so many equal tones are taken optimistically.
  Tones batch(const Fit<Scalar>& fit, const std::vector<Peak>& peaks) {
    const double lowest = abs2(std::min(1.0, kSidelobeGuard * fitter_.sidelobe())) * peaks[0].gain;
    // On an irregular sampling the peaks are not orthogonal, and their sum means less.
    const bool regular = fitter_.sampling.regular;
    const Index k = fit.order();
    Tones tones;
    Index count = 0;
    double gained = 0, surplus = 0;
    for (const Peak& peak : peaks) {
      const Index j = length(tones);
      if (peak.gain < lowest || k + j >= fitter_.max_order) break;
      const auto overlaps = [&](const Tone& other) {
        return fitter_.domain.within(1, peak.tone.z, other.z);
      };
      // Only a broad or a known line can have another peak that near.
      if ((peak.tone.decays || peak.tone.known >= 0) &&
          std::any_of(tones.begin(), tones.end(), overlaps))
        continue;
      const double penalty = fitter_.penalty(fit.model, k + j);
      const bool is_level = j * peak.gain > kLevel * gained;
      const bool one_of_many =
          is_level && fitter_.noise_peaks(fitter_.n_real / 2 * peak.gain / fit.rss) <
                          kRare * (j + 1) / (regular ? 1 : 2);
      gained += peak.gain;
      if (!one_of_many &&
          (gained > 1.1 * fit.rss || (!regular && fitter_.nats(fit.rss, peak.gain) < penalty)))
        break;
      tones.push_back(peak.tone);
      // Neighbours share power: noise's peaks overstate the gain, and tones' understate it.
      const double optimism = one_of_many ? 1.03 + 0.25 / std::sqrt(j + 1) : 0.85;
      const double left = std::max(fit.rss - optimism * gained, 1e-3 * fit.rss);
      if (const double margin = fitter_.nats(left, peak.gain) - penalty; margin > 0) {
        count = j + 1;
        surplus += margin;
      }
    }
    // Coloured noise has peaks without end. Take many only if they would beat that explanation.
    const bool beaten = !fit.is_coloured() && fit.score - surplus > start_.score();
    tones.resize(beaten ? std::min(count, std::max<Index>(4, k)) : count);
    return tones;
  }

  // Null unless a batch of several tones lowers the score.
  Ptr with_batch(const Fit<Scalar>& fit, const std::vector<Peak>& peaks) {
    const Tones tones = batch(fit, peaks);
    if (length(tones) < 2) return nullptr;
    Model<Scalar> model = fit.model;
    model.tones.insert(model.tones.end(), tones.begin(), tones.end());
    const Ptr next = fitter_.fit(std::move(model), {kBatchIterations, kRanking.tolerance});
    if (improves(*next, fit)) return next->converged ? next : fitter_.fit(next->model);
    // It may have stopped just short of the last of many equal tones.
    if (fit.is_coloured() || next->order() >= fitter_.max_order || fitter_.is_spent() ||
        !is_promising(*next))
      return nullptr;
    const Ptr further = step(*next);
    return further && improves(*further, fit) ? further : nullptr;
  }

  // Null unless up to two more degrees of trend lower the score.
  Ptr bent(const Fit<Scalar>& fit) {
    Model<Scalar> model = fit.model;
    model.set_degree(std::min(model.degree() + 2, fitter_.max_degree));
    const Ptr next = fitter_.fit(std::move(model));
    return next->model.degree() > fit.model.degree() && next->score < fit.score ? next : nullptr;
  }

  // Frees the decays that promise more than their penalty, and about as much as a new tone would.
  Ptr decayed(const Fit<Scalar>& fit, double top_gain) {
    Model<Scalar> model = fit.model;
    bool any = false;
    for (Index j = 0; j < fit.order() && fitter_.options.known.size() == 0; ++j) {
      const double gain = fit.decay_gains[j];
      if (gain < 0.5 * top_gain || fitter_.nats(fit.rss, gain) < fitter_.decay_penalty(fit))
        continue;
      any = model.tones[j].decays = true;
    }
    const Ptr next = any ? fitter_.fit(std::move(model)) : nullptr;
    return next && next->score < fit.score ? next : nullptr;
  }

  // The best of more tones, a higher trend, and letting tones decay. Null if none has a chance.
  Ptr step(const Fit<Scalar>& fit) {
    const std::vector<Peak> peaks = peaks_of(fit);
    const double top = peaks.empty() ? 0 : peaks[0].gain, slow = fitter_.scan(fit).slow_gain;
    const bool may_bend =
        fit.model.degree() < fitter_.max_degree && fitter_.nats(fit.rss, slow) > kNegligible;
    const bool bend_first = may_bend && slow > 0.7 * top;
    Ptr best = lower(bend_first ? bent(fit) : nullptr, decayed(fit, top));
    if (peaks.empty()) return best;
    if (const Ptr several =
            best || !fitter_.context.takes(kBatches) ? nullptr : with_batch(fit, peaks))
      return several;

    // A peak promises too little where a tone or the trend beside it has taken its share.
    const Tone& tone = peaks[0].tone;
    const auto beside = [&](const Tone& other) {
      return fitter_.domain.within(2, tone.z, other.z);
    };
    if (best || is_promising(fit) || fit.model.is_slow(tone) ||
        (!fit.is_coloured() && fit.colour.score < fit.score) ||
        std::any_of(fit.model.tones.begin(), fit.model.tones.end(), beside)) {
      best = lower(best, fitter_.add_best(fit, peaks, kRanking));
    }
    if (may_bend && !bend_first && (!best || best->score > fit.score))
      best = lower(best, bent(fit));
    return best;
  }

  Fitter<Scalar>& fitter_;
  ColourStart<Scalar>& start_;
};

}  // namespace

template <typename Scalar>
FitPtr<Scalar> grow(Fitter<Scalar>& fitter, FitPtr<Scalar> fit, ColourStart<Scalar>& start,
                    Index steps) {
  return Grower<Scalar>(fitter, start).grow(std::move(fit), steps);
}

MODELORDER_REAL_AND_COMPLEX(grow);

}  // namespace modelorder::sinusoids
