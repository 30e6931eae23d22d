#include "modelorder/sinusoids/fitter.hpp"

#include <stdexcept>

#include "modelorder/base/special.hpp"

namespace modelorder::sinusoids {
namespace {

constexpr double kFalseAlarm = 0.01;
// Nats on top of BIC: for leaving white noise, for each degree of trend, and for a damped tone,
// whose decay is searched too.
constexpr double kColourPenalty = 2;
constexpr double kDegreePenalty = 2;
constexpr double kDampedPenalty = 1;

// Slow wander is the commonest nuisance, and a record holds too few of its cycles to measure it. So
// a tone's penalty rises by this over its number of cycles, and more if the trend has as many turns
// as it has.
constexpr double kSlowPenalty = 4;
constexpr double kTrendlikePenalty = 15;

// A few lags can mimic any short, dense spectrum. Against them, tones in white noise get this
// share of ln k! back, since the order in which they were found means nothing.
constexpr double kOrderDiscount = 0.7;

// The time of a Newton step grows with the cube of the tones. A search may take so many steps with
// a model of this size, and one fit so many.
constexpr double kLargeFit = 400, kSearchSteps = 150, kFitSteps = 20;

constexpr Index kHighestNoiseOrder = 16;

// Bins. Anything slower than half a cycle is trend, unless there is no trend to take it.
constexpr double kSlowest = 0.5;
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
  if (sampling.u.size() == 0)
    sampling.u = Array::LinSpaced(n_given, 0, n_given - 1) / sampling.span;
  return sampling;
}

template <typename Scalar>
Record<Scalar> make_record(const Sampling& sampling, VecRef<Scalar> y, const Options& options,
                           double top) {
  Record<Scalar> record(sampling, y, options.max_degree >= 0 ? 0 : -1, options.precision);
  // The values were rounded, and so were the phases behind them, which grow with the record.
  const double of_phases = std::max(1e-12, 32 * kEpsilon * top) * unit_for(largest_part(record.y));
  const double weights = sampling.weight.size() ? sampling.weight.square().sum() : sampling.size;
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
  if (known)
    std::tie(domain.low, domain.high, domain.period) = std::tuple(-kInfinity, kInfinity, 0);
  domain.least_decay = kFastestGrowth;
  domain.most_decay = std::max(1.0, kFastestDecayPerSample * sampling.size);
  domain.separate = !published && !known;
  if (has_trend || !is_complex) domain.edges.push_back(0);
  if (sampling.cells && !is_complex) domain.edges.push_back(domain.top);
  return domain;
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
      max_order(std::min<Index>(kMostTones, n_real / (per_tone() + 2))),
      max_noise_order(std::clamp<Index>(std::sqrt(record.y.size()) / 2, 1, kHighestNoiseOrder)),
      scanner_(sampling, domain, options.damped, options.known * sampling.span),
      log_size_(std::log(record.y.size())) {
  const Array& u = sampling.u;
  const double width = std::sqrt(4 * kPi * (u.square().mean() - abs2(u.mean())));
  trials_ = std::max(1.0, kParts<Scalar> * domain.top * width);
}

template <typename Scalar>
Model<Scalar> Fitter<Scalar>::empty_model() const {
  return {unlisted, Vec<Scalar>::Zero(options.min_degree + 1), white_};
}

// With nu degrees of freedom left, noise lowers ln rss by x at a known frequency with probability
// exp(-x (nu - 2) / 2). Over a band, Rice's formula for the crossings of that level applies.
template <typename Scalar>
double Fitter<Scalar>::threshold(Index used) {
  const double nu = n_real - used;
  if (nu <= 4) return 1e9;
  if (used >= length(thresholds_)) thresholds_.resize(2 * used + 64);
  if (thresholds_[used] == 0) {
    double x = 2 * std::log(std::max<double>(options.known.size(), 1) / kFalseAlarm) / (nu - 2);
    for (int i = 0; i < 3 && options.known.size() == 0; ++i) {
      x = 2 * std::log(trials_ / kFalseAlarm * std::sqrt(-nu * std::expm1(-x) / 2)) / (nu - 3);
    }
    thresholds_[used] = n_real / 2 * x + kDampedPenalty * options.damped;
  }
  return thresholds_[used];
}

template <typename Scalar>
double Fitter<Scalar>::penalty(const Model<Scalar>& model, Index index) {
  return threshold(model.n_trend() + kParts<Scalar> * model.noise->n_parameters +
                   per_tone() * index);
}

template <typename Scalar>
double Fitter<Scalar>::score(const Model<Scalar>& model, double rss, double log_determinant,
                             Index degree, Index noise_parameters) {
  constexpr Index c = kParts<Scalar>;
  double total = n_real / 2 * std::log(rss + kTiny) +
                 c / 2.0 * (log_determinant + (degree + noise_parameters) * log_size_) +
                 kDegreePenalty * degree + kColourPenalty * (noise_parameters > 0);
  for (Index j = 0; j < model.order() && !published; ++j) {
    const Tone& tone = model.tones[j];
    const double cycles = std::abs(tone.z.real());
    total += threshold(c * (degree + 1 + noise_parameters) + per_tone() * j) *
             (tone.decays && !options.damped ? 1 + kDecayShare : 1);
    if (tone.known < 0)
      total += kSlowPenalty / std::max(cycles, 1.0) + kTrendlikePenalty * (cycles < degree / 2.0);
  }
  return total;
}

template <typename Scalar>
Refined<Scalar> Fitter<Scalar>::refine_with_trend(Model<Scalar> model, Effort effort) {
  Refined<Scalar> fit = refine(context, record, domain, std::move(model), effort);
  if (fit.model.degree() <= options.min_degree) return fit;
  const Vector gains = trend_gains(fit);
  Index best = options.min_degree;
  double least = kInfinity;
  for (Index degree = options.min_degree; degree <= fit.model.degree(); ++degree) {
    const double value =
        score(fit.model, fit.rss + gains[degree + 1], 0, degree, fit.model.noise->n_parameters);
    if (value < least) std::tie(least, best) = std::pair(value, degree);
  }
  if (best == fit.model.degree()) return fit;
  fit.model.set_degree(best);
  return refine(context, record, domain, std::move(fit.model), effort);
}

template <typename Scalar>
FitPtr<Scalar> Fitter<Scalar>::fit(Model<Scalar> model, Effort effort) {
  // A new noise model changes the fit only if it is better by about this many nats.
  constexpr double kNoiseMoved = 0.5;
  const auto fit = std::make_shared<Fit<Scalar>>();
  for (Tone& tone : model.tones) {
    if (tone.known >= 0)
      tone.pinned = !kIsComplex<Scalar> && sampling.cells && options.known[tone.known] == 0.5;
  }
  const double step_work = std::pow(model.order() / kLargeFit, 3);
  effort.iterations = std::min<double>(effort.iterations, 3 + kFitSteps / (step_work + kTiny));
  for (int round = 0; round < 3; ++round) {
    static_cast<Refined<Scalar>&>(*fit) = refine_with_trend(std::move(model), effort);
    work += fit->steps * step_work;
    fit->residual = residual(context, record, fit->model);
    const auto score_of = [&](double rss, double log_determinant, Index noise_parameters) {
      return score(fit->model, rss, log_determinant, fit->model.degree(), noise_parameters) +
             fit->separation;
    };
    const Noise<Scalar>& noise = *fit->model.noise;
    // Tones that all but coincide can make the normal equations claim more than the residual shows.
    if (fit->separation > 0)
      fit->rss = std::max(fit->rss, noise.whitened(fit->residual).squaredNorm());
    fit->score = score_of(fit->rss, noise.log_determinant, noise.n_parameters);
    if (options.noise == NoiseChoice::kWhite || is_exact(*fit)) break;
    fit->colour = best_colour<Scalar>(context, sampling, fit->residual, max_noise_order, score_of);
    if (!fit->is_coloured() || fit->colour.score > fit->score - kNoiseMoved || is_spent()) break;
    model = fit->model;
    model.noise = fit->colour.noise;
  }
  return fit;
}

template <typename Scalar>
FitPtr<Scalar> Fitter<Scalar>::add_best(const Fit<Scalar>& from, const std::vector<Peak>& peaks,
                                        Effort effort) {
  // Only where the periodogram misleads is a second peak worth a fit: under aliases, and when the
  // true maximum of the likelihood is asked for.
  const Index most = published || has_aliases() ? kMostContenders : 1;
  FitPtr<Scalar> best;
  for (Index i = 0; i < std::min(most, length(peaks)); ++i) {
    if (peaks[i].gain < kContender * peaks[0].gain) break;
    Model<Scalar> model = from.model;
    model.tones.push_back(peaks[i].tone);
    const FitPtr<Scalar> next = fit(std::move(model), effort);
    if (!best || next->score < best->score) best = next;
  }
  return best;
}

template <typename Scalar>
const Scan& Fitter<Scalar>::scan(const Fit<Scalar>& fit) {
  if (!fit.scan) fit.scan = scanner_(context, fit.model, fit.residual);
  return *fit.scan;
}

template <typename Scalar>
const std::vector<ToneStatistics>& Fitter<Scalar>::statistics(const Fit<Scalar>& fit) const {
  if (fit.statistics.empty() && fit.order()) fit.statistics = tone_statistics<Scalar>(fit);
  return fit.statistics;
}

template <typename Scalar>
Vector Fitter<Scalar>::margins(const Fit<Scalar>& fit) {
  Vector values(fit.order());
  for (Index j = 0; j < fit.order(); ++j) {
    values[j] = nats(fit.rss, statistics(fit)[j].gain / excess(fit, fit.model.tones[j])) -
                penalty(fit.model, fit.order() - 1);
  }
  return values;
}

template <typename Scalar>
Array Fitter<Scalar>::steps(const Fit<Scalar>& fit) {
  Array values = Array::NullaryExpr(fit.order(), [&](Index j) { return statistics(fit)[j].gain; });
  std::sort(values.begin(), values.end(), std::greater());
  double rss = fit.rss;
  for (Index j = fit.order() - 1; j >= 0; --j) {
    const double gain = values[j];
    values[j] = penalty(fit.model, j) - nats(rss, gain);
    rss += gain;
  }
  return values;
}

template <typename Scalar>
double Fitter<Scalar>::adjusted_score(const Fit<Scalar>& fit) {
  const double discount = fit.is_coloured() ? 0 : kOrderDiscount * log_gamma(fit.order() + 1);
  return fit.score - steps(fit).max(0).sum() - discount;
}

template <typename Scalar>
bool Fitter<Scalar>::is_spent() const {
  return work > kSearchSteps;
}

template <typename Scalar>
double Fitter<Scalar>::frequency_of(const Tone& tone) const {
  return tone.known < 0 ? tone.z.real() / sampling.span : options.known[tone.known];
}

template <typename Scalar>
bool Fitter<Scalar>::in_band(const Tone& tone) const {
  return !is_unlisted(tone) && frequency_of(tone) >= options.low &&
         frequency_of(tone) <= options.high;
}

template class Fitter<double>;
template class Fitter<Complex>;

}  // namespace modelorder::sinusoids
