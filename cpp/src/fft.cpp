#include "modelorder/fft.hpp"

#include "modelorder/special.hpp"

namespace modelorder {
namespace {

constexpr Index kFineBlocks = 16;

ComplexLane operator+(const ComplexLane& a, const ComplexLane& b) {
  return {a.re + b.re, a.im + b.im};
}
ComplexLane operator-(const ComplexLane& a, const ComplexLane& b) {
  return {a.re - b.re, a.im - b.im};
}
ComplexLane operator*(const ComplexLane& a, std::complex<float> w) {
  return {a.re * w.real() - a.im * w.imag(), a.re * w.imag() + a.im * w.real()};
}

EIGEN_ALWAYS_INLINE void transform_four(ComplexLane& a, ComplexLane& b, ComplexLane& c,
                                        ComplexLane& d) {
  const ComplexLane sum = a + c, gap = a - c, odd_sum = b + d;
  const ComplexLane turned{b.im - d.im, d.re - b.re};
  a = sum + odd_sum;
  b = gap + turned;
  c = sum - odd_sum;
  d = gap - turned;
}

// exp(-2 pi i step k) for k < count.
std::vector<std::complex<float>> roots(double step, Index count) {
  std::vector<std::complex<float>> values(count);
  float* parts = reinterpret_cast<float*>(values.data());
  for (int k = 0; k < count; ++k) {
    double cosine, sine;
    phasor(-step * k, cosine, sine);
    parts[2 * k] = static_cast<float>(cosine);
    parts[2 * k + 1] = static_cast<float>(sine);
  }
  return values;
}

}  // namespace

LaneTransform::LaneTransform(Index size) : twiddles_(roots(1.0 / size, size / 4)), work_(size) {}

// Stockham's self-sorting form in radix 4, with a last pass in radix 2 where one is left over.
void LaneTransform::operator()(ComplexLanes& data) {
  const Index size = length(work_), quarter = size / 4;
  Index stride = 1;
  for (; 4 * stride <= size; stride *= 4) {
    const ComplexLane* __restrict in = data.data();
    ComplexLane* __restrict out = work_.data();
    for (Index first = 0; first < quarter; first += stride) {
      const std::complex<float> w1 = twiddles_[first], w2 = w1 * w1, w3 = w1 * w2;
      for (Index i = first, o = 4 * first; i < first + stride; ++i, ++o) {
        ComplexLane a = in[i], b = in[i + quarter], c = in[i + 2 * quarter];
        ComplexLane d = in[i + 3 * quarter];
        transform_four(a, b, c, d);
        out[o] = a;
        out[o + stride] = b * w1;
        out[o + 2 * stride] = c * w2;
        out[o + 3 * stride] = d * w3;
      }
    }
    data.swap(work_);
  }
  for (Index i = 0; stride < size && i < stride; ++i) {
    const ComplexLane a = data[i], b = data[i + stride];
    data[i] = a + b;
    data[i + stride] = a - b;
  }
}

PowerSpectrum::Rotation::Rotation(double step, Index count)
    : fine(std::min(kFineBlocks, count / kLanes)),
      coarse(roots(step * kLanes * kFineBlocks, count / (kLanes * kFineBlocks) + 1)) {
  const std::vector<std::complex<float>> values = roots(step, kLanes * length(fine));
  for (Index k = 0; k < length(values); ++k) {
    fine[k / kLanes].re[k % kLanes] = values[k].real();
    fine[k / kLanes].im[k % kLanes] = values[k].imag();
  }
}

inline ComplexLane PowerSpectrum::Rotation::operator[](Index block) const {
  return fine[block % kFineBlocks] * coarse[block / kFineBlocks];
}

PowerSpectrum::PowerSpectrum(Index size, bool is_complex)
    : is_complex_(is_complex),
      points_(is_complex ? size : size / 2),
      transform_(points_ / kLanes),
      join_(1.0 / points_, points_ / kLanes),
      unpack_(1.0 / size, is_complex ? 0 : points_),
      data_(points_ / kLanes),
      re_(points_ + 1),
      im_(points_ + 1) {}

void PowerSpectrum::operator()(const Eigen::ArrayXf& values, Eigen::ArrayXf& power) {
  // Lane l takes points l, l + 8, ...
  const Index rows = length(data_), whole = values.size() / (2 * kLanes);
  for (Index row = 0; row < whole; ++row) {
    for (Index lane = 0; lane < kLanes; ++lane) {
      data_[row].re[lane] = values[2 * (kLanes * row + lane)];
      data_[row].im[lane] = values[2 * (kLanes * row + lane) + 1];
    }
  }
  std::fill(data_.begin() + whole, data_.end(), ComplexLane{Lane::Zero(), Lane::Zero()});
  for (Index i = 0; i < values.size() % (2 * kLanes); ++i) {
    (i % 2 ? data_[whole].im : data_[whole].re)[i / 2] = values[2 * kLanes * whole + i];
  }
  transform_(data_);

  // Join the lanes with transforms of length eight, for eight bins at a time.
  constexpr float kHalfRoot = 0.70710678f;
  constexpr std::complex<float> kEighths[] = {
      {1, 0}, {kHalfRoot, -kHalfRoot}, {0, -1}, {-kHalfRoot, -kHalfRoot}};
  for (Index first = 0; first < rows; first += kLanes) {
    Eigen::Matrix<float, kLanes, kLanes> re, im;
    for (Index k = 0; k < kLanes; ++k) {
      re.col(k) = data_[first + k].re;
      im.col(k) = data_[first + k].im;
    }
    re.transposeInPlace();
    im.transposeInPlace();
    const ComplexLane step = join_[first / kLanes];
    ComplexLane x[kLanes], turn = step;
    x[0] = {re.col(0), im.col(0)};
    for (Index lane = 1; lane < kLanes; ++lane, turn = turn * step) {
      x[lane] = ComplexLane{re.col(lane), im.col(lane)} * turn;
    }
    transform_four(x[0], x[2], x[4], x[6]);
    transform_four(x[1], x[3], x[5], x[7]);
    for (Index q = 0; q < 4; ++q) {
      const ComplexLane odd = x[2 * q + 1] * kEighths[q];
      const Index low = first + q * rows, high = low + 4 * rows;
      re_.segment<kLanes>(low) = x[2 * q].re + odd.re;
      im_.segment<kLanes>(low) = x[2 * q].im + odd.im;
      re_.segment<kLanes>(high) = x[2 * q].re - odd.re;
      im_.segment<kLanes>(high) = x[2 * q].im - odd.im;
    }
  }
  if (is_complex_) {
    power = re_.head(points_).square() + im_.head(points_).square();
    return;
  }

  power.resize(points_ + 1);
  re_[points_] = re_[0];
  im_[points_] = im_[0];
  for (Index k = 0; k < points_; k += kLanes) {
    const Index opposite = points_ - k - kLanes + 1;
    const ComplexLane a{re_.segment<kLanes>(k), im_.segment<kLanes>(k)};
    const ComplexLane b{re_.segment<kLanes>(opposite).reverse(),
                        -im_.segment<kLanes>(opposite).reverse()};
    const ComplexLane bin = a + b + ComplexLane{a.im - b.im, b.re - a.re} * unpack_[k / kLanes];
    power.segment<kLanes>(k) = 0.25f * (bin.re.square() + bin.im.square());
  }
  power[points_] = abs2(re_[0] - im_[0]);
}

}  // namespace modelorder
