#include "modelorder/sinusoids/search.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstdio>
#include <numeric>

#include "modelorder/special.hpp"

namespace modelorder::sinusoids {
namespace {

double knob(const char* n, double d) { const char* v = std::getenv(n); return v ? std::atof(v) : d; }
// Peaks this far below the highest in amplitude, in units of the sidelobe, may be its sidelobes.
constexpr double kSidelobeGuard = 1.45;
// Nats within which the other kind of noise, or a model with fewer tones, may still win.
const double kWithinReach = knob("REACH", 25);
// A tone's price guards against one false alarm. In a model that already holds j tones another is
// that much less of a surprise, so rival models are compared after a discount of this times ln k!.
const double kDiscount = knob("DISC", 1.5);
const int kPat = knob("PAT", 2);
const bool kTrace = knob("TRACE", 0);
// Nats within which an alias is a rival: odds of 20 to 1.
constexpr double kRivalNats = 3;

double discount(Index order) { return kDiscount * log_gamma(order + 1); }

template <typename Scalar>
class Search {
 public:
  using Ptr = FitPtr<Scalar>;

  explicit Search(Fitter<Scalar>& fitter) : fitter_(fitter), options_(fitter.options) {}

  Found<Scalar> run() {
    const Ptr empty = fitter_.fit(fitter_.empty_model());
    Ptr best = prune(grow(empty));
    if (!fitter_.is_exact(*best) && colour_start_) best = weigh_colour(empty, best);
    trace("best", best);
    Found<Scalar> found{best, Vector::Constant(best->order(), kNan)};
    if (fitter_.sidelobe() > 0.5 || options_.known.size()) try_aliases(found);
    found.fit = fitter_.fit(found.fit->model, kReporting);
    return found;
  }

 private:
  void trace(const char* what, const Ptr& f) { if (!kTrace || !f) return;
    std::printf("%s k=%ld d=%ld p=%ld cost=%.1f merit=%.1f colour=%.1f:", what, f->order(), f->model.degree(), f->model.noise->n_parameters, f->cost, merit(*f), colour_merit(*f));
    for (Index j = 0; j < std::min<Index>(f->order(), 14); ++j) std::printf(" %.2f%s", f->model.tones[j].z.real(), f->model.tones[j].decays ? "d" : "");
    std::puts(""); }
  static double merit(const Fit<Scalar>& fit) { return fit.cost - discount(fit.order()); }
  static double colour_merit(const Fit<Scalar>& fit) {
    return fit.colour.cost - discount(fit.order());
  }
  static Ptr better(const Ptr& a, const Ptr& b) { return !a || (b && merit(*b) < merit(*a)) ? b : a; }
  static Ptr cheaper(const Ptr& a, const Ptr& b) { return !a || (b && b->cost < a->cost) ? b : a; }

  Ptr with_noise(const Fit<Scalar>& fit, NoisePtr<Scalar> noise) {
    Model<Scalar> model = fit.model;
    model.noise = std::move(noise);
    return fitter_.fit(std::move(model));
  }

  // Strong tones distort a noise model fitted beside them, so colour starts from a white fit that
  // has removed them. Its tones may then be fitted noise, so it starts from none as well.
  Ptr weigh_colour(const Ptr& empty, const Ptr& white) {
    const bool forced = options_.noise == NoiseChoice::kColored;
    note_colour(white);
    if (!forced && colour_merit(*colour_start_) > merit(*white) + knob("CR", 1.5) ) return white;
    const auto from = [&](const Fit<Scalar>& start) {
      return prune(grow(with_noise(start, start.colour.noise)));
    };
    Ptr coloured = from(*colour_start_);
    if (colour_start_->order() && coloured->order() && (forced || merit(*coloured) < merit(*white))) {
      coloured = better(coloured, from(*empty));
    }
    if (forced) return coloured;
    Ptr best = white;
    if (coloured->order() && std::abs(merit(*coloured) - merit(*white)) < kWithinReach) {
      best = better(best, prune(with_noise(*coloured, empty->model.noise)));
    }
    return better(best, coloured);
  }

  // Remembers the white fit whose residual does best as coloured noise. True if this is it.
  bool note_colour(const Ptr& fit) {
    if (fit->is_coloured() || !fit->colour.noise) return false;
    if (colour_start_ && colour_merit(*fit) >= colour_merit(*colour_start_)) return false;
    colour_start_ = fit;
    return true;
  }

