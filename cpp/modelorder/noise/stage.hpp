// One causal linear map toward white noise. It gives an exact likelihood in O(N), at the samples'
// own times: nothing is interpolated.
#pragma once

#include <memory>

#include "modelorder/base/context.hpp"
#include "modelorder/series/record.hpp"

namespace modelorder {

enum class NoiseChoice { kEither, kWhite, kColored };

// A peak of noise a few bins wide holds too few independent fades to be told from a few lines. It
// is narrow below this half-width in bins, and its narrowness is the logarithm of the shortfall.
inline double narrow_width(const Sampling& sampling) { return std::min(4.0, sampling.size / 64.0); }
inline double narrowness(const Sampling& sampling, double half_width) {
  return std::max(std::log(narrow_width(sampling) / half_width), 0.0);
}
// Bins. No peak is narrower than this: that would be a line, whatever its shape.
inline constexpr double kNarrowest = 1;

template <typename Scalar>
class Stage {
 public:
  virtual ~Stage() = default;

  // Whitens samples `first` onward of each column, in place. Successive blocks share `state`, which
  // starts empty.
  virtual void whiten(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>& state) const = 0;
  Vec<Scalar> whitened(Vec<Scalar> x) const {
    Mat<Scalar> state;
    whiten(0, x, state);
    return x;
  }
  virtual Vec<Scalar> adjoint(Vec<Scalar> x) const = 0;
  // The power gain at a frequency in bins, once the filter has settled.
  virtual double response(double frequency) const = 0;

  Index n_parameters = 0;      // real ones
  double penalty = 0;          // nats, for those parameters
  double narrowness = 0;       // summed over its peaks
  double log_determinant = 0;  // of the covariance, up to its scale
  Array scale;                 // what each sample is multiplied by; empty if that is nearly one
};

}  // namespace modelorder
