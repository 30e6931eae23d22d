#include "modelorder/sinusoids/blocks.hpp"

namespace modelorder::sinusoids {
namespace {

// Tones more than this many bins apart share under 2% of their energy.
constexpr double kFarApart = 8;
constexpr Index kLargestBlock = 16;
// Blocks that all step at once can overshoot together, so even the first step is damped.
constexpr double kFirstDamping = 0.02;
// Samples to a cycle of the fastest beat in a block.
constexpr double kOversampling = 6;

// Splits a run of tones, in ascending frequency, at its widest gap until the parts are small.
void split(const Tones& tones, const Index* first, const Index* last,
           std::vector<Indices>& blocks) {
  const Index* cut = first;
  double widest = -kInfinity;
  for (const Index* i = first + 1; i < last; ++i) {
    const Tone &below = tones[i[-1]], &above = tones[*i];
    const double gap = above.frequency() - below.frequency() - 4 * (above.decay() + below.decay());
    if (gap > widest) widest = gap, cut = i;
  }
  if (widest < kFarApart && last - first <= kLargestBlock)
    return void(blocks.emplace_back(first, last));
  split(tones, first, cut, blocks);
  split(tones, cut, last, blocks);
}

std::vector<Indices> blocks_of(const Tones& tones, Indices some) {
  std::stable_sort(some.begin(), some.end(),
                   [&](Index a, Index b) { return tones[a].frequency() < tones[b].frequency(); });
  std::vector<Indices> blocks;
  if (!some.empty()) split(tones, some.data(), some.data() + some.size(), blocks);
  return blocks;
}

template <typename Scalar>
class Curvature {
 public:
  explicit Curvature(const Model<Scalar>& model)
      : bare{{}, {}, model.noise, model.onset}, totals_(model.sampling().size + 1) {
    Array weight = model.noise.weight();
    if (const auto& gusts = model.noise.gusts)
      weight = weight.size() ? weight * gusts->scale : gusts->scale;
    totals_[0] = 0;
    for (Index i = 1; i < totals_.size(); ++i)
      totals_[i] = totals_[i - 1] + (weight.size() ? abs2(weight[i - 1]) : 1);
  }

  Model<Scalar> block(const Tones& tones, const Indices& some) const {
    Model<Scalar> part = bare;
    for (const Index j : some) part.tones.push_back(tones[j]);
    return part;
  }

  // Each of a few samples stands for those around it, and the noise is flat across each tone.
  Matrix operator()(const Tones& tones) const {
    const Sampling& sampling = bare.sampling();
    const Index k = length(tones), n = sampling.size;
    double detail = 0;
    Vector gains(4 * k);
    for (Index j = 0; j < k; ++j) {
      const Tone& tone = tones[j];
      const double bends = tone.shape ? tone.shape->terms.size() + 8 * tone.shape->n_switches() : 0;
      detail = std::max(detail, 2 * kPi * std::abs(tone.decay()) + bends);
      const double gain = std::sqrt(bare.noise.response(tone.frequency()) * kParts<Scalar> / 2);
      for (const Index column : {2 * j, 2 * (k + j)}) gains.segment<2>(column).setConstant(gain);
    }
    const Index count = std::min<double>(
        n, kOversampling * (tones.back().frequency() - tones[0].frequency() + detail + 8));
    Matrix gram = Matrix::Zero(4 * k, 4 * k);
    for (Index first = 0; first < count; first += kRunLength) {
      Run<double> u(std::min(kRunLength, count - first)), root(u.size());
      for (Index i = 0; i < u.size(); ++i) {
        const Index begin = (first + i) * n / count, end = (first + i + 1) * n / count;
        u[i] = sampling.u[(begin + end) / 2];
        root[i] = std::sqrt(totals_[end] - totals_[begin]);
      }
      Mat<Complex> columns(u.size(), 4 * k);
      fill_tones<Complex>(sampling, tones, bare.onset, u, columns);
      columns.array().colwise() *= root;
      add_gram(as_real<Complex>(columns), gram);
    }
    mirror(gram);
    return gains.asDiagonal() * gram * gains.asDiagonal();
  }

