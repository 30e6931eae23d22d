#include "modelorder/sinusoids/shape.hpp"

namespace modelorder::sinusoids {
namespace {

using Complexes = Eigen::ArrayXcd;

constexpr Index kFewestCells = 16, kMostCells = 512, kCellsPerTerm = 4;
// Nats for each octave of terms that is used: its variance is one of several that would differ.
constexpr double kOctavePenalty = 1.5;
// The prior variance of a term that is not used, and the most that any may have.
constexpr double kUnused = 1e-14, kWidestPrior = 1e5;
constexpr int kMostRetreats = 6;
// A slice is taken wider if that holds this much more of the line's energy.
constexpr double kWider = 1.1;

// The complex amplitude about a carrier, in cells of time. Fitting m there leaves an energy of
// sum weight |value - m|^2.
struct Slice {
  Array u, weight;
  Complexes value;
  double energy;  // that the cluster's own tones leave

  double total() const { return (weight * value.abs2()).sum(); }
};

// What each sample says of that amplitude, under the noise.
template <typename Scalar>
class Baseband {
 public:
  Baseband(const Cluster<Scalar>& cluster, double carrier)
      : model_(cluster.model), carrier_(carrier) {
    const Noise<Scalar>& noise = model_.noise;
    Complexes wave = waveform(Tone{carrier}, model_.onset, model_.sampling().u);
    if constexpr (kIsComplex<Scalar>) {
      wave = noise.whitened(wave);
    } else {
      wave.real() = noise.whitened(wave.real());
      wave.imag() = noise.whitened(wave.imag());
    }
    weights = wave.abs2() * (kParts<Scalar> / 2.0);
    products_ = wave.conjugate() * noise.whitened(cluster.residual).array();
  }

  // The cluster's tones, about the carrier.
  Complexes tones_at(const Array& u) const {
    Complexes sum = Complexes::Zero(u.size());
    for (Tone tone : model_.tones) {
      tone.z -= carrier_;
      sum += tone.amplitude * waveform(tone, model_.onset, u);
    }
    return sum;
  }

  Slice slice(double start, double end, Index cells) const {
    const Array& u = model_.sampling().u;
    Slice part{Array::Zero(cells), Array::Zero(cells), Complexes::Zero(cells), 0};
    Index used = 0;
    for (Index cell = 0, i = std::lower_bound(u.begin(), u.end(), start) - u.begin(); cell < cells;
         ++cell) {
      for (; i < u.size() && u[i] < start + (end - start) * (cell + 1) / cells; ++i) {
        part.weight[used] += weights[i];
        part.u[used] += weights[i] * u[i];
        part.value[used] += products_[i];
      }
      used += part.weight[used] > 0;
    }
    part.weight.conservativeResize(used);
    part.u = Array(part.u.head(used)) / part.weight;
    part.value = Complexes(part.value.head(used)) / part.weight;
    part.energy = (part.weight * part.value.abs2()).sum();
    part.value += tones_at(part.u);
    return part;
  }

  Array weights;

 private:
  Complexes products_;
  const Model<Scalar>& model_;
  double carrier_;
};

// The terms of the envelope or of the phase. After the `n_free` that any tone has, each octave has
// a normal prior whose variance is the likeliest (MacKay's update).
class Series {
 public:
  explicit Series(Index n_free) : n_free_(n_free) {}

  void extend(Index count) {
    const Index old = terms.size();
    terms.conservativeResizeLike(Vector::Zero(count));
    priors_.conservativeResize(count);
    // Only a start. Each octave begins as wide as the one below, if that was used.
    const double below = old && priors_[old - 1] > kUnused ? priors_[old - 1] : kInfinity;
    for (Index j = old; j < count; ++j)
      priors_[j] = std::min(below, 1e3 / std::pow(std::max<Index>(j - 1, 1), 4));
  }

