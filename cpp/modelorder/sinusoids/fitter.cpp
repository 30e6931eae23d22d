#include "modelorder/sinusoids/fitter.hpp"

#include <numeric>
#include <stdexcept>
#include <utility>

#include "modelorder/sinusoids/blocks.hpp"

namespace modelorder::sinusoids {
namespace {

// Work is counted in multiplications. A search may do this much, and so much more for each sample.
constexpr double kSearchWork = 1.5e10, kSampleWork = 3e5;
// A model goes by blocks if one joint step would cost more than this, and it has so many tones.
constexpr double kLargeStep = 3e7;
constexpr Index kFewestLarge = 12;
// Multiplications for a tone at a sample: from the grid's tables, and by itself.
constexpr double kTabled = 4, kDirect = 20;
// The same for a stage of the noise.
constexpr double kRefitting = 100, kRevising = 5000;

// Bins. Anything slower is trend.
constexpr double kSlowest = 0.1;
constexpr double kSlowestWithoutTrend = 0.01;
// Bins of decay. A line may grow by e^12 in the record, and die within two samples.
constexpr double kFastestGrowth = -2;
constexpr double kFastestDecayPerSample = 1.0 / 12;

// Peaks this near the highest in power may overtake it once fitted.
constexpr double kContender = 0.75;
constexpr Index kMostContenders = 4;

// The columns are formed from the times u, which an even record needs too.
Sampling make_sampling(Index n_given, Indices source, const Times& times) {
  Sampling sampling(n_given, std::move(source), times);
  if (sampling.size < 2)
    throw std::invalid_argument("y has one sample only; pass a longer record.");
  sampling.fill_times();
  return sampling;
}

template <typename Scalar>
Record<Scalar> make_record(const Sampling& sampling, VecRef<Scalar> y, const Options& options,
                           double top) {
  Record<Scalar> record(sampling, y, options.max_degree >= 0 ? 0 : -1, options.precision);
  // The values were rounded, and so were the phases behind them, which grow with the record.
  const double of_phases = std::max(1e-12, 32 * kEpsilon * top) * unit_for(largest_part(record.y));
  const double weights = sampling.total(sampling.weight);
  record.floor = std::max(sampling.size * abs2(2 * record.rounding), weights * abs2(of_phases));
  return record;
}

Domain make_domain(const Sampling& sampling, const Options& options, bool is_complex,
                   bool published) {
  Domain domain;
  const bool has_trend = options.max_degree >= 0, known = options.known.size() > 0;
  const double reach =
      known ? options.known.cwiseAbs().maxCoeff() : std::max(-options.low, options.high);
  domain.top = sampling.cells ? sampling.span / 2
                              : std::max(sampling.size / 2.0,
                                         std::max(reach, options.reach) * sampling.span + 1);
  domain.high = domain.top - 1e-7;
  domain.low = has_trend && !options.damped && !published ? kSlowest : kSlowestWithoutTrend;
  if (is_complex) domain.low = -domain.high;
  if (is_complex && sampling.cells) domain.period = sampling.cells;
  domain.least_decay = kFastestGrowth;
  domain.most_decay = std::max(1.0, kFastestDecayPerSample * sampling.size);
  domain.separate = !published;
  if (has_trend || !is_complex) domain.edges.push_back(0);
  if (sampling.cells && !is_complex) domain.edges.push_back(domain.top);
  return domain;
}

// A free tone beside a known frequency that has no other is that line, a little off its nominal
// value. The difference becomes its shape. True if there was one.
template <typename Scalar>
bool name_near_known(Model<Scalar>& model, const Vector& known) {
  bool is_named = false;
  for (Tone& tone : model.tones) {
    Index j;
    if (tone.known >= 0 || tone.shape ||
        (known.array() - tone.frequency()).abs().minCoeff(&j) > kUnlisted)
      continue;
    if (std::any_of(model.tones.begin(), model.tones.end(),
                    [&](const Tone& other) { return other.known == j; }))
      continue;
    const Complex turned(0, 2 * kPi * (tone.frequency() - known[j]));
    // About mid-record, where the tone's own phase is then the line's.
    Shape shape{Vec<Complex>{{-turned / 2.0, turned}}};
    shape.freedom = 1;
    shape.depth = 0;
    tone.amplitude *= std::exp(turned * (0.5 - model.onset));
    tone.z.real(known[j]);
    tone.known = j;
    tone.shape = std::make_shared<Shape>(std::move(shape));
    is_named = true;
  }
  return is_named;
}

}  // namespace

template <typename Scalar>
Fitter<Scalar>::Fitter(Context& context, VecRef<Scalar> y, const Times& times,
                       const Options& options, bool published, const Indices& dropped)
    : context(context),
      sampling(make_sampling(y.size(), present_rows(as_column<Scalar>(y), dropped), times)),
      options(options),
      published(published),
      domain(make_domain(sampling, options, kIsComplex<Scalar>, published)),
      record(make_record<Scalar>(sampling, y, options, domain.top)),
      n_real(kParts<Scalar> * record.y.size()),
      max_degree(std::max(options.min_degree, std::min(options.max_degree, record.y.size() / 8))),
      score(context, record, domain, options),
      scanner(sampling, domain, options.damped, options.known * sampling.span),
      most_lags(sampling.size) {
  const double rss = sampling.nuisance.size()
                         ? refine(context, record, domain, empty_model(), kRanking).rss
                         : sampling.weighted(record.y).squaredNorm();
  score.spread = rss / sampling.total(sampling.weight);
}

template <typename Scalar>
Model<Scalar> Fitter<Scalar>::empty_model() const {
  Model<Scalar> model{
      {}, {}, Noise<Scalar>(sampling, published ? 0 : context.value(kNarrowPenalty))};
  model.set_degree(options.min_degree);
  return model;
}

template <typename Scalar>
double Fitter<Scalar>::step_work(const Model<Scalar>& model) const {
  const double k = model.order() + model.trend.size() / 4.0, n = n_real;
  const double filtering = model.noise.n_lags() + 20.0 * length(model.noise.resonators);
  const double sums = model.is_plain()
                          ? n * (filtering + kTabled * k) + 8 * k * k * (100 + filtering)
                          : n * k * (8 * k + kDirect + 4 * filtering);
  double terms = 0;
  for (const Tone& tone : model.tones) terms += tone.shape ? tone.shape->terms.size() : 0;
  return sums + 4 * sampling.size * terms + 10 * k * k * k;
}

template <typename Scalar>
bool Fitter<Scalar>::is_large(const Model<Scalar>& model) const {
  // In a short record there is no room for tones to be far apart, and broad ones are seldom so.
  const auto is_broad = [](const Tone& tone) { return tone.decay() > 1; };
  const bool are_broad =
      4 * std::count_if(model.tones.begin(), model.tones.end(), is_broad) > model.order();
  return !published && model.order() >= kFewestLarge * (are_broad ? 4 : 1) &&
         domain.top > 4 * model.order() && step_work(model) > kLargeStep;
}

template <typename Scalar>
bool Fitter<Scalar>::is_costly(const Model<Scalar>& model) const {
  return model.order() >= kFewestLarge / 2 && step_work(model) > kLargeStep / 2;
}

template <typename Scalar>
bool Fitter<Scalar>::is_spent() const {
  return work_ > kSearchWork + kSampleWork * n_real;
}

template <typename Scalar>
bool Fitter<Scalar>::is_exact(const Fit<Scalar>& fit) const {
  return fit.rss <= record.floor ||
         (!published && variance(fit) <= score.least_variance(fit.model));
}

template <typename Scalar>
Refined<Scalar> Fitter<Scalar>::refine_with_trend(const Record<Scalar>& part, Model<Scalar> model,
                                                  Effort effort) {
  const double each = step_work(model);
  effort.iterations = std::min<double>(effort.iterations, 3 + kSearchWork / 4 / each);
  if (!published) effort.tolerance *= std::max(1.0, model.order() / 2.0);
  Refined<Scalar> fit = refine(context, part, domain, std::move(model), effort);
  work_ += fit.steps * each;
  const Index size = fit.model.trend.size(), excess = fit.model.degree() - options.min_degree;
  if (excess <= 0 || published) return fit;
  const Vector gains = trend_gains(fit);
  const double noise = score.variance(fit.model, fit.rss);
  Index dropped = 0;
  double saved = 0, least = 0;
  for (Index count = 1; count <= excess; ++count) {
    saved += score.trend_penalty(fit.model, size - count, noise);
    const double value = score.rise(fit.model, fit.rss, fit.rss + gains[size - count]) - saved;
    if (value < least) std::tie(least, dropped) = std::pair(value, count);
  }
  if (dropped == 0) return fit;
  fit.model.set_degree(fit.model.degree() - dropped);
  return refine(context, part, domain, std::move(fit.model), effort);
}

template <typename Scalar>
void Fitter<Scalar>::refine_large(Fit<Scalar>& fit, Effort effort) {
  // Bins. Within this of an edge a tone mixes with the trend, or with its own mirror image.
  constexpr double kEdge = 4;
  Model<Scalar>& model = fit.model;
  Indices inner;
  for (Index j = 0; j < model.order(); ++j) {
    const double f = std::abs(model.tones[j].frequency());
    const double edge = sampling.cells ? std::min(f, domain.top - f) : f;
    (edge < kEdge + 4 * model.tones[j].decay() ? fit.members : inner).push_back(j);
  }
  fit.residual = residual(context, record.y, model);
  Record<Scalar> part = record;
  const auto refine_members = [&] {
    const Model<Scalar> before = model.only(fit.members);
    part.y = -residual<Scalar>(context, -fit.residual, before);
    fit.joint = refine_with_trend(part, before, effort);
    const Model<Scalar>& after = fit.joint.model;
    fit.residual = residual(context, part.y, after);
    for (Index j = 0; j < after.order(); ++j) model.tones[fit.members[j]] = after.tones[j];
    std::tie(model.trend, model.trend_norms) = std::pair(after.trend, after.trend_norms);
  };
  refine_members();
  // Each tone's share of the error is far below its standard error by then.
  const Effort each{std::min(effort.iterations, 12), std::max(effort.tolerance, 1e-3) * 4};
  const Index passes =
      model.order() + refine_blocks(context, domain, model, inner, fit.residual, each);
  work_ += passes * n_real * (sampling.regular ? kTabled : kDirect);
  refine_members();
}

template <typename Scalar>
FitPtr<Scalar> Fitter<Scalar>::fit(Model<Scalar> model, Renoise renoise, Effort effort) {
  const auto fit = std::make_shared<Fit<Scalar>>();
  for (Tone& tone : model.tones) {
    if (tone.known >= 0)
      tone.pinned = !kIsComplex<Scalar> && sampling.cells && options.known[tone.known] == 0.5;
  }
  if (is_large(model)) {
    fit->model = std::move(model);
    refine_large(*fit, effort);
  } else {
    fit->joint = refine_with_trend(record, std::move(model), effort);
    fit->model = fit->joint.model;
    fit->members.resize(fit->order());
    std::iota(fit->members.begin(), fit->members.end(), 0);
    fit->residual = residual(context, record.y, fit->model);
  }
  if (!published && options.known.size() &&
      name_near_known(fit->model, options.known * sampling.span))
    return this->fit(fit->model, renoise, effort);
  // The residual itself is scored: the normal equations can claim more than it shows.
  const Noise<Scalar>& noise = fit->model.noise;
  fit->rss = std::max(noise.is_identity() ? fit->residual.squaredNorm()
                                          : noise.whitened(fit->residual).squaredNorm(),
                      record.floor);
  if (published) {
    fit->score = noise.cost(fit->rss);
  } else {
    fit->score = score(fit->model, fit->rss);
    if (options.noise != NoiseChoice::kColored || noise.is_coloured() || is_exact(*fit)) {
      const Index count = length(counted(fit->model, options.faintest));
      note(count, fit->score);
      if (!best || fit->score < best->score) best = fit, context.report(count);
    }
  }
  return renoised(fit, renoise, effort);
}

template <typename Scalar>
void Fitter<Scalar>::note(Index count, double value) {
  if (count >= length(least_scores)) least_scores.resize(count + 1, kInfinity);
  least_scores[count] = std::min(least_scores[count], value);
}

template <typename Scalar>
FitPtr<Scalar> Fitter<Scalar>::rescored(double roughness) {
  score.roughness = roughness;
  least_scores.clear();
  return fit(std::exchange(best, nullptr)->model, Renoise::kNothing);
}

template <typename Scalar>
NoiseEstimator<Scalar> Fitter<Scalar>::estimator(const Vec<Scalar>& residual, NoiseChoice choice) {
  NoiseEstimator<Scalar> made(context, scanner.periodogram, choice, residual);
  made.most_lags = std::min(made.most_lags, most_lags);
  made.trusts_errors = published;
  return made;
}

template <typename Scalar>
std::pair<Noise<Scalar>, double> Fitter<Scalar>::other_noise(const Fit<Scalar>& fit,
                                                             Renoise renoise) {
  const Noise<Scalar>& noise = fit.model.noise;
  if (renoise == Renoise::kNothing || is_exact(fit)) return {noise, 0};
  const auto from =
      estimator(fit.residual, renoise == Renoise::kLevels ? NoiseChoice::kWhite : options.noise);
  const FittedNoise<Scalar> now = from.judged(noise, fit.rss);
  FittedNoise<Scalar> next = renoise == Renoise::kStages ? from.revised(now) : from.refitted(now);
  work_ += n_real * (renoise == Renoise::kStages ? kRevising : kRefitting) *
           (1 + length(next.noise.resonators));
  return {std::move(next.noise), now.cost - next.cost};
}

template <typename Scalar>
FitPtr<Scalar> Fitter<Scalar>::renoised(FitPtr<Scalar> fit, Renoise renoise, Effort effort) {
  // A new noise model changes the fit only if it is better by about this many nats, or more
  // in a model of many tones.
  constexpr double kNoiseMoved = 0.5;
  const bool revises = renoise == Renoise::kStages;
  if (revises && fit == revised_) return fit;
  const int rounds = is_costly(fit->model) ? 1 : 3;
  for (int round = 0; round < rounds; ++round) {
    auto [noise, gain] = other_noise(*fit, renoise);
    if (!(gain > kNoiseMoved * std::max(1.0, fit->order() / 4.0))) break;
    Model<Scalar> model = fit->model;
    model.noise = std::move(noise);
    const FitPtr<Scalar> next = this->fit(std::move(model), Renoise::kNothing, effort);
    if (next->score >= fit->score && gain < kInfinity) break;
    fit = next;
    renoise = std::min(renoise, Renoise::kParameters);
  }
  if (revises) revised_ = fit;
  return fit;
}

template <typename Scalar>
FitPtr<Scalar> Fitter<Scalar>::add_best(const Model<Scalar>& from, const std::vector<Peak>& peaks,
                                        Renoise renoise, Effort effort) {
  // Only where the periodogram misleads is a second peak worth a fit: under aliases, and when the
  // true maximum of the likelihood is asked for.
  const Index most = published || has_aliases() ? kMostContenders : 1;
  FitPtr<Scalar> winner;
  for (Index i = 0; i < std::min(most, length(peaks)); ++i) {
    if (peaks[i].gain < kContender * peaks[0].gain) break;
    Model<Scalar> model = from;
    model.tones.push_back(peaks[i].tone);
    const FitPtr<Scalar> next = fit(std::move(model), renoise, effort);
    winner = winner ? better(winner, next) : next;
  }
  return winner;
}

template <typename Scalar>
const Scan& Fitter<Scalar>::scan(const Fit<Scalar>& fit) {
  if (!fit.scan) fit.scan = scanner(context, fit.model, fit.residual);
  return *fit.scan;
}

template <typename Scalar>
const std::vector<ToneStatistics>& Fitter<Scalar>::statistics(const Fit<Scalar>& fit) const {
  if (length(fit.statistics) == fit.order()) return fit.statistics;
  const std::vector<ToneStatistics> joint = tone_statistics<Scalar>(fit.joint);
  fit.statistics.resize(fit.order());
  Indices rest;
  for (Index j = 0, member = 0; j < fit.order(); ++j) {
    if (member < length(joint) && fit.members[member] == j) {
      fit.statistics[j] = joint[member++];
    } else {
      rest.push_back(j);
    }
  }
  if (!rest.empty()) block_statistics(domain, fit.model, rest, fit.statistics);
  return fit.statistics;
}

template <typename Scalar>
Array Fitter<Scalar>::margins(const Fit<Scalar>& fit) const {
  Array values = -score.penalties(fit.model, variance(fit));
  for (Index j = 0; j < fit.order(); ++j)
    values[j] += score.rise(fit.model, fit.rss, fit.rss + statistics(fit)[j].gain);
  return values;
}

double strength(const Tone& tone, double onset) {
  const double fading = 4 * kPi * tone.decay() * (1 - onset);
  const double duty = tone.shape ? tone.shape->duration() : 1;
  return std::abs(tone.amplitude) * std::sqrt(fading ? -std::expm1(-fading) / fading : duty);
}

template <typename Scalar>
Indices Fitter<Scalar>::counted(const Model<Scalar>& model, double faintest) const {
  Array strengths(model.order());
  Indices inside;
  for (Index j = 0; j < model.order(); ++j) {
    strengths[j] = strength(model.tones[j], model.onset);
    if (in_band(model.tones[j])) inside.push_back(j);
  }
  std::stable_sort(inside.begin(), inside.end(),
                   [&](Index a, Index b) { return strengths[a] > strengths[b]; });
  while (!inside.empty() && strengths[inside.back()] < faintest * strengths[inside[0]])
    inside.pop_back();
  // Pieces of one frequency are one line, which its strongest piece stands for.
  Indices lines;
  for (const Index j : inside) {
    const Tone& tone = model.tones[j];
    const auto is_same = [&](Index other) {
      const Tone& piece = model.tones[other];
      return take_turns(tone, piece) &&
             std::abs(domain.gap(tone.z, piece.z)) * tone.shape->duration() < 0.5;
    };
    if (!tone.shape || std::none_of(lines.begin(), lines.end(), is_same)) lines.push_back(j);
  }
  return lines;
}

template <typename Scalar>
double Fitter<Scalar>::frequency_of(const Tone& tone) const {
  return tone.known < 0 ? tone.z.real() / sampling.span : options.known[tone.known];
}

template <typename Scalar>
bool Fitter<Scalar>::in_band(const Tone& tone) const {
  // What dies within two samples is a fault in the first few, and no line.
  if (!published && domain.is_fleeting(tone.z)) return false;
  return (options.known.size() == 0 || tone.known >= 0) && frequency_of(tone) >= options.low &&
         frequency_of(tone) <= options.high;
}

template class Fitter<double>;
template class Fitter<Complex>;

}  // namespace modelorder::sinusoids
