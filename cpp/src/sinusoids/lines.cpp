#include "modelorder/sinusoids/lines.hpp"

#include <algorithm>

#include "modelorder/linalg.hpp"
#include "modelorder/special.hpp"

namespace modelorder::sinusoids {
namespace {

// Bins. Tones that model one line's drift lie no farther apart than this.
constexpr double kLink = 1.3;
constexpr Index kLargestCluster = 64;
// Nats that one drifting line may lose for each tone that it replaces. A true pair half a bin
// apart looks much like one, so a pair is allowed less.
constexpr double kPairAllowance = 4;
constexpr double kClusterAllowance = 12;
// Where noise is not white, or the tones cancel, the nats are not to be trusted. One line then
// suffices if it misses by less than this share of the summed amplitudes.
constexpr double kCloseEnough = 0.1;
constexpr double kCancelling = 1.25;

using Wave = Eigen::ArrayXcd;

// A cluster's sum as exp(polynomial): weighted least squares on its unwrapped logarithm.
class Envelope {
 public:
  Envelope(const Line* first, const Line* last, double duration) {
    const double width = (last - 1)->tone.z.real() - first->tone.z.real();
    double fastest = 0;
    for (const Line* line = first; line < last; ++line) fastest = std::max(fastest, line->tone.z.imag());
    const Index count = 32 + 8 * width + 16 * std::min(fastest, 1000.0);
    carrier = first->tone.z.real() + width / 2;
    v_ = Array::LinSpaced(count, -1 + 1.0 / count, 1 - 1.0 / count);
    const Array u = (v_ + 1) * duration / 2;
    sum_.setZero(count);
    Array real(count), imag(count);
    for (const Line* line = first; line < last; ++line) {
      waveform(line->tone.z - carrier, u.data(), count, real.data(), imag.data());
      sum_ += line->tone.amplitude * (real + Complex(0, 1) * imag);
    }
    power = sum_.abs2().mean() + kTiny;
    phase_.resize(count);
    phase_[0] = std::arg(sum_[0]);
    for (Index i = 1; i < count; ++i) phase_[i] = phase_[i - 1] + std::arg(sum_[i] * conj(sum_[i - 1]));
  }

  // The phase as a polynomial in time from -1 to 1.
  Vector phase(Index degree) const { return regress(phase_, degree); }

  // The mean square that a line with these degrees of phase and log amplitude leaves.
  double misfit(Index phase_degree, Index amplitude_degree) const {
    const Array size = evaluate(regress((sum_.abs2() + kTiny).log() / 2, amplitude_degree));
    const Wave line = (size - size.maxCoeff() + Complex(0, 1) * evaluate(phase(phase_degree))).exp();
    return power - abs2((line.conjugate() * sum_).mean()) / line.abs2().mean();
  }

  double carrier, power;

 private:
  Vector regress(const Array& values, Index degree) const {
    Matrix design(v_.size(), degree + 1);
    design.col(0) = sum_.abs();
    for (Index m = 1; m <= degree; ++m) design.col(m) = design.col(m - 1).array() * v_;
    const Vector weighted = values * design.col(0).array();
    return solve_factored<double>(ridged_cholesky<double>(inner_product<double>(design, design)),
                                  inner_product<double>(design, weighted));
  }

  Array evaluate(const Vector& coefficients) const {
    Array value = Array::Zero(v_.size());
    for (const double coefficient : coefficients.reverse()) value = value * v_ + coefficient;
    return value;
  }

  Array v_, phase_;
  Wave sum_;
};

class Merger {
 public:
  Merger(double duration, double epoch, bool rough) : duration_(duration), epoch_(epoch), rough_(rough) {}

  // Tries the whole run of tones as one line, then its parts on either side of the widest gap.
  void merge(const Line* first, const Line* last) {
    const Index count = last - first;
    const Line* split = first;
    double widest = 0;
    for (const Line* line = first + 1; line < last; ++line) {
      const Complex a = (line - 1)->tone.z, b = line->tone.z;
      // A decay widens a line.
      const double gap = (b - a).real() - std::abs(a.imag()) - std::abs(b.imag());
      if (split == first || gap > widest) std::tie(widest, split) = std::pair(gap, line);
    }
    if (count == 1 && !first->tone.decays) return merged.push_back(*first);
    if (widest < kLink && count <= kLargestCluster) {
      const Envelope envelope(first, last, duration_);
      if (count == 1 || is_one_line(first, last, envelope)) {
        return merged.push_back(steady_line(first, last, envelope));
      }
    }
    merge(first, split);
    merge(split, last);
  }

  std::vector<Line> merged;

 private:
  static const Line& strongest(const Line* first, const Line* last) {
    return *std::max_element(first, last, [](const Line& a, const Line& b) { return a.strength < b.strength; });
  }

