// Noise with an echo, e[i] + strength e[i - lag], on an unbroken grid. The differences of a moving
// average are one, of strength -1.
#pragma once

#include "modelorder/base/special.hpp"
#include "modelorder/noise/stage.hpp"

namespace modelorder {

template <typename Scalar>
class Echo final : public Stage<Scalar> {
 public:
  // The innovations algorithm: each run of `lag` samples has one variance of prediction error.
  Echo(const Sampling& sampling, Index lag, double strength)
      : lag(lag), strength(strength), cells_(sampling.size) {
    this->n_parameters = 2;
    this->penalty = 1.5 * std::log(cells_);  // the lag could be any of many
    this->scale.resize(cells_);
    double variance = 1 + abs2(strength);
    for (Index first = 0; first < cells_; first += lag) {
      const Index count = std::min(lag, cells_ - first);
      this->scale.segment(first, count).setConstant(1 / std::sqrt(variance));
      this->log_determinant += count * std::log(variance);
      variance = 1 + abs2(strength) * (1 - 1 / variance);
    }
  }

  void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>& state) const override {
    if (state.size() == 0) state.setZero(lag, block.cols());
    for (Index c = 0; c < block.cols(); ++c) {
      for (Index row = 0, slot = first % lag; row < block.rows(); ++row) {
        const double scale = this->scale[first + row];
        block(row, c) = scale * (block(row, c) - state(slot, c));
        state(slot, c) = strength * scale * block(row, c);
        if (++slot == lag) slot = 0;
      }
    }
  }

  Vec<Scalar> adjoint(Vec<Scalar> x) const override {
    for (Index i = cells_ - 1; i >= 0; --i) {
      if (i + lag < cells_) x[i] -= strength * this->scale[i] * x[i + lag];
      x[i] *= this->scale[i];
    }
    return x;
  }

  // A null is no deeper than the record can show.
  double response(double frequency) const override {
    return 1 / (abs2(1.0 + strength * phasor(frequency * lag / cells_)) + abs2(3.0 * lag / cells_));
  }

  const Index lag;
  const double strength;

 private:
  Index cells_;
};

}  // namespace modelorder
