#include "modelorder/noise/relaxation.hpp"

#include <array>

#include "modelorder/base/simd.hpp"
#include "modelorder/base/special.hpp"

namespace modelorder {
namespace {

// The relaxation models: correlation times from half a step to the record, by white shares.
constexpr Index kTimes = 2 * kDoubleLanes;
using PerTime = Eigen::Array<double, kTimes, 1>;
constexpr std::array<double, 6> kWhiteShares = {1e-9, 0.01, 0.1, 0.5, 2, 10};

// One step of the Kalman filter's variance. Returns the innovation's, and sets the gain.
template <typename Value>
Value advance_variance(Value& variance, Value& gain, const Value& memory, double white) {
  variance = 1 + memory * memory * (variance - 1);
  const Value total = variance + white;
  gain = variance / total;
  variance = gain * white;
  return total;
}

double sample_variance(const Sampling& sampling, Index i) {
  return sampling.weight.size() ? 1 / abs2(sampling.weight[i]) : 1;
}

double step_before(const Sampling& sampling, Index i) {
  return i ? sampling.u[i] - sampling.u[i - 1] : 0;
}

// The state decays by `memory`, the innovation is multiplied by `scale`, and the state takes `gain`
// of it.
template <typename Scalar>
class Relaxation final : public Noise<Scalar> {
 public:
  Relaxation(const Sampling& sampling, double rate, double white)
      : Noise<Scalar>(sampling),
        memory_(sampling.size),
        gain_(sampling.size),
        scale_(sampling.size) {
    for (Index i = 0; i < sampling.size; ++i) memory_[i] = -rate * step_before(sampling, i);
    memory_ = memory_.exp();
    double variance = 1;
    for (Index i = 0; i < sampling.size; ++i)
      scale_[i] =
          advance_variance(variance, gain_[i], memory_[i], white * sample_variance(sampling, i));
    this->n_parameters = 1 + (white > kWhiteShares[0]);
    this->log_determinant = scale_.log().sum();
    scale_ = scale_.rsqrt();
  }

  void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>& state) const override {
    if (state.size() == 0) state.setZero(1, block.cols());
    for (Index row = 0, i = first; row < block.rows(); ++row, ++i) {
      for (Index c = 0; c < block.cols(); ++c) {
        const Scalar expected = memory_[i] * state(c), innovation = block(row, c) - expected;
        state(c) = expected + gain_[i] * innovation;
        block(row, c) = scale_[i] * innovation;
      }
    }
  }
  Span gains() const override { return {scale_.data(), scale_.size()}; }

 private:
  Array memory_, gain_, scale_;
};

}  // namespace

// Runs every relaxation model at once, the correlation times side by side in SIMD lanes.
template <typename Scalar>
Colour<Scalar> best_relaxation(const Sampling& sampling, const Vec<Scalar>& residual,
                               const NoiseScore& score) {
  const Index n = sampling.size;
  const double step = std::max(median(sampling.u.tail(n - 1) - sampling.u.head(n - 1)), 1e-3 / n);
  const PerTime rates = PerTime::LinSpaced(0, std::log(2 / step)).exp();
  struct Filter {
    PerTime variance = PerTime::Ones(), determinant = PerTime::Ones();
    PerTime energy = PerTime::Zero(), log_determinant = PerTime::Zero();
    PerTime state[2] = {PerTime::Zero(), PerTime::Zero()};
  };
  std::array<Filter, kWhiteShares.size()> filters;
  for (Index i = 0; i < n; ++i) {
    const PerTime memory = (-step_before(sampling, i) * rates).max(-40).exp();
    const double parts[] = {std::real(residual[i]), std::imag(residual[i])};
    const double own = sample_variance(sampling, i);
    for (Index w = 0; w < length(filters); ++w) {
      Filter& filter = filters[w];
      PerTime gain;
      const PerTime total = advance_variance(filter.variance, gain, memory, kWhiteShares[w] * own);
      for (Index part = 0; part < kParts<Scalar>; ++part) {
        const PerTime innovation = parts[part] - memory * filter.state[part];
        filter.state[part] = parts[part] + (gain - 1) * innovation;
        filter.energy += innovation.square() / total;
      }
      filter.determinant *= total;
      if (i % 16 < 15 && i < n - 1) continue;
      filter.log_determinant += filter.determinant.log();
      filter.determinant = 1;
    }
  }
  double least = kInfinity, rate = 1, white = 1;
  for (Index w = 0; w < length(filters); ++w) {
    for (Index j = 0; j < kTimes; ++j) {
      const double value = score(filters[w].energy[j], filters[w].log_determinant[j], 1 + (w > 0));
      if (value < least)
        std::tie(least, rate, white) = std::tuple(value, rates[j], kWhiteShares[w]);
    }
  }
  return {std::make_shared<Relaxation<Scalar>>(sampling, rate, white), least};
}

MODELORDER_REAL_AND_COMPLEX(best_relaxation);

}  // namespace modelorder
