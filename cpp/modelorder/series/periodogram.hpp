// The periodogram of samples at any times, by one padded transform in single precision.
#pragma once

#include "modelorder/base/fft.hpp"
#include "modelorder/series/record.hpp"

namespace modelorder {

template <typename Scalar>
class Periodogram {
 public:
  // Good up to `top` bins.
  Periodogram(const Sampling& sampling, double top);

  // |sum of scale x exp(-2 pi i f u)|^2, scaled to a mean of one for white x. An empty scale is
  // ones. The result lasts until the next call.
  const Eigen::ArrayXf& operator()(const Vec<Scalar>& x, const Array& scale);
  // The same at each whole bin from first_bin() to the top.
  Array of_bins(const Vec<Scalar>& x, const Array& scale);
  Index first_bin() const { return kIsComplex<Scalar> ? -Index(top) : 0; }

  // Where the result holds a point, which may be negative, and the point nearest a frequency.
  Index place(Index point) const {
    const Index index = point & (size - 1);
    return kIsComplex<Scalar> ? index : std::min(index, size - index);
  }
  Index place_of(double frequency) const { return place(std::lrint(frequency * per_bin)); }

  const Sampling& sampling;
  const double top;
  const Index size;      // of the transform
  const double per_bin;  // its points in a bin

 private:
  PowerSpectrum spectrum_;
  Eigen::ArrayXf grid_, power_, droop_;
};

}  // namespace modelorder
