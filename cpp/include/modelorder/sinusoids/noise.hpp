// Noise models, each as the linear map that makes its noise white. Nothing is interpolated.
#pragma once

#include <functional>
#include <memory>

#include "modelorder/sinusoids/record.hpp"

namespace modelorder::sinusoids {

template <typename Scalar>
struct Noise {
  Index n_parameters = 0;
  double log_determinant = 0;  // of the covariance, up to its scale

  // Autoregression of the weighted samples; white noise is order 0. Samples with a gap or the
  // record's start among their predecessors have a filter of their own, a column each.
  Vec<Scalar> filter = Vec<Scalar>::Ones(1);
  Indices irregular;
  Mat<Scalar> irregular_filters;

  // Or exponentially correlated noise plus white, as a Kalman filter: the state decays by
  // `memory`, the innovation is multiplied by `scale`, and the state takes `gain` of it.
  Array memory, gain, scale;

  Index order() const { return filter.size() - 1; }
  bool relaxes() const { return memory.size() > 0; }

  // Whitens samples `first` onward of each column. `block` leads with the min(order, first)
  // samples before them, which are left undefined. Successive blocks share `state`, zero at first.
  void whiten(const Sampling& sampling, Index first, Eigen::Ref<Mat<Scalar>> block,
              Vec<Scalar>& state) const;
  Vec<Scalar> whitened(const Sampling& sampling, Vec<Scalar> x) const;
  // The autoregression's power gain at a frequency in cycles per step.
  double response(double frequency) const;
  // Applies the adjoint of an unweighted autoregression's map.
  Vec<Scalar> adjoint(const Vec<Scalar>& x) const;
};

template <typename Scalar>
using NoisePtr = std::shared_ptr<const Noise<Scalar>>;

// The criterion, given a whitened energy, a log determinant and a number of noise parameters.
using NoiseCost = std::function<double(double, double, Index)>;

template <typename Scalar>
struct Colour {
  NoisePtr<Scalar> noise;
  double cost = kInfinity;
};

// The coloured model that costs `residual` least, with at most `highest_order` lags, unless it
// wants nearly all of several.
template <typename Scalar>
Colour<Scalar> best_colour(Context& context, const Sampling& sampling, const Vec<Scalar>& residual,
                           Index highest_order, const NoiseCost& cost);

}  // namespace modelorder::sinusoids
