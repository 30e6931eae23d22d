// A model of a record, and the least-squares sums that fitting it needs.
#pragma once

#include "modelorder/separable/sums.hpp"
#include "modelorder/sinusoids/sinusoids.hpp"

namespace modelorder::sinusoids {

// The waveform amplitude exp(2 pi i z u), or its real part. z is frequency + i decay.
struct Tone {
  Complex z, amplitude = 0;
  bool decays = false;   // the decay is a free parameter
  Index known = -1;      // if not negative, the frequency is fixed at that known one
  bool pinned = false;   // at the Nyquist frequency, where a real tone has one column
  bool wanders = false;  // it stays though sharply resonant noise could stand in for it
};
using Tones = std::vector<Tone>;

template <typename Scalar>
struct Model {
  Tones tones;
  Vec<Scalar> trend;  // in powers of Sampling::centred
  NoisePtr<Scalar> noise;

  Index order() const { return length(tones); }
  Index degree() const { return trend.size() - 1; }
  Index n_trend() const { return kParts<Scalar> * trend.size(); }
  Index n_linear() const { return n_trend() + 2 * order(); }
  // Whether the trend has as many turns as the tone, and whether a higher trend soon would.
  bool is_trendlike(const Tone& tone) const {
    return tone.known < 0 && std::abs(tone.z.real()) < degree() / 2.0;
  }
  bool is_slow(const Tone& tone) const { return std::abs(tone.z.real()) < 2 + degree() / 2; }
  void set_degree(Index degree) { trend.conservativeResizeLike(Vec<Scalar>::Zero(degree + 1)); }
};

// The columns are the trend's; then e and i e for each tone's waveform e; then v e and i v e, with
// v the centred time, which span its derivatives.
// O(k N + k^2) on a regular sampling under autoregressive noise, otherwise O(k^2 N).
template <typename Scalar>
NormalEquations normal_equations(Context& context, const Record<Scalar>& record,
                                 const Model<Scalar>& model);

// The data less the model, not whitened.
template <typename Scalar>
Vec<Scalar> residual(Context& context, const Record<Scalar>& record, const Model<Scalar>& model);

// exp(2 pi i z u) at `count` times.
void waveform(Complex z, const double* u, Index count, double* real, double* imaginary);

// The model's columns at the given times, before whitening.
template <typename Scalar>
void fill_columns(const Sampling& sampling, const Model<Scalar>& model, Eigen::Ref<const Array> u,
                  Eigen::Ref<Mat<Scalar>> columns);

}  // namespace modelorder::sinusoids
