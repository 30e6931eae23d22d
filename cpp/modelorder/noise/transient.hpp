// Noise that is louder in the first few samples, while a receiver's filter settles. Its variance at
// sample i is 1 + height exp(-i / duration).
#pragma once

#include "modelorder/noise/stage.hpp"

namespace modelorder {

template <typename Scalar>
class Transient final : public Stage<Scalar> {
 public:
  Transient(const Sampling& sampling, double height, double duration)
      : height(height), duration(duration) {
    this->n_parameters = 2;
    this->penalty = std::log(sampling.size);
    const Index count = std::clamp<Index>(duration * (std::log(height) + 30), 1, sampling.size);
    const Array variances = 1 + height * (Array::LinSpaced(count, 0, count - 1) / -duration).exp();
    this->log_determinant = variances.log().sum();
    this->scale.setOnes(sampling.size);
    this->scale.head(count) = variances.sqrt().inverse();
  }

  void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>&) const override {
    if (this->scale[first] < 1) block.array().colwise() *= this->scale.segment(first, block.rows());
  }
  Vec<Scalar> adjoint(Vec<Scalar> x) const override { return this->whitened(std::move(x)); }
  double response(double) const override { return 1; }

  const double height, duration;
};

}  // namespace modelorder
