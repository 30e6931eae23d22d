#include "modelorder/sinusoids/drift.hpp"

#include <algorithm>
#include <functional>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"

namespace modelorder::sinusoids {
namespace {

// Bins. Tones that model one line's drift lie no farther apart than the first figure; the record
// resolves those beyond the second.
constexpr double kLink = 1.9;
constexpr double kResolved = 0.9;
// Below this, a pair's beat is slow enough for a parabola to imitate.
constexpr double kBeating = 1.15;
constexpr Index kLargestCluster = 40;
// Nats that one drifting line may lose for each gap that it closes. Resolved tones stand unless it
// fits as well as they do, and a true close pair looks so like it that a pair is allowed little.
constexpr double kResolvedTolerance = 1.5;
constexpr double kPairTolerance = 1.5;
constexpr double kCloseTolerance = 10;
// In coloured noise a drift follows no polynomial. One line then suffices if it misses by less than
// this share of the amplitude.
constexpr double kCloseEnough = 0.1;
constexpr double kVagueFrequency = 0.03;  // bins
// So many tones, so many bins apart on average, can imitate anything in their band, which holds
// two real numbers a bin. It is one broad line.
constexpr std::pair<Index, double> kSaturated[] = {{4, kResolved}, {8, 1.3}};

using Wave = Eigen::ArrayXcd;

// A record near one frequency: shifted down by it, and averaged over equal stretches of time.
struct Baseband {
  Wave mean;
  Array share;  // of the samples' weight in each stretch
};
using Demodulator = std::function<Baseband(double carrier, Index count)>;

struct Shape {
  Index phase_degree, amplitude_degree;
  bool logarithmic;  // the amplitude is the exponential of its polynomial
};

// A cluster's sum at baseband, and how well single lines fit the data in its place.
class Envelope {
 public:
  Envelope(const Estimate* first, const Estimate* last, double duration,
           const Demodulator& residual) {
    const double width = (last - 1)->tone.z.real() - first->tone.z.real();
    double fastest = 0;
    for (const Estimate* line = first; line < last; ++line)
      fastest = std::max(fastest, line->tone.z.imag());
    const Index count = 24 + 8 * width + 16 * std::min(fastest, 1000.0);
    carrier = first->tone.z.real() + width / 2;
    v_ = Array::LinSpaced(count, -1 + 1.0 / count, 1 - 1.0 / count);
    const Array u = (v_ + 1) * duration / 2;
    sum_.setZero(count);
    Array real(count), imag(count);
    for (const Estimate* line = first; line < last; ++line) {
      waveform(line->tone.z - carrier, u.data(), count, real.data(), imag.data());
      sum_ += line->tone.amplitude * (real + Complex(0, 1) * imag);
    }
    left_ = residual(carrier, count);
    power = (left_.share * sum_.abs2()).sum() + kTiny;
    phase_.resize(count);
    phase_[0] = std::arg(sum_[0]);
    for (Index i = 1; i < count; ++i)
      phase_[i] = phase_[i - 1] + std::arg(sum_[i] * conj(sum_[i - 1]));
  }

  // The phase as a polynomial in time from -1 to 1.
  Vector phase(Index degree) const { return regress(phase_, degree, sum_.abs()); }

  // How much more mean square the best line of this shape leaves than the cluster does.
  double misfit(Shape shape) const {
    const Matrix of_phase = powers(shape.phase_degree), of_size = powers(shape.amplitude_degree);
    Vector angle = phase(shape.phase_degree);
    Vector size = shape.logarithmic
                      ? regress((sum_.abs2() + kTiny).log() / 2, shape.amplitude_degree, sum_.abs())
                      : regress(sum_.abs(), shape.amplitude_degree, Array::Ones(v_.size()));
    double least = kInfinity;
    // To first order the phase and the amplitude are orthogonal, so each takes its own step.
    for (int step = 0; step < 5; ++step) {
      Array amplitude = product<double>(of_size, size);
      if (shape.logarithmic) amplitude = amplitude.min(100).exp();
      if (!(amplitude.minCoeff() >= 0)) break;  // passing through zero is a beat, not a drift
      const Wave turn = product<double>(of_phase, angle).array().unaryExpr([](double x) {
        return phasor(-x / (2 * kPi));
      });
      const Wave error = (sum_ + left_.mean) * turn - amplitude;
      const double left = (left_.share * error.abs2()).sum();
      if (!(left < least)) break;
      least = left;
      const Array safe = amplitude + 1e-100;
      angle += regress(error.imag() / safe, shape.phase_degree, safe);
      size += shape.logarithmic
                  ? regress(error.real() / safe, shape.amplitude_degree, safe)
                  : regress(error.real(), shape.amplitude_degree, Array::Ones(v_.size()));
    }
    return least - (left_.share * left_.mean.abs2()).sum();
  }

