// A line that switches on or off, or whose phase jumps, is a steady tone in pieces of the record.
#include "modelorder/sinusoids/shape.hpp"

namespace modelorder::sinusoids {
namespace {

constexpr Index kMostRuns = 17;
// A cut must gain this share of the line's energy, which a small error of frequency does not.
constexpr double kLeastCut = 0.003;
// Pieces are proposed if they explain this share of what the cluster's own tones do.
constexpr double kNearly = 0.98;

// Running sums of the samples about a carrier, which give the best steady tone in any run of them.
class Runs {
 public:
  Runs(const Eigen::ArrayXcd& products, const Array& weights)
      : sums_(products.size() + 1), weights_(products.size() + 1) {
    sums_[0] = weights_[0] = 0;
    for (Index i = 0; i < products.size(); ++i) {
      sums_[i + 1] = sums_[i] + products[i];
      weights_[i + 1] = weights_[i] + weights[i];
    }
  }

  double weight(Index first, Index end) const { return weights_[end] - weights_[first] + kTiny; }
  Complex amplitude(Index first, Index end) const {
    return (sums_[end] - sums_[first]) / weight(first, end);
  }
  double energy(Index first, Index end) const {
    return abs2(sums_[end] - sums_[first]) / weight(first, end);
  }

  // What the best cut of a run gains, and where it is.
  std::pair<double, Index> best_cut(Index first, Index end) const {
    constexpr Index kShortest = 3;
    std::pair<double, Index> best{0, first};
    const double whole = energy(first, end);
    for (Index cut = first + kShortest; cut + kShortest <= end; ++cut)
      best = std::max(best, {energy(first, cut) + energy(cut, end) - whole, cut});
    return best;
  }

  // The ends of the runs, from 0 to the last, by cuts that each gain over `least`.
  Indices segmented(double least) const {
    Indices ends{0, sums_.size() - 1};
    // A burst gains little from the cut at its start until that at its end is made too.
    for (bool is_cut = true; is_cut && length(ends) <= kMostRuns;) {
      is_cut = false;
      for (Index j = length(ends) - 2; j >= 0; --j) {
        const auto [gain, cut] = best_cut(ends[j], ends[j + 1]);
        if (gain > least / 2) ends.insert(ends.begin() + j + 1, cut), is_cut = true;
      }
    }
    for (Index j = 1; j + 1 < length(ends); ++j) {
      const auto [gain, cut] = best_cut(ends[j - 1], ends[j + 1]);
      ends[j] = cut;
      if (gain < least) ends.erase(ends.begin() + j), j = std::max<Index>(j - 2, 0);
    }
    return ends;
  }

 private:
  Eigen::ArrayXcd sums_;
  Array weights_;
};

// The change of frequency that the runs ask for together: one Newton step.
double common_shift(const Runs& runs, const Indices& ends, const Eigen::ArrayXcd& products,
                    const Array& weights, const Array& u) {
  double slope = 0, curvature = kTiny;
  for (Index j = 0; j + 1 < length(ends); ++j) {
    const Index first = ends[j], count = ends[j + 1] - first;
    const Complex a = runs.amplitude(first, first + count);
    const Array v = u.segment(first, count) -
                    (u * weights).segment(first, count).sum() / runs.weight(first, first + count);
    slope += (conj(a) * (products.segment(first, count) * v).sum()).imag();
    curvature += abs2(a) * (weights.segment(first, count) * v.square()).sum();
  }
  return slope / (2 * kPi * curvature);
}

}  // namespace

template <typename Scalar>
Tones pieces(const Fitter<Scalar>& fitter, const Cluster<Scalar>& cluster, Tone tone) {
  constexpr int kRounds = 3;
  const Sampling& sampling = fitter.sampling;
  const Array& u = sampling.u;
  // A filter would smear the cuts, so the noise is taken as white.
  const Array squares = cluster.model.noise.weight().size()
                            ? Array(cluster.model.noise.weight().square())
                            : Array::Ones(u.size());
  const Array weights = squares * (kParts<Scalar> / 2.0);
  const Vec<Scalar> whole =
      cluster.residual + synthesise<Scalar>(fitter.context, sampling, cluster.model.tones, 0);
  const double total = (squares * whole.array().abs2()).sum(),
               left = (squares * cluster.residual.array().abs2()).sum();
  const double noise = std::isnan(cluster.variance)
                           ? 0
                           : cluster.variance / cluster.model.noise.response(tone.frequency());
  for (int round = 1;; ++round) {
    const Eigen::ArrayXcd products = waveform(tone, 0, u).conjugate() * (squares * whole.array());
    const Runs runs(products, weights);
    const double least = std::max(2 * noise * fitter.score.usual_snr(),
                                  kLeastCut * std::max(total - left, runs.energy(0, u.size())));
    const Indices ends = runs.segmented(least);
    if (length(ends) == 2 || length(ends) > 2 * kMostRuns) return {};
    if (round < kRounds && tone.known < 0) {
      tone.z += common_shift(runs, ends, products, weights, u);
      continue;
    }
    Tones found;
    double explained = 0;
    for (Index j = 0; j + 1 < length(ends); ++j) {
      const Index first = ends[j], end = ends[j + 1];
      if (runs.energy(first, end) < least) continue;
      explained += runs.energy(first, end);
      // A switch lies between two samples.
      Shape shape{Vec<Complex>::Zero(1)};
      if (first > 0) shape.on = (u[first - 1] + u[first]) / 2;
      if (end < u.size()) shape.off = (u[end - 1] + u[end]) / 2;
      tone.amplitude = runs.amplitude(first, end);
      found.emplace_back(tone).shape = std::make_shared<Shape>(std::move(shape));
    }
    return length(ends) <= kMostRuns && explained > kNearly * (total - left) ? found : Tones();
  }
}

MODELORDER_REAL_AND_COMPLEX(pieces);

}  // namespace modelorder::sinusoids