  bool is_one_line(const Line* first, const Line* last, const Envelope& envelope) const {
    const Line& main = strongest(first, last);
    Index freedom = 0;
    double total = 0;
    for (const Line* line = first; line < last; ++line) {
      freedom += 1 + line->tone.decays;
      total += line->strength;
    }
    const double nats_per_power = main.snr / abs2(main.strength);
    const double allowance = freedom == 2 ? kPairAllowance : kClusterAllowance * (freedom - 1);
    const double misfit = envelope.misfit(std::min<Index>(freedom, 5), std::min<Index>(freedom - 1, 4));
    if (nats_per_power * misfit < allowance) return true;
    if (!rough_ && total < kCancelling * std::sqrt(envelope.power)) return false;
    // Nats aside, precise data still tells a true pair from a drift.
    if (!rough_ && nats_per_power * misfit > 100 * allowance) return false;
    const double steady = envelope.misfit(1, 0), width = ((last - 1)->tone.z - first->tone.z).real();
    if (width < 1 && steady < abs2(kCloseEnough * total)) return true;
    return freedom > 2 && envelope.misfit(3, 2) < std::min(0.1 * steady, abs2(kCloseEnough) * envelope.power);
  }

  Line steady_line(const Line* first, const Line* last, const Envelope& envelope) const {
    Line line = strongest(first, last);
    const Vector phase = envelope.phase(1);
    line.snr *= envelope.power / abs2(line.strength);
    line.strength = std::sqrt(envelope.power);
    line.tone = {envelope.carrier + phase[1] / (kPi * duration_), std::polar(line.strength, phase[0] - phase[1])};
    line.drifting = true;
    if (last - first > 1) {
      // The members' own errors describe how they share the line. These are a steady line's.
      line.frequency_error = std::sqrt(6 / line.snr) / (2 * kPi);
      for (const Line* member = first; member < last; ++member) line.margin = std::max(line.margin, member->margin);
    }
    line.amplitude_error = std::sqrt(0.5 / line.snr);
    line.phase_error = std::hypot(line.amplitude_error, 2 * kPi * (epoch_ - duration_ / 2) * line.frequency_error);
    line.decay_error = 0;
    return line;
  }

  double duration_, epoch_;
  bool rough_;
};

}  // namespace

template <typename Scalar>
std::vector<Line> describe(Fitter<Scalar>& fitter, const Fit<Scalar>& fit, double epoch) {
  const Vector margins = fitter.published ? Vector::Zero(fit.order()) : fitter.margins(fit);
  const Index used = fit.model.n_linear() + length(fit.parameters) +
                     kParts<Scalar> * fit.model.noise->n_parameters;
  const double variance = fit.rss / std::max(fitter.n_real - used, 1.0);
  const double v = fitter.record.sampling.centred(epoch);
  std::vector<Line> lines(fit.order());
  for (Index j = 0; j < fit.order(); ++j) {
    Line& line = lines[j];
    line.tone = fit.model.tones[j];
    const bool plain = fitter.published || fitter.is_exact(fit);
    const double local = variance * (plain ? 1 : fitter.scan(fit).excess(line.tone.z.real()));
    const Eigen::Matrix4d covariance = local * fitter.statistics(fit)[j].covariance;
    const Complex a = line.tone.amplitude, inverse = conj(a) / (abs2(a) + kTiny);
    const Eigen::Vector4d of_amplitude(inverse.real(), -inverse.imag(), 0, -kPi * v);
    const Eigen::Vector4d of_phase(inverse.imag(), inverse.real(), kPi * v, 0);
    line.frequency_error = std::sqrt(covariance(2, 2));
    line.decay_error = std::sqrt(covariance(3, 3));
    line.amplitude_error = std::sqrt(std::abs(of_amplitude.dot(covariance * of_amplitude)));
    line.phase_error = std::sqrt(std::abs(of_phase.dot(covariance * of_phase)));
    const double fading = 4 * kPi * line.tone.z.imag();
    line.strength = std::abs(a) * (fading ? std::sqrt(-std::expm1(-fading) / fading) : 1);
    line.snr = abs2(a) * fit.norms[j] / (2 * local);
    line.margin = margins[j];
  }
  return lines;
}

std::vector<Line> merge_drifting(std::vector<Line> lines, double duration, double epoch, bool rough) {
  if (lines.empty()) return lines;
  std::sort(lines.begin(), lines.end(),
            [](const Line& a, const Line& b) { return a.tone.z.real() < b.tone.z.real(); });
  Merger merger(duration, epoch, rough);
  merger.merge(lines.data(), lines.data() + lines.size());
  return std::move(merger.merged);
}

template std::vector<Line> describe(Fitter<double>&, const Fit<double>&, double);
template std::vector<Line> describe(Fitter<Complex>&, const Fit<Complex>&, double);

}  // namespace modelorder::sinusoids