  // Tones not yet fitted count as noise and hide the others, so the first steps into a crowd can
  // all lose. Growth therefore returns the last model whose newest tones paid for themselves.
  Ptr grow(Ptr current) {
    Ptr kept = current;
    note_colour(current);
    trace("start", current);
    for (int failures = 0; current->order() < fitter_.max_order && !fitter_.is_exact(*current);) {
      const Ptr next = step(*current);
      if (!next) break;
      trace(" step", next);
      const bool paid = next->cost < current->cost || merit(*next) < merit(*kept) ||
                        (next->order() > current->order() + 1 && most_are_clear(*next));
      const bool helps_colour = note_colour(next);
      const bool is_white = next->is_coloured() || next->cost < next->colour.cost;
      const bool leads = next->is_coloured() || !colour_start_ || merit(*next) < colour_merit(*colour_start_);
      if (paid && (!next->is_coloured() || merit(*next) < merit(*kept) + kWithinReach)) kept = next;
      failures = helps_colour || (paid && (leads || is_white)) ? 0 : failures + 1;
      const bool nothing_near = is_white && next->order() == current->order() + 1 && next->cost > current->cost + knob("NEAR", 2);
      if (failures >= (nothing_near ? 1 : kPat)) break;
      current = next;
    }
    return kept;
  }

  bool most_are_clear(const Fit<Scalar>& fit) {
    return 2 * (fitter_.margins(fit).array() > 0).count() > fit.order();
  }

  // The peaks that can be added together: no sidelobes, and no two on one line.
  std::vector<Peak> candidates(const Fit<Scalar>& fit) {
    const Scan& scan = fitter_.scan(fit);
    std::vector<Peak> peaks = scan.peaks;
    if (fit.is_coloured()) {
      for (Peak& peak : peaks) peak.gain /= scan.excess(peak.tone.z.real());
      std::stable_sort(peaks.begin(), peaks.end(),
                       [](const Peak& a, const Peak& b) { return a.gain > b.gain; });
    }
    return peaks;
  }

  // The peaks worth adding at once. Their gains add up roughly, and are taken a little
  // optimistically, since pruning undoes a stride that was too long.
  Tones stride(const Fit<Scalar>& fit, const std::vector<Peak>& peaks) {
    const double lowest = abs2(std::min(1.0, kSidelobeGuard * fitter_.sidelobe())) * peaks[0].gain;
    const Index k = fit.order();
    Tones tones;
    Index count = 0;
    double gained = 0, prices = 0, best = 0;
    for (const Peak& peak : peaks) {
      if (peak.gain < lowest || k + length(tones) >= fitter_.max_order) break;
      const auto overlaps = [&](const Tone& other) {
        const double reach = 1 + 2 * (peak.tone.z.imag() + other.z.imag());
        return std::abs(fitter_.domain.gap(peak.tone.z, other.z).real()) < reach;
      };
      // Among many peaks only a broad or a known line has a neighbour that near.
      if ((peak.tone.decays || peak.tone.known >= 0) && std::any_of(tones.begin(), tones.end(), overlaps)) continue;
      const bool like_the_rest = count == length(tones) && count * peak.gain > 0.5 * gained;
      tones.push_back(peak.tone);
      const Index j = length(tones);
      gained += peak.gain;
      prices += fitter_.price(fit.model, k + j - 1);
      const double optimism = 1.03 + 0.25 / std::sqrt(j);
      const double left = std::max(1 - optimism * gained / fit.rss, 1e-3);
      const double worth = -fitter_.n_real / 2 * std::log(left) - prices + discount(k + j) - discount(k);
      if (worth > best || (like_the_rest && count && left == 1e-3)) count = j;
      best = std::max(best, worth);
    }
    // Coloured noise has peaks without end. Take many only if they would beat that explanation.
    const bool beaten = !fit.is_coloured() && colour_start_ && merit(fit) - best > colour_merit(*colour_start_);
    tones.resize(beaten ? std::min(count, std::max<Index>(4, k)) : count);
    return tones;
  }