  // The most probable terms, where the log-likelihood is  pull' c - c' curvature c / 2.
  Vector solved(const Matrix& curvature, const Vector& pull, int updates) {
    for (;; --updates) {
      Indices used;
      for (Index j = 0; j < terms.size(); ++j) {
        if (j < n_free_ || priors_[j] > kUnused) used.push_back(j);
      }
      const Index n = length(used), bent = n - n_free_;
      const Array prior = Array(priors_(used)).tail(bent);
      Matrix system = curvature(used, used);
      system.diagonal().tail(bent).array() += prior.inverse();
      const Matrix factor = ridged_cholesky<double>(system);
      Vector next = Vector::Zero(terms.size());
      next(used) = solve_factored<double>(factor, pull(used));
      const Array determined = 1 - invert_lower<double>(factor.bottomRightCorner(bent, bent))
                                           .colwise()
                                           .squaredNorm()
                                           .transpose()
                                           .array() /
                                       prior;
      freedom = determined.sum();
      occam = (log_determinant(factor.bottomRightCorner(bent, bent)) + prior.log().sum()) / 2;
      top_freedom = 0;
      for (Index first = 0, end; first < bent; first = end) {
        const int octave = octave_of(used[n_free_ + first]);
        double size = 0;
        for (end = first; end < bent && octave_of(used[n_free_ + end]) == octave; ++end)
          size += abs2(next[used[n_free_ + end]]);
        const double share = determined.segment(first, end - first).sum();
        if (used[n_free_ + end - 1] + 1 == terms.size()) top_freedom = share / (end - first);
        occam += kOctavePenalty;
        // An octave goes if it does not repay its penalty, judged as if its terms were independent.
        const double left = std::max(1 - share / (end - first), 1e-12);
        const double evidence = (size / prior[first] / left + (end - first) * std::log(left)) / 2;
        const double variance = std::min(size / std::max(share, 1e-9), kWidestPrior);
        const bool stays = evidence > kOctavePenalty || (variance < prior[first] / 2 && left < 0.5);
        if (updates > 0)
          priors_.segment(used[n_free_ + first], end - first).setConstant(stays ? variance : 0);
      }
      if (updates <= 0) return next;
    }
  }

  double prior_loss(const Vector& at) const {
    const Index bent = terms.size() - n_free_;
    return (at.tail(bent).array().square() / priors_.tail(bent).max(kUnused)).sum() / 2;
  }

  Vector terms;
  double freedom = 0, occam = 0, top_freedom = 0;

 private:
  static int octave_of(Index term) { return term < 2 ? -1 : std::ilogb(double(term - 1)); }

  Index n_free_;
  Array priors_;
};

// exp(envelope + i phase), fitted to ever finer slices.
struct ShapeFit {
  ShapeFit(Shape shape, bool decays, double variance)
      : shape(std::move(shape)),
        envelope(1 + decays),
        phase(2),
        variance(variance),
        finds_variance(std::isnan(variance)) {}

  Complexes values(const Matrix& basis, const Vector& logs, const Vector& angles) const {
    const Array size = (basis * logs).array().min(50).exp(), turns = basis * angles / (2 * kPi);
    return Complexes::NullaryExpr(size.size(), [&](Index i) { return size[i] * phasor(turns[i]); });
  }

  // The logarithm of the slice itself is the first guess, trusted where it is above the noise.
  void start(const Slice& slice, const Matrix& basis, const Complexes& guess) {
    Array angles = guess.arg();
    for (Index i = 1; i < angles.size(); ++i)
      angles[i] = angles[i - 1] + std::remainder(angles[i] - angles[i - 1], 2 * kPi);
    const Array weight = slice.weight * guess.abs2() / variance;
    step(basis, weight, (guess.abs() + kTiny).log(), angles, 0);
  }

  void step(const Matrix& basis, const Array& weight, const Array& logs, const Array& angles,
            int updates) {
    const Matrix weighted = basis.array().colwise() * weight.sqrt();
    Matrix curvature = Matrix::Zero(basis.cols(), basis.cols());
    add_gram(weighted, curvature);
    mirror(curvature);
    envelope.terms =
        envelope.solved(curvature, basis.transpose() * (weight * logs).matrix(), updates);
    phase.terms = phase.solved(curvature, basis.transpose() * (weight * angles).matrix(), updates);
  }

  // Gauss-Newton steps, with the priors updated between them.
  void refine(const Slice& slice, const Matrix& basis) {
    const auto energy_at = [&](const Vector& logs, const Vector& angles) {
      return (slice.weight * (slice.value - values(basis, logs, angles)).abs2()).sum();
    };
    double before = kInfinity;
    for (int iteration = 0; iteration < 12; ++iteration) {
      const Vector logs = envelope.terms, angles = phase.terms;
      const Complexes fitted = values(basis, logs, angles);
      const Complexes ratio = (slice.value - fitted) * fitted.conjugate() / (fitted.abs2() + kTiny);
      energy = energy_at(logs, angles);
      step(basis, slice.weight * fitted.abs2() / variance, (basis * logs).array() + ratio.real(),
           (basis * angles).array() + ratio.imag(), iteration > 0);
      const double loss =
          energy / (2 * variance) + envelope.prior_loss(logs) + phase.prior_loss(angles);
      const Vector to_logs = envelope.terms - logs, to_angles = phase.terms - angles;
      // Where the line is faint, a step may be far longer than its linear model holds.
      double share = std::min(1.0, 2 / std::max((basis * to_logs).maxCoeff(), 1.0));
      for (int retreat = 0; retreat <= kMostRetreats; ++retreat, share /= 2) {
        if (retreat == kMostRetreats) share = 0;
        envelope.terms = logs + share * to_logs;
        phase.terms = angles + share * to_angles;
        energy = energy_at(envelope.terms, phase.terms);
        penalty = envelope.prior_loss(envelope.terms) + phase.prior_loss(phase.terms);
        if (energy / (2 * variance) + penalty <= loss) break;
      }
      penalty += envelope.occam + phase.occam;
      if (iteration > 1 && std::abs(before - cost()) < 0.3 + freedom() / 30) break;
      if (finds_variance)
        variance = energy / std::max(2.0 * slice.u.size() - freedom() - 4, 1.0) + kTiny;
      before = cost();
    }
  }