  double carrier, power;

 private:
  Matrix powers(Index degree) const {
    Matrix columns(v_.size(), degree + 1);
    fill_powers<double>(v_, columns);
    return columns;
  }

  Vector regress(const Array& values, Index degree, const Array& weight) const {
    const Array root = weight * left_.share.sqrt();
    const Matrix design = powers(degree).array().colwise() * root;
    return solve_factored<double>(ridged_cholesky<double>(inner_product<double>(design, design)),
                                  inner_product<double>(design, (values * root).matrix()));
  }

  Array v_, phase_;
  Wave sum_;
  Baseband left_;
};

// Bins between neighbours. A decay widens a line.
double gap_before(const Estimate* line) {
  const Complex a = (line - 1)->tone.z, b = line->tone.z;
  return (b - a).real() - std::abs(a.imag()) - std::abs(b.imag());
}

const Estimate& strongest(const Estimate* first, const Estimate* last) {
  return *std::max_element(
      first, last, [](const Estimate& a, const Estimate& b) { return a.strength < b.strength; });
}

struct Merger {
  // Tries a run of tones as one line, then its parts on either side of the widest gap.
  void merge(const Estimate* first, const Estimate* last) {
    const Index count = last - first;
    if (count == 1 && !first->tone.decays && !first->drifting) return merged.push_back(*first);
    const Estimate* split = first + 1;
    for (const Estimate* line = split; line < last; ++line) {
      if (gap_before(line) > gap_before(split)) split = line;
    }
    if (count == 1 || (gap_before(split) < kLink && count <= kLargestCluster)) {
      const Envelope envelope(first, last, duration, residual);
      if (count == 1 || is_one_line(first, last, envelope)) {
        return merged.push_back(steady_line(first, last, envelope));
      }
    }
    merge(first, split);
    merge(split, last);
  }

  bool is_one_line(const Estimate* first, const Estimate* last, const Envelope& envelope) const {
    const Index count = last - first;
    const double width = ((last - 1)->tone.z - first->tone.z).real();
    Index decaying = 0, close = 0;
    double total = 0, widest = 0;
    for (const Estimate* line = first; line < last; ++line) {
      total += line->strength;
      decaying += line->tone.decays;
      if (line == first) continue;
      close += gap_before(line) < kResolved;
      widest = std::max(widest, gap_before(line));
    }
    for (const auto& [least, spacing] : kSaturated) {
      if (count >= least && width < spacing * (count - 1) && widest < 1.5 * spacing) return true;
    }

    // The line has no more parameters than the tones that it would replace.
    const Estimate& main = strongest(first, last);
    const Index degree = std::min<Index>((3 * count + decaying - 2) / 2, 6);
    const bool plain_pair = count == 2 && decaying == 0;
    const double tolerance = kResolvedTolerance * (count - 1 - close) + kPairTolerance * decaying +
                             (plain_pair ? kPairTolerance : kCloseTolerance) * close;
    // A close pair can be imitated with that many, so it yields only to a sweep or a ramp.
    const bool close_pair = plain_pair && width < kBeating;
    for (const Shape shape : {close_pair ? Shape{2, 0, true} : Shape{degree, degree, true},
                              close_pair ? Shape{1, 1, false} : Shape{degree, degree, false}}) {
      if (envelope.misfit(shape) * main.snr < tolerance * abs2(main.strength)) return true;
    }
    if (!coloured || 2 * close < count) return false;
    const double steady = envelope.misfit({1, 0, true});
    if (width < 1 && steady < abs2(kCloseEnough * total)) return true;
    if (count == 2 && !others_drift) return false;
    const Shape smooth = count == 2 ? Shape{2, 2, true} : Shape{4, 3, true};
    return envelope.misfit(smooth) < std::min(0.1 * steady, abs2(kCloseEnough) * envelope.power);
  }

