#include "modelorder/sinusoids/lines.hpp"

namespace modelorder::sinusoids {

template <typename Scalar>
std::vector<Estimate> describe(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double epoch) {
  const Vector margins = fitter.published ? Vector::Zero(fit.order()) : fitter.margins(fit);
  const Index used = fit.model.n_linear() + length(fit.parameters) +
                     kParts<Scalar> * fit.model.noise->n_parameters;
  const double variance = fit.rss / std::max(fitter.n_real - used, 1.0);
  const double v = fitter.sampling.centred(epoch);
  std::vector<Estimate> lines(fit.order());
  for (Index j = 0; j < fit.order(); ++j) {
    Estimate& line = lines[j];
    line.tone = fit.model.tones[j];
    if (line.tone.pinned) line.tone.amplitude.imag(0);
    const double local = variance * fitter.excess(fit, line.tone);
    const Eigen::Matrix4d covariance = local * fitter.statistics(fit)[j].covariance;
    const Complex a = line.tone.amplitude, inverse = conj(a) / (abs2(a) + kTiny);
    const Eigen::Vector4d of_amplitude(inverse.real(), -inverse.imag(), 0, -kPi * v);
    const Eigen::Vector4d of_phase(inverse.imag(), inverse.real(), kPi * v, 0);
    line.frequency_error = std::sqrt(covariance(2, 2));
    line.damping_error = std::sqrt(covariance(3, 3));
    line.amplitude_error = std::sqrt(std::abs(of_amplitude.dot(covariance * of_amplitude)));
    line.phase_error =
        line.tone.pinned ? 0 : std::sqrt(std::abs(of_phase.dot(covariance * of_phase)));
    const double fading = 4 * kPi * line.tone.z.imag();
    line.strength = std::abs(a) * (fading ? std::sqrt(-std::expm1(-fading) / fading) : 1);
    line.snr = abs2(a) * fit.norms[j] / (2 * local);
    line.margin = margins[j];
    line.drifting = line.tone.wanders;
  }
  return lines;
}

MODELORDER_REAL_AND_COMPLEX(describe);

}  // namespace modelorder::sinusoids
