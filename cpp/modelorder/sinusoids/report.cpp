#include "modelorder/sinusoids/report.hpp"

namespace modelorder::sinusoids {
namespace {

template <typename Scalar>
Line with_errors(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Index j) {
  const Sampling& sampling = fitter.sampling;
  const Tone& tone = fit.model.tones[j];
  const double variance = fit.rss / std::max(fitter.score.freedom(fit.model), 1.0);
  const Eigen::Matrix4d covariance = variance * fitter.statistics(fit)[j].covariance;
  const Complex inverse = conj(tone.amplitude) / (abs2(tone.amplitude) + kTiny);
  const auto errors_at = [&](double u) {
    const double v = sampling.centred(u);
    const Eigen::Vector4d of_amplitude(inverse.real(), -inverse.imag(), 0, -kPi * v);
    const Eigen::Vector4d of_phase(inverse.imag(), inverse.real(), kPi * v, 0);
    return std::pair(std::sqrt(std::abs(of_amplitude.dot(covariance * of_amplitude))),
                     tone.pinned ? 0 : std::sqrt(std::abs(of_phase.dot(covariance * of_phase))));
  };
  Line line = as_line(fitter, tone);
  line.frequency_error = std::sqrt(covariance(2, 2)) / sampling.span;
  line.damping_error = 2 * kPi * std::sqrt(covariance(3, 3)) / sampling.span;
  std::tie(line.amplitude_error, line.phase_error) =
      errors_at((fitter.options.epoch - sampling.origin) / sampling.span);
  std::tie(line.initial_amplitude_error, line.initial_phase_error) = errors_at(fit.model.onset);
  line.snr = snr_of(tone, variance + kTiny);
  return line;
}

// Splits the variance about the trend between the lines, the resonances and the background.
template <typename Scalar>
void set_shares(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit, Result& result) {
  const Sampling& sampling = fitter.sampling;
  const double left = fit.residual.squaredNorm() + kTiny;
  const double total =
      std::max(residual(fitter.context, fitter.record.y, fit.model.only({})).squaredNorm(), left);
  result.explained = 1 - left / total;
  result.noise_deviation = fitter.record.unit * std::sqrt(left / sampling.size);
  result.resonances = resonances(fit.model.noise);
  double claimed = 0;
  for (const Resonance& peak : result.resonances) claimed += peak.variance * fit.rss;
  for (Resonance& peak : result.resonances) {
    peak = {peak.frequency / sampling.span, peak.width / sampling.span,
            peak.variance * fit.rss / total * std::min(left / (claimed + kTiny), 1.0)};
  }
  std::stable_sort(result.resonances.begin(), result.resonances.end(),
                   [](const Resonance& a, const Resonance& b) { return a.variance > b.variance; });
}

// For each group, the deviation that the white noise has beyond the stated one; NaN if it is empty.
template <typename Scalar>
Vector scatter(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit) {
  const Sampling& sampling = fitter.sampling;
  const double unit = fitter.record.unit, stated = sampling.stated / unit;
  const double variance = kParts<Scalar> * fit.rss / std::max(fitter.score.freedom(fit.model), 1.0);
  const Array& weight = fit.model.noise.weight();
  // The quietest samples show it best.
  Array excess = Array::Zero(sampling.n_groups), counts = excess;
  for (Index i = 0; i < (weight.size() || sampling.n_groups > 1 ? sampling.size : 1); ++i) {
    const Index group = sampling.group.empty() ? 0 : sampling.group[i];
    const double precision = weight.size() ? abs2(weight[i]) : 1;
    const double own = abs2(sampling.weight.size() ? stated / sampling.weight[i] : stated);
    excess[group] += abs2(precision) * (variance / precision - own);
    counts[group] += abs2(precision);
  }
  return (counts > 0).select(unit * (excess / counts).max(0).sqrt(), kNan);
}

}  // namespace

template <typename Scalar>
Line as_line(const Fitter<Scalar>& fitter, const Tone& tone) {
  const double span = fitter.sampling.span, origin = fitter.sampling.origin;
  Line line;
  line.frequency = fitter.frequency_of(tone);
  line.damping = 2 * kPi * tone.decay() / span;
  line.amplitude = (tone.pinned ? tone.amplitude.real() : tone.amplitude) * fitter.record.unit;
  line.known = tone.known;
  line.rival = tone.rival / span;
  if (const auto& shape = tone.shape) {
    line.n_terms = shape->terms.size();
    line.start = origin + span * shape->start;
    line.end = origin + span * shape->end;
    line.on = origin + span * shape->on;
    line.off = origin + span * shape->off;
  }
  return line;
}

template <typename Scalar>
Result report(const Fitter<Scalar>& fitter, const Fit<Scalar>& fit, const Indices& counted) {
  const Record<Scalar>& record = fitter.record;
  const Model<Scalar>& model = fit.model;
  Result result;
  static_cast<TrendDomain&>(result) = TrendDomain(fitter.sampling);
  result.order = length(counted);
  Indices all = counted;
  for (Index j = 0; j < fit.order(); ++j) {
    if (std::find(counted.begin(), counted.end(), j) == counted.end()) all.push_back(j);
  }
  for (const Index j : all) {
    const Index count = result.lines.emplace_back(with_errors(fitter, fit, j)).n_terms;
    result.terms.conservativeResize(result.terms.size() + count);
    if (count) result.terms.tail(count) = model.tones[j].shape->terms;
  }
  const Vec<Complex> coefficients = model.trend.template cast<Complex>() * record.unit;
  result.nuisance = coefficients.head(fitter.sampling.nuisance.cols());
  result.trend = coefficients.tail(model.degree() + 1);
  if (result.trend.size()) result.trend[0] += record.mean();
  result.origin = record.sampling.origin + record.sampling.span * model.onset;
  result.starts_late = model.onset > 0;
  set_shares(fitter, fit, result);
  result.is_coloured = model.noise.is_coloured();
  result.scatter = scatter(fitter, fit);
  result.capped = fit.order() == kMostTones || fitter.is_spent();
  return result;
}

MODELORDER_REAL_AND_COMPLEX(as_line);
MODELORDER_REAL_AND_COMPLEX(report);

}  // namespace modelorder::sinusoids