  double freedom() const { return envelope.freedom + phase.freedom; }
  double cost() const { return energy / (2 * variance) + penalty; }

  Shape shape;
  Series envelope, phase;
  double variance;
  bool finds_variance;
  double energy = 0, penalty = 0;
};

// The mean slope of the phase becomes the tone's frequency, and that of the envelope its decay if
// it has one. Its amplitude is then that at the onset, or else the rms.
Tone as_tone(const ShapeFit& fit, const Slice& slice, Tone tone, double onset) {
  Shape shape = fit.shape;
  const Index count = fit.phase.terms.size();
  const Matrix basis = shape.basis(slice.u, count);
  const Array logs = basis * fit.envelope.terms, angles = basis * fit.phase.terms;
  const Array power = (2 * logs.min(50)).exp(), weight = slice.weight * power + kTiny;
  const auto mean = [&](const Array& x) { return (weight * x).sum() / weight.sum(); };
  const Array v = basis.col(1).array() - mean(basis.col(1));
  const Complex slope = Complex(tone.decays * mean(v * logs), (tone.known < 0) * mean(v * angles)) /
                        (mean(v.square()) + kTiny);
  shape.terms = fit.envelope.terms + Complex(0, 1) * fit.phase.terms;
  const Complex level(
      tone.decays ? fit.envelope.terms[0] : std::log(weight.sum() / slice.weight.sum()) / 2,
      mean(angles) - slope.imag() * mean(basis.col(1)));
  shape.terms[0] -= level;
  shape.terms[1] -= slope;
  const Complex rate = slope / (shape.end - shape.start);
  tone.z += rate / Complex(0, 2 * kPi);
  tone.amplitude = std::exp(level - rate * (shape.start - onset));
  const Eigen::ArrayXcd bend = (basis * shape.terms).array();
  const Complex typical(mean(bend.real()), mean(bend.imag()));
  const Index n = bend.size() - 1;
  const Array rates =
      (bend.tail(n) - bend.head(n)).abs2() / ((slice.u.tail(n) - slice.u.head(n)).square() + kTiny);
  shape.bandwidth =
      std::sqrt((rates * weight.head(n).min(weight.tail(n))).sum() / weight.sum()) / (2 * kPi);
  // Two overlapping decays make a slighter shape than two steady tones do, so theirs counts double.
  if (!shape.n_switches())
    shape.depth = (1 + tone.decays) * std::sqrt(mean((bend - typical).abs2()));
  shape.penalty = fit.penalty;
  shape.freedom = fit.freedom();
  shape.snr = std::max(weight.sum() / (2 * fit.variance), 1.0);
  tone.shape = std::make_shared<Shape>(std::move(shape));
  return tone;
}

// The time after which the tones have no energy left to see.
template <typename Scalar>
double end_of_life(const Cluster<Scalar>& cluster, const Baseband<Scalar>& band) {
  constexpr Index kPoints = 256;
  const double onset = cluster.model.onset;
  const Array u = onset + (1 - onset) * Array::LinSpaced(kPoints, 0, 1).square();
  const Array power = band.tones_at(u).abs2() * band.weights.sum();
  double left = 0;
  for (Index i = kPoints - 1; i > 8; --i) {
    left += power[i] * (u[i] - u[i - 1]);
    if (!(left < cluster.variance) || cluster.model.tones.empty()) return u[i];
  }
  return u[8];
}

// The highest peak of the cluster.
template <typename Scalar>
Tone steadiest(const Cluster<Scalar>& cluster, const Slice& slice, Tone tone) {
  const double carrier = tone.frequency(),
               reach = std::min<double>(cluster.half_width, slice.u.size() / 2.0);
  double highest = 0;
  for (double shift = -reach; shift < reach && tone.known < 0; shift += 0.25) {
    const double power =
        abs2((slice.weight * slice.value * waveform(Tone{-shift}, 0, slice.u)).sum());
    if (power > highest) highest = power, tone.z = carrier + shift;
  }
  return tone;
}

// Fits ever finer slices, from so many cells up to `most`, while that helps. The first guess is the
// slice itself, or else the cluster's one line.
template <typename Scalar>
Proposal smooth_line(const Cluster<Scalar>& cluster, const Baseband<Scalar>& band, const Tone& tone,
                     const Shape& shape, Index cells, Index most, bool resumes) {
  ShapeFit fit(shape, tone.decays, cluster.variance);
  Proposal best{{}, kInfinity};
  for (double least = kInfinity;; cells = std::min(2 * cells, most)) {
    const Slice slice = band.slice(shape.start, shape.end, cells);
    const Index count = cells / kCellsPerTerm + 1;
    const Matrix basis = shape.basis(slice.u, count);
    fit.envelope.extend(count);
    fit.phase.extend(count);
    if (least == kInfinity) {
      if (fit.finds_variance) fit.variance = slice.total() / (1000 * cells) + kTiny;
      fit.start(slice, basis, resumes ? band.tones_at(slice.u) : slice.value);
    }
    const double before = fit.variance;
    fit.refine(slice, basis);
    const double rise = (fit.energy - slice.energy) / (2 * fit.variance);
    // Where the noise is not known, finer terms help if they lower the estimate of it by a third.
    const bool helps = fit.finds_variance ? least == kInfinity || fit.variance < before / 1.5
                                          : rise + fit.penalty < least - 2;
    if (!helps) break;
    least = rise + fit.penalty;
    const Tone found = as_tone(fit, slice, tone, cluster.model.onset);
    if (std::isfinite(rise + abs2(found.amplitude) + abs2(found.z)) && fit.freedom() > 0.5)
      best = {{found}, rise};
    if (4 * cells > 3 * most || std::max(fit.envelope.top_freedom, fit.phase.top_freedom) < 0.3)
      break;
  }
  return best;
}

}  // namespace

template <typename Scalar>
std::vector<Proposal> shaped_lines(const Fitter<Scalar>& fitter, const Cluster<Scalar>& cluster) {
  const Model<Scalar>& model = cluster.model;
  const bool decays = fitter.options.damped;
  Tone tone{cluster.centre, 0, decays};
  const Tone* strongest = nullptr;
  for (const Tone& own : model.tones) {
    if (!strongest || strength(own) > strength(*strongest)) strongest = &own;
  }
  if (strongest && (strongest->known >= 0 || decays))
    tone = {strongest->frequency(), 0, decays, strongest->known};
  const Baseband<Scalar> band(cluster, tone.frequency());

  // A line that has a shape goes on from it, within its switches.
  const Shape* known = strongest ? strongest->shape.get() : nullptr;
  Shape shape = known ? *known : Shape();
  shape.start = std::max(model.onset, shape.on);
  shape.end = std::min(decays ? end_of_life(cluster, band) : 1, shape.off);
  const double life = shape.end - shape.start;
  // A cell needs a few samples, and a real line must not spread as far as its mirror image.
  const double beyond = fitter.sampling.cells ? fitter.domain.top - tone.frequency() : kInfinity;
  const double clear = kIsComplex<Scalar> ? kInfinity : std::min(tone.frequency(), beyond);
  const Index most =
      std::max<double>(kFewestCells, std::min({double(kMostCells), life * fitter.sampling.size / 2,
                                               life * kCellsPerTerm * clear}));
  Index cells = std::max(kFewestCells, next_power_of_two(4 * cluster.half_width * life));
  if (known) cells = std::max(cells, kCellsPerTerm * (known->terms.size() - 1));
  cells = std::min(cells, most);
  const Slice slice = band.slice(shape.start, shape.end, cells);
  if (slice.u.size() < kFewestCells / 2) return {};

  std::vector<Proposal> proposals{
      smooth_line(cluster, band, tone, shape, cells, most, known && model.order() == 1)};
  // A sweep may reach far beyond the tones that have been fitted to it so far.
  Index wide = cells;
  for (double held = slice.total(); !decays && wide < most;) {
    const Index next = std::min(2 * wide, most);
    const double more = band.slice(shape.start, shape.end, next).total();
    if (!(more > kWider * held + 4 * next * (std::isnan(cluster.variance) ? 0 : cluster.variance)))
      break;
    std::tie(held, wide) = std::pair(more, next);
  }
  if (wide > cells)
    proposals.push_back(
        smooth_line(cluster, band, tone, shape, std::min(2 * wide, most), most, false));
  if (!decays) proposals.push_back({pieces(fitter, cluster, steadiest(cluster, slice, tone)), 0});
  const auto is_empty = [](const Proposal& proposal) { return proposal.tones.empty(); };
  proposals.erase(std::remove_if(proposals.begin(), proposals.end(), is_empty), proposals.end());
  return proposals;
}

MODELORDER_REAL_AND_COMPLEX(shaped_lines);

}  // namespace modelorder::sinusoids
