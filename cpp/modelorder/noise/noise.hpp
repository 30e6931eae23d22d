// A noise model is the linear map that makes its noise white. Nothing is interpolated.
#pragma once

#include <memory>

#include "modelorder/base/context.hpp"
#include "modelorder/series/record.hpp"

namespace modelorder {

enum class NoiseChoice { kEither, kWhite, kColored };

// This base is white noise, of the sampling's own weights, which must outlive it.
template <typename Scalar>
class Noise {
 public:
  explicit Noise(const Sampling& sampling)
      : weight_(sampling.weight.data(), sampling.weight.size()) {}
  virtual ~Noise() = default;

  // Whitens samples `first` onward of each column, in place. Successive blocks share `state`, which
  // starts empty.
  virtual void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>& /* state */) const {
    if (weight_.size()) block.array().colwise() *= weight_.segment(first, block.rows()).array();
  }
  Vec<Scalar> whitened(Vec<Scalar> x) const {
    Mat<Scalar> state;
    whiten(0, x, state);
    return x;
  }

  // The lags of a steady filter, and its power gain at a frequency in cycles per step.
  virtual Index order() const { return 0; }
  virtual double response(double /* frequency */) const { return 1; }
  // What each sample is multiplied by beside that; empty for ones.
  virtual Span gains() const { return weight_; }

  Index n_parameters = 0;
  double log_determinant = 0;  // of the covariance, up to its scale

 private:
  Span weight_;
};

template <typename Scalar>
using NoisePtr = std::shared_ptr<const Noise<Scalar>>;

// The caller's score, given a whitened energy, a log determinant and a number of noise parameters.
using NoiseScore = std::function<double(double, double, Index)>;

template <typename Scalar>
struct Colour {
  NoisePtr<Scalar> noise;
  double score = kInfinity;
};

// The coloured model under which `residual` scores least. It tries `highest_order` lags, and up to
// four times as many if it uses nearly all of those.
template <typename Scalar>
Colour<Scalar> best_colour(Context& context, const Sampling& sampling, const Vec<Scalar>& residual,
                           Index highest_order, const NoiseScore& score);

}  // namespace modelorder
