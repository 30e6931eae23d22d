// Single-precision Fourier transforms for the grid searches. They only locate peaks, which double
// precision then refines. Eight transforms run side by side, one in each SIMD lane, which is how
// a grid of sweeps arrives; one long transform is split into eight.
#pragma once

#include "modelorder/base/simd.hpp"

namespace modelorder {

struct ComplexLane {
  FloatLanes re, im;
};
using ComplexLanes = std::vector<ComplexLane>;

inline ComplexLane operator*(const ComplexLane& a, const ComplexLane& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

inline Index next_power_of_two(double least) {
  Index size = 1;
  while (size < least) size *= 2;
  return size;
}

// Eight forward transforms of one length, a power of two, in place.
class LaneTransform {
 public:
  explicit LaneTransform(Index size);
  // Leaves bin k at place(k): a search for the highest has no need of them in order.
  void operator()(ComplexLanes& data) const { run(data.data(), length(data), twiddles_.data()); }
  Index place(Index bin) const { return places_[bin]; }

 private:
  static void run(ComplexLane* data, Index size, const std::complex<float>* twiddles);

  std::vector<std::complex<float>> twiddles_;  // w, w^2 and w^3 for each butterfly of each stage
  std::vector<int> places_;
};

// |DFT|^2 of one zero-padded sequence. `size` is a power of two, at least 128.
class PowerSpectrum {
 public:
  PowerSpectrum(Index size, bool is_complex);
  // `values` holds real samples, or real and imaginary parts in turn. Writes bins 0 ... size / 2
  // of a real sequence, and all `size` of a complex one.
  void of_parts(Eigen::Ref<const Eigen::ArrayXf> values, Eigen::ArrayXf& power);
  void operator()(const Eigen::VectorXcf& values, Eigen::ArrayXf& power) {
    of_parts(Eigen::ArrayXf::Map(reinterpret_cast<const float*>(values.data()), 2 * values.size()),
             power);
  }

 private:
  // exp(-2 pi i step k) for eight consecutive k, from the product of two short tables.
  struct Rotation {
    Rotation(double step, Index count);
    ComplexLane operator[](Index block) const;
    ComplexLanes fine;
    std::vector<std::complex<float>> coarse;
  };

  bool is_complex_;
  Index points_;  // of the complex transform: a real sequence is packed two samples to a point
  LaneTransform transform_;
  Rotation join_, unpack_;
  ComplexLanes data_;
  Eigen::ArrayXf re_, im_;
};

}  // namespace modelorder