  const Model<Scalar> bare;

 private:
  Array totals_;  // running sums of the squared weights
};

}  // namespace

template <typename Scalar>
Index refine_blocks(Context& context, const Domain& domain, Model<Scalar>& model,
                    const Indices& some, Vec<Scalar>& residual, Effort effort) {
  const Sampling& sampling = model.sampling();
  const Curvature<Scalar> curvature(model);
  const double n_real = kParts<Scalar> * sampling.size;
  std::vector<Indices> active = blocks_of(model.tones, some);
  Vec<Scalar> white = model.noise.whitened(residual);
  Index passes = 0;
  double damping = kFirstDamping;
  for (int iteration = 0; iteration < effort.iterations && !active.empty(); ++iteration) {
    const double rss = white.squaredNorm() + kTiny;
    Tones moving, changes;
    for (const Indices& block : active) {
      for (const Index j : block) moving.push_back(model.tones[j]);
    }
    const Vector gradient =
        correlate<Scalar>(context, sampling, moving, model.onset, model.noise.adjoint(white));
    std::vector<Indices> still;
    Tones next = model.tones;
    double separation = 0;
    Index first = 0;
    for (Indices& block : active) {
      const Index k = length(block);
      Model<Scalar> part = curvature.block(model.tones, block);
      NormalEquations sums{curvature(part.tones), Vector(4 * k), rss};
      sums.gradient << gradient.segment(2 * first, 2 * k),
          gradient.segment(2 * (length(moving) + first), 2 * k);
      first += k;
      separation -= separation_penalty(domain, part.tones);
      const auto [tones, promise] = newton_step(domain, part, sums, n_real, damping);
      const bool moves = promise > effort.tolerance * k;
      separation += separation_penalty(domain, moves ? tones : part.tones);
      for (Index j = 0; j < k; ++j) {
        model.tones[block[j]].norm = next[block[j]].norm = tones[j].norm;
        if (!moves) continue;
        changes.push_back(next[block[j]] = tones[j]);
        part.tones[j].amplitude *= -1;
        if (part.tones[j].amplitude != 0.0) changes.push_back(part.tones[j]);
      }
      if (moves) still.push_back(std::move(block));
    }
    passes += length(moving) + length(changes);
    active = std::move(still);
    if (active.empty()) break;
    Vec<Scalar> left = residual - synthesise<Scalar>(context, sampling, changes, model.onset);
    Vec<Scalar> whitened = model.noise.whitened(left);
    const double gain = n_real / 2 * std::log(rss / (whitened.squaredNorm() + kTiny)) - separation;
    if (gain > 0) {
      model.tones = std::move(next);
      residual = std::move(left);
      white = std::move(whitened);
      damping /= 2;
      if (gain < effort.tolerance * length(moving)) break;
    } else if ((damping *= 6) > 10) {
      break;
    }
  }
  return passes;
}

template <typename Scalar>
void block_statistics(const Domain& domain, const Model<Scalar>& model, const Indices& some,
                      std::vector<ToneStatistics>& statistics) {
  const Curvature<Scalar> curvature(model);
  for (const Indices& block : blocks_of(model.tones, some)) {
    Model<Scalar> part = curvature.block(model.tones, block);
    const NormalEquations sums{curvature(part.tones), Vector::Zero(4 * length(block)), 1};
    const auto own = tone_statistics(solved(domain, std::move(part), sums));
    for (Index j = 0; j < length(block); ++j) statistics[block[j]] = own[j];
  }
}

MODELORDER_REAL_AND_COMPLEX(refine_blocks);
MODELORDER_REAL_AND_COMPLEX(block_statistics);

}  // namespace modelorder::sinusoids
