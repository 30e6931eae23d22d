// A model of a record, and the least-squares sums that fitting it needs.
#pragma once

#include "modelorder/separable/sums.hpp"
#include "modelorder/sinusoids/sinusoids.hpp"

namespace modelorder::sinusoids {

// A slow factor exp(sum of terms) on a tone, which bends its envelope and its phase. With v running
// from 0 at `start` to 1 at `end`, and held there beyond them, the terms multiply 1, v, 4 v (1 -
// v), sin(2 pi v), sin(3 pi v), ... The factor is zero before `on`, and from `off` on.
struct Shape {
  Vec<Complex> terms;
  double start = 0, end = 1;
  double on = -kInfinity, off = kInfinity;
  // Nats by which the terms' prior lowers their evidence, and their effective number. Both were
  // found when the tone had this ratio of signal to noise.
  double penalty = 0, freedom = 0, snr = 1;
  // The rms of its logarithm, and of its rate of change in bins, weighted by the line's power.
  double depth = kInfinity, bandwidth = 0;

  double duration() const { return std::min(off, 1.0) - std::max(on, 0.0); }
  Index n_switches() const { return std::isfinite(on) + std::isfinite(off); }
  // A column for each of `count` terms.
  Matrix basis(Eigen::Ref<const Array> u, Index count) const;
};

// The waveform amplitude exp(2 pi i z (u - onset)), or its real part. z is frequency + i decay.
struct Tone {
  Complex z, amplitude = 0;
  bool decays = false;  // the decay is a free parameter
  Index known = -1;     // if not negative, the frequency is fixed at that known one
  bool pinned = false;  // at zero or at the Nyquist frequency, where a real tone has one column
  std::shared_ptr<const Shape> shape = nullptr;
  double norm = 0;      // its whitened energy at unit amplitude
  double rival = kNan;  // an alias that fits almost as well

  double frequency() const { return z.real(); }
  double decay() const { return z.imag(); }
  Index n_parameters() const { return parameters_per_tone(known >= 0 || pinned, decays) - pinned; }
};
using Tones = std::vector<Tone>;

// Whether one is switched off before the other is switched on.
inline bool take_turns(const Tone& a, const Tone& b) {
  return a.shape && b.shape && (a.shape->off <= b.shape->on || b.shape->off <= a.shape->on);
}

template <typename Scalar>
struct Model {
  Tones tones;
  Vec<Scalar> trend;  // of the sampling's nuisance columns, and then in powers of Sampling::centred
  Noise<Scalar> noise;
  double onset = 0;         // before it, every tone is zero
  Vector trend_norms = {};  // the whitened energy that each of those columns adds to the earlier

  const Sampling& sampling() const { return *noise.sampling; }
  Index order() const { return length(tones); }
  Index degree() const { return trend.size() - sampling().nuisance.cols() - 1; }
  Index n_trend() const { return kParts<Scalar> * trend.size(); }
  Index n_linear() const { return n_trend() + 2 * order(); }
  void set_degree(Index degree) {
    trend.conservativeResizeLike(Vec<Scalar>::Zero(sampling().nuisance.cols() + degree + 1));
  }
  // Whether its sums have closed forms.
  bool is_plain() const;
  // The same trend and noise with some of the tones, or with all the others.
  Model only(const Indices& some) const;
  Model without(const Indices& some) const;
};

// The columns are the trend's; then e and i e for each tone's waveform e; then v e and i v e, with
// v the centred time, which span its derivatives.
// O(k N + k^2) for a plain model, otherwise O(k^2 N).
template <typename Scalar>
NormalEquations normal_equations(Context& context, const Record<Scalar>& record,
                                 const Model<Scalar>& model);

// The sum of the tones at each sample, and the products of x with their 4 k columns.
template <typename Scalar>
Vec<Scalar> synthesise(Context& context, const Sampling& sampling, const Tones& tones,
                       double onset);
template <typename Scalar>
Vector correlate(Context& context, const Sampling& sampling, const Tones& tones, double onset,
                 const Vec<Scalar>& x);

// y less the model, not whitened.
template <typename Scalar>
Vec<Scalar> residual(Context& context, Vec<Scalar> y, const Model<Scalar>& model);

// exp(2 pi i z u) at `count` times.
void waveform(Complex z, const double* u, Index count, double* real, double* imaginary);
// A tone at unit amplitude, at one run of times and at any number.
void waveform(const Tone& tone, double onset, Eigen::Ref<const Array> u, Run<double>& real,
              Run<double>& imag);
Eigen::ArrayXcd waveform(const Tone& tone, double onset, const Array& u);

// The tones' 4 k columns at one run of times, before whitening.
template <typename Scalar>
void fill_tones(const Sampling& sampling, const Tones& tones, double onset,
                Eigen::Ref<const Array> u, Eigen::Ref<Mat<Scalar>> columns);
// All the model's columns. Those of any nuisance are left as they were.
template <typename Scalar>
void fill_columns(const Model<Scalar>& model, Eigen::Ref<const Array> u,
                  Eigen::Ref<Mat<Scalar>> columns);

}  // namespace modelorder::sinusoids