  Estimate steady_line(const Estimate* first, const Estimate* last,
                       const Envelope& envelope) const {
    Estimate line = strongest(first, last);
    const Vector phase = envelope.phase(1);
    line.snr = std::max(line.snr * envelope.power / (abs2(line.strength) + kTiny), 1.0);
    line.strength = std::sqrt(envelope.power);
    const double frequency = std::clamp(envelope.carrier + phase[1] / (kPi * duration),
                                        first->tone.z.real() - 1, (last - 1)->tone.z.real() + 1);
    line.tone = {domain.confine(frequency), std::polar(line.strength, phase[0] - phase[1])};
    line.drifting = true;
    if (last - first > 1) {
      // The members' own errors describe how they share the line. These are a steady line's,
      // but that its frequency has no precise meaning.
      line.frequency_error = std::max(std::sqrt(6 / line.snr) / (2 * kPi), kVagueFrequency);
      for (const Estimate* member = first; member < last; ++member)
        line.margin = std::max(line.margin, member->margin);
    }
    line.amplitude_error = std::sqrt(0.5 / line.snr);
    line.phase_error =
        std::hypot(line.amplitude_error, 2 * kPi * (epoch - duration / 2) * line.frequency_error);
    line.damping_error = 0;
    return line;
  }

  const Domain& domain;
  Demodulator residual;
  double duration, epoch;
  bool coloured;
  bool others_drift = false;
  std::vector<Estimate> merged{};
};

}  // namespace

template <typename Scalar>
std::vector<Estimate> merge_drifting(Fitter<Scalar>& fitter, const Fit<Scalar>& fit,
                                     std::vector<Estimate> lines, double epoch) {
  if (lines.empty()) return lines;
  const Sampling& sampling = fitter.sampling;
  const auto residual = [&](double carrier, Index count) {
    fitter.context.checkpoint();
    Baseband band{Wave::Zero(count), Array::Zero(count)};
    Array real(sampling.size), imag(sampling.size);
    waveform(-carrier, sampling.u.data(), sampling.size, real.data(), imag.data());
    for (Index i = 0; i < sampling.size; ++i) {
      const Index stretch =
          std::min<Index>(sampling.u[i] * (count / (2 * sampling.centre)), count - 1);
      const double weight = sampling.weight.size() ? abs2(sampling.weight[i]) : 1;
      band.mean[stretch] += weight * fit.residual[i] * Complex(real[i], imag[i]);
      band.share[stretch] += weight;
    }
    band.mean *= 2.0 / kParts<Scalar> / (band.share + kTiny);
    band.share /= band.share.sum();
    return band;
  };
  std::sort(lines.begin(), lines.end(),
            [](const Estimate& a, const Estimate& b) { return a.tone.z.real() < b.tone.z.real(); });
  if (const double period = fitter.domain.period) {
    // On a circle of frequencies, start after the widest gap, so that no cluster is cut in two.
    Estimate* start = lines.data();
    double widest = (lines.front().tone.z - lines.back().tone.z).real() + period;
    for (Estimate* line = start + 1; line < lines.data() + lines.size(); ++line) {
      if (gap_before(line) > widest) std::tie(widest, start) = std::pair(gap_before(line), line);
    }
    for (Estimate* line = lines.data(); line < start; ++line) line->tone.z += period;
    std::rotate(lines.data(), start, lines.data() + lines.size());
  }
  Merger merger{fitter.domain, residual, 2 * sampling.centre, epoch, fit.is_coloured()};
  merger.merge(lines.data(), lines.data() + lines.size());
  // A close pair and a smoothly drifting line often fit alike. The pair stands, unless this is a
  // record whose lines do drift.
  const auto drifts = [](const Estimate& line) { return line.drifting; };
  if (fit.is_coloured() && std::any_of(merger.merged.begin(), merger.merged.end(), drifts)) {
    merger.others_drift = true;
    merger.merged.clear();
    merger.merge(lines.data(), lines.data() + lines.size());
  }
  for (Estimate& line : merger.merged) {
    if (fitter.domain.period) line.tone.z = fitter.domain.confine(line.tone.z);
  }
  return std::move(merger.merged);
}

MODELORDER_REAL_AND_COMPLEX(merge_drifting);

}  // namespace modelorder::sinusoids