  // The best of: more tones, a higher trend, and letting tones decay.
  Ptr step(const Fit<Scalar>& fit) {
    const std::vector<Peak> peaks = candidates(fit);
    const double top = peaks.empty() ? 0 : peaks[0].gain, slow = fitter_.scan(fit).slow_gain;
    const bool may_bend = fit.model.degree() < fitter_.max_degree && fitter_.nats(fit.rss, slow) > 2;
    const auto bent = [&]() -> Ptr {
      Model<Scalar> model = fit.model;
      model.set_degree(std::min(model.degree() + 2, fitter_.max_degree));
      const Ptr next = fitter_.fit(std::move(model));
      return next->model.degree() > fit.model.degree() && next->cost < fit.cost ? next : nullptr;
    };
    const bool bend_first = may_bend && slow > 0.7 * top;
    const Ptr other = cheaper(bend_first ? bent() : nullptr, decayed(fit, top));
    if (peaks.empty()) return other;

    const Tones tones = other ? Tones() : stride(fit, peaks);
    Ptr added;
    if (length(tones) > 1) {
      Model<Scalar> model = fit.model;
      model.tones.insert(model.tones.end(), tones.begin(), tones.end());
      added = fitter_.fit(std::move(model), {8, kRanking.tolerance * length(tones)});
      trace("  stride", added);
      if (merit(*added) < merit(fit) || most_are_clear(*added)) return added;
    }
    // A peak far short of its price is not worth a fit, unless a tone beside it has taken its share.
    const double promise = fitter_.nats(fit.rss - std::min(top, 0.999 * fit.rss), top);
    const auto beside = [&](const Tone& tone) {
      return std::abs(fitter_.domain.gap(tone.z, peaks[0].tone.z).real()) < 2 + 2 * tone.z.imag();
    };
    Ptr single;
    if (other || promise > knob("PROM", 0.6) * fitter_.price(fit.model, fit.order()) || std::abs(peaks[0].tone.z.real()) < 2 + fit.model.degree() / 2 ||
        std::any_of(fit.model.tones.begin(), fit.model.tones.end(), beside) || (!fit.is_coloured() && fit.colour.cost < fit.cost)) {
      single = fitter_.add_best(fit, peaks, kRanking);
    }
    Ptr best = cheaper(other, single);
    if (may_bend && !bend_first && (!best || best->cost > fit.cost)) best = cheaper(best, bent());
    return added && (!best || best->cost > fit.cost) ? added : best;
  }

  // Frees the decays that promise more than their price, and about as much as a new tone would.
  Ptr decayed(const Fit<Scalar>& fit, double top_gain) {
    Model<Scalar> model = fit.model;
    bool any = false;
    for (Index j = 0; j < fit.order() && options_.known.size() == 0; ++j) {
      const double gain = fit.decay_gains[j];
      if (gain < 0.5 * top_gain || fitter_.nats(fit.rss, gain) < kDecayPrice) continue;
      any = model.tones[j].decays = true;
    }
    const Ptr next = any ? fitter_.fit(std::move(model)) : nullptr;
    return next && next->cost < fit.cost ? next : nullptr;
  }

  // Drops what does not pay for itself, the weakest first.
  Ptr prune(Ptr current) {
    Ptr kept = current;
    double surcharge = 0;  // of the tones dropped since `kept`, for the noise around them
    while (current->order()) {
      const Vector margins = fitter_.margins(*current);
      Indices weakest(current->order());
      std::iota(weakest.begin(), weakest.end(), 0);
      std::sort(weakest.begin(), weakest.end(), [&](Index a, Index b) { return margins[a] < margins[b]; });
      if (const Ptr steadier = steadied(*current)) {
        current = steadier;
        kept = cheaper(kept, current);
        continue;
      }
      const Index j = weakest[0];
      // The margin is a linear estimate, made with the noise model held. Only a refit can tell
      // whether a neighbour, the trend or the noise would take the tone's place.
      const Tone& tone = current->model.tones[j];
      const bool replaceable = current->is_coloured() || is_slow(*current, tone) || current->crowding > 0;
      if (margins[j] > (replaceable ? kWithinReach : 3)) break;
      const Ptr next = without(*current, failing(*current, margins, weakest));
      trace(" drop", next);
      const double excess = fitter_.is_exact(*current) ? 1 : fitter_.scan(*current).excess(tone.z.real());
      surcharge += (excess - 1) * fitter_.price(current->model, current->order() - 1);
      if (next->order() + 1 < current->order() || next->cost < kept->cost + surcharge) {
        kept = next;
        surcharge = 0;
      } else if (!current->is_coloured() || next->cost > kept->cost + kWithinReach) {
        break;
      }
      current = next;
    }
    return kept;
  }

