// Noise whose variance changes with time.
#pragma once

#include "modelorder/noise/stage.hpp"

namespace modelorder {

template <typename Scalar>
class Loudness : public Stage<Scalar> {
 public:
  // The variances of the first samples; the rest have one.
  Loudness(const Sampling& sampling, const Array& variances, Index n_parameters, double penalty) {
    this->n_parameters = n_parameters;
    this->penalty = penalty;
    this->log_determinant = variances.log().sum();
    this->scale.setOnes(sampling.size);
    this->scale.head(variances.size()) = variances.sqrt().inverse();
  }

  void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>&) const override {
    block.array().colwise() *= this->scale.segment(first, block.rows());
  }
  Vec<Scalar> adjoint(Vec<Scalar> x) const override { return this->whitened(std::move(x)); }
  double response(double) const override { return 1; }
};

// While a receiver's filter settles, the variance at sample i is 1 + height exp(-i / duration).
template <typename Scalar>
class Transient final : public Loudness<Scalar> {
 public:
  Transient(const Sampling& sampling, double height, double duration)
      : Loudness<Scalar>(sampling, variances(sampling, height, duration), 2,
                         std::log(sampling.size)),
        height(height),
        duration(duration) {}

  const double height, duration;

 private:
  static Array variances(const Sampling& sampling, double height, double duration) {
    const Index count = std::clamp<Index>(duration * (std::log(height) + 30), 1, sampling.size);
    return 1 + height * (Array::LinSpaced(count, 0, count - 1) / -duration).exp();
  }
};

}  // namespace modelorder
