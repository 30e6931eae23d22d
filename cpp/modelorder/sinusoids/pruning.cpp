#include <algorithm>
#include <numeric>

#include "modelorder/sinusoids/search.hpp"

namespace modelorder::sinusoids {
namespace {

// Nats by which the estimate of an isolated tone's margin may be off.
constexpr double kMarginError = 3;
// Tones short of their penalty by this share of it are dropped together.
constexpr double kClearFailure = 0.3;
// Bins within which a rise of the noise toward zero frequency may stand in for a tone.
constexpr double kRiseReach = 30;

// The weakest tone, and with it any that fail clearly and owe that to no other among them.
template <typename Scalar>
Indices failing(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, const Vector& margins,
                const Indices& weakest) {
  const double bar = -kClearFailure * fitter.penalty(fit.model, fit.order() - 1);
  const Tones& tones = fit.model.tones;
  Indices chosen{weakest[0]};
  // Under aliases, distant tones share a line too.
  for (Index i = 1; i < fit.order() && margins[weakest[i]] < bar && !fitter.has_aliases(); ++i) {
    const auto near = [&](Index j) {
      return fitter.domain.within(2, tones[weakest[i]].z, tones[j].z);
    };
    if (std::none_of(chosen.begin(), chosen.end(), near)) chosen.push_back(weakest[i]);
  }
  return chosen;
}

template <typename Scalar>
FitPtr<Scalar> without(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Indices dropped) {
  Model<Scalar> model = fit.model;
  std::sort(dropped.rbegin(), dropped.rend());
  for (const Index j : dropped) {
    if (fit.model.is_slow(model.tones[j])) model.set_degree(fitter.max_degree);
    model.tones.erase(model.tones.begin() + j);
  }
  return fitter.fit(std::move(model));
}

// Fixes the decay that is least clear; null unless that lowers the score.
template <typename Scalar>
FitPtr<Scalar> steadied(Fitter<Scalar>& fitter, const Fit<Scalar>& fit) {
  Index faintest = -1;
  double least = 2 * fitter.decay_penalty(fit);
  for (Index j = 0; j < fit.order() && !fitter.options.damped; ++j) {
    const Tone& tone = fit.model.tones[j];
    if (!tone.decays) continue;
    const double gain =
        fitter.nats(fit.rss, abs2(tone.z.imag()) / fitter.statistics(fit)[j].covariance(3, 3));
    if (gain < least) std::tie(least, faintest) = std::pair(gain, j);
  }
  if (faintest < 0) return nullptr;
  Model<Scalar> model = fit.model;
  model.tones[faintest] = {model.tones[faintest].z.real()};
  const FitPtr<Scalar> next = fitter.fit(std::move(model));
  return next->score < fit.score ? next : nullptr;
}

// Whether there is other evidence than this tone of a wandering level.
template <typename Scalar>
bool amid_wander(const Fit<Scalar>& fit, const Tone& tone) {
  if (std::abs(tone.z.real()) >= kRiseReach) return false;
  return fit.is_coloured() || fit.model.degree() > 0;
}

}  // namespace

template <typename Scalar>
FitPtr<Scalar> prune(Fitter<Scalar>& fitter, FitPtr<Scalar> current, ColourStart<Scalar>& start) {
  FitPtr<Scalar> kept = current;
  double local_penalty = 0;  // on the tones dropped since `kept`, for the noise around them
  while (current->order() && !fitter.is_spent()) {
    if (const FitPtr<Scalar> steadier = steadied(fitter, *current)) {
      current = steadier;
      if (current->score < kept->score) kept = current;
      continue;
    }
    // A margin is a linear estimate, made with the noise model held. Only a refit can tell whether
    // a neighbour, the trend or the noise would take a tone's place.
    const Tones& tones = current->model.tones;
    Vector margins = fitter.margins(*current);
    for (Index j = 0; j < current->order(); ++j) {
      if (current->model.is_trendlike(tones[j])) margins[j] = std::min(margins[j], kMarginError);
    }
    Indices weakest(current->order());
    std::iota(weakest.begin(), weakest.end(), 0);
    std::sort(weakest.begin(), weakest.end(),
              [&](Index a, Index b) { return margins[a] < margins[b]; });
    const Tone& tone = tones[weakest[0]];
    const bool wander = amid_wander(*current, tone);
    const bool replaceable =
        current->is_coloured() || wander || current->model.is_slow(tone) || current->separation > 0;
    if (margins[weakest[0]] > (replaceable ? kWithinReach : kMarginError)) break;

    const FitPtr<Scalar> next =
        without(fitter, *current, failing(fitter, *current, margins, weakest));
    start.consider(next);
    local_penalty +=
        (fitter.excess(*current, tone) - 1) * fitter.penalty(current->model, current->order() - 1);
    const auto with_rise = [&](const Fit<Scalar>& fit) {
      return fit.score - fitter.scan(fit).excess.rise_gain();
    };
    if (next->order() + 1 < current->order() || next->score < kept->score + local_penalty ||
        (wander && with_rise(*next) < with_rise(*kept))) {
      kept = next;
      local_penalty = 0;
    } else if (!current->is_coloured() || next->score > kept->score + kWithinReach) {
      break;
    }
    current = next;
  }
  return kept;
}

MODELORDER_REAL_AND_COMPLEX(prune);

}  // namespace modelorder::sinusoids