  // The weakest tone, and with it any that fail clearly and owe that to no other among them.
  Indices failing(const Fit<Scalar>& fit, const Vector& margins, const Indices& weakest) {
    const double bar = -0.3 * fitter_.price(fit.model, fit.order() - 1);
    Indices chosen{weakest[0]};
    for (Index i = 1; i < fit.order() && margins[weakest[i]] < bar; ++i) {
      const Complex z = fit.model.tones[weakest[i]].z;
      const bool near = std::any_of(chosen.begin(), chosen.end(), [&](Index j) {
        const Complex other = fit.model.tones[j].z;
        return std::abs(fitter_.domain.gap(z, other).real()) < 2 + 2 * (z + other).imag();
      });
      // Under aliases, distant tones share a line too.
      if (!near && fitter_.sidelobe() < 0.5) chosen.push_back(weakest[i]);
    }
    return chosen;
  }

  bool is_slow(const Fit<Scalar>& fit, const Tone& tone) const {
    return std::abs(tone.z.real()) < 2 + fit.model.degree() / 2;
  }

  Ptr without(const Fit<Scalar>& fit, Indices dropped) {
    Model<Scalar> model = fit.model;
    std::sort(dropped.rbegin(), dropped.rend());
    for (const Index j : dropped) {
      if (is_slow(fit, model.tones[j])) {
        model.set_degree(std::min(fit.model.degree() + 2, fitter_.max_degree));
      }
      model.tones.erase(model.tones.begin() + j);
    }
    return fitter_.fit(std::move(model));
  }

  // Fixes the decays that no longer pay; null if there are none.
  Ptr steadied(const Fit<Scalar>& fit) {
    for (Index j = 0; j < fit.order() && !options_.damped; ++j) {
      const Tone& tone = fit.model.tones[j];
      if (!tone.decays) continue;
      const double gain = abs2(tone.z.imag()) / fitter_.statistics(fit)[j].covariance(3, 3);
      if (fitter_.nats(fit.rss, gain) > 2 * kDecayPrice) continue;
      Model<Scalar> model = fit.model;
      model.tones[j] = {tone.z.real(), 0, false, tone.known};
      const Ptr next = fitter_.fit(std::move(model));
      if (next->cost < fit.cost) return next;
    }
    return nullptr;
  }

  // An early tone was picked while the others were still noise, so each is picked again.
  void try_aliases(Found<Scalar>& found) {
    for (Index j = 0; j < found.fit->order() && !fitter_.is_exact(*found.fit); ++j) {
      const Ptr fit = found.fit;
      const Tone tone = fit->model.tones[j];
      // An alias leaves 1 - sidelobe^2 of a tone unexplained, too much of a strong one.
      const double least_loss = (1 - abs2(fitter_.sidelobe())) * fitter_.statistics(*fit)[j].gain;
      if (tone.known < 0 && fitter_.nats(fit->rss, least_loss) > 2 * kWithinReach) continue;
      Fit<Scalar> rest;
      rest.model = fit->model;
      rest.model.tones.erase(rest.model.tones.begin() + j);
      rest.residual = residual(fitter_.context, fitter_.record, rest.model);
      std::vector<Peak> peaks = fitter_.scan(rest).peaks;
      if (peaks.empty()) continue;
      const double bar = 0.5 * peaks[0].gain;
      const auto is_itself = [&](const Peak& peak) {
        return tone.known < 0 ? std::abs(peak.tone.z - tone.z) < 0.5 : peak.tone.known == tone.known;
      };
      peaks.erase(std::remove_if(peaks.begin(), peaks.end(), is_itself), peaks.end());
      if (peaks.empty() || peaks[0].gain < bar) continue;
      const Ptr other = fitter_.add_best(rest, peaks, kRanking);
      const Tone rival = other->model.tones.back();
      if (is_itself({rival, 0})) continue;
      const bool wins = other->cost < fit->cost;
      if (std::abs(other->cost - fit->cost) < kRivalNats) found.rivals[j] = (wins ? tone : rival).z.real();
      if (!wins) continue;
      Model<Scalar> model = other->model;
      std::rotate(model.tones.begin() + j, model.tones.end() - 1, model.tones.end());
      found.fit = fitter_.fit(std::move(model));
    }
  }

  Fitter<Scalar>& fitter_;
  const Options& options_;
  Ptr colour_start_;
};

}  // namespace

template <typename Scalar>
Found<Scalar> search(Fitter<Scalar>& fitter) {
  return Search<Scalar>(fitter).run();
}

template Found<double> search(Fitter<double>&);
template Found<Complex> search(Fitter<Complex>&);

}  // namespace modelorder::sinusoids
