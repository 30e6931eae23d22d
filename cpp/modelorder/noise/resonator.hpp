// White noise plus damped oscillators under one random forcing, whitened by Kalman's recursion.
// The spectrum is 1 + height / (1 + ((f - frequency) / width)^(2 m)), and its mirror for real data.
// One oscillator, m = 1, is a resonance or a relaxation. Three are a filter's band, with steep
// sides.
#pragma once

#include "modelorder/noise/stage.hpp"

namespace modelorder {

struct Bump {
  double height, frequency, width;  // the last two in bins
  bool is_steep = false;
};

template <typename Scalar>
class Resonator final : public Stage<Scalar> {
 public:
  // The samples have been multiplied by `weight`, unless that is empty.
  Resonator(const Sampling& sampling, const Array& weight, Bump peak);

  void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>& state) const override;
  Vec<Scalar> adjoint(Vec<Scalar> x) const override;
  double response(double frequency) const override;

  const Bump peak;

 private:
  static constexpr int kSteep = 3;

  template <int M>
  void set_gains(const Sampling& sampling);
  template <int M, int Columns>
  void run(Index first, Eigen::Ref<Mat<Scalar>> block, Scalar* state) const;
  double weight_of(Index i) const { return weight_.size() ? weight_[i] : 1; }

  // At each sample the oscillators turn, their sum is seen, and they take a gain of the error. A
  // last column serves all the samples after it.
  Eigen::ArrayXXcd turns_, gains_;
  Array weight_;
  double period_;
};

}  // namespace modelorder
