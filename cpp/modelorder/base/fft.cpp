#include "modelorder/base/fft.hpp"

#include <tuple>

#include "modelorder/base/special.hpp"

namespace modelorder {
namespace {

static_assert(kFloatLanes == 8, "the lanes are joined by transforms of eight points");
constexpr Index kFineBlocks = 16;

EIGEN_ALWAYS_INLINE ComplexLane operator+(const ComplexLane& a, const ComplexLane& b) {
  return {a.re + b.re, a.im + b.im};
}
EIGEN_ALWAYS_INLINE ComplexLane operator-(const ComplexLane& a, const ComplexLane& b) {
  return {a.re - b.re, a.im - b.im};
}
EIGEN_ALWAYS_INLINE ComplexLane operator*(const ComplexLane& a, std::complex<float> w) {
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

constexpr float kHalfRoot = 0.70710678f;
constexpr std::complex<float> kEighths[] = {
    {1, 0}, {kHalfRoot, -kHalfRoot}, {0, -1}, {-kHalfRoot, -kHalfRoot}};

EIGEN_ALWAYS_INLINE void four(ComplexLane a, ComplexLane b, ComplexLane c, ComplexLane d,
                              ComplexLane* out) {
  transform_four(a, b, c, d);
  out[0] = a;
  out[1] = c;
  out[2] = b;
  out[3] = d;
}

// The last stages, of four or eight points, with the bins left in bit-reversed order.
EIGEN_ALWAYS_INLINE void finish(ComplexLane* x, Index size) {
  if (size == 4) four(x[0], x[1], x[2], x[3], x);
  if (size != 8) return;
  const ComplexLane a = x[0] - x[4], b = x[1] - x[5], c = x[2] - x[6], d = x[3] - x[7];
  four(x[0] + x[4], x[1] + x[5], x[2] + x[6], x[3] + x[7], x);
  four(a, b * kEighths[1], {c.im, -c.re}, d * kEighths[3], x + 4);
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

LaneTransform::LaneTransform(Index size) : places_(size) {
  const std::vector<std::complex<float>> all = roots(1.0 / size, size / 4);
  twiddles_.reserve(size);
  for (Index stride = 1; size / stride > 8; stride *= 4) {
    for (Index k = 0; k < size / 4; k += stride) {
      const std::complex<float> w = all[k], w2 = w * w;
      twiddles_.insert(twiddles_.end(), {w, w2, w * w2});
    }
  }
  for (Index k = 1; k < size; ++k) places_[k] = places_[k / 2] / 2 + (k % 2) * (size / 2);
}

// Decimation in frequency in radix 4, depth first, so that each part soon fits in the cache.
void LaneTransform::run(ComplexLane* x, Index size, const std::complex<float>* twiddles) {
  if (size == 2) std::tie(x[0], x[1]) = std::pair(x[0] + x[1], x[0] - x[1]);
  if (size <= 8) return finish(x, size);
  const Index quarter = size / 4;
  for (Index k = 0; k < quarter; ++k, twiddles += 3) {
    ComplexLane a = x[k], b = x[k + quarter], c = x[k + 2 * quarter], d = x[k + 3 * quarter];
    transform_four(a, b, c, d);
    x[k] = a;
    x[k + quarter] = c * twiddles[1];
    x[k + 2 * quarter] = b * twiddles[0];
    x[k + 3 * quarter] = d * twiddles[2];
  }
  for (Index part = 0; part < size; part += quarter) {
    quarter > 8 ? run(x + part, quarter, twiddles) : finish(x + part, quarter);
  }
}

PowerSpectrum::Rotation::Rotation(double step, Index count)
    : fine(std::min(kFineBlocks, count / kFloatLanes)),
      coarse(roots(step * kFloatLanes * kFineBlocks, count / (kFloatLanes * kFineBlocks) + 1)) {
  const std::vector<std::complex<float>> values = roots(step, kFloatLanes * length(fine));
  for (Index k = 0; k < length(values); ++k) {
    fine[k / kFloatLanes].re[k % kFloatLanes] = values[k].real();
    fine[k / kFloatLanes].im[k % kFloatLanes] = values[k].imag();
  }
}

inline ComplexLane PowerSpectrum::Rotation::operator[](Index block) const {
  return fine[block % kFineBlocks] * coarse[block / kFineBlocks];
}

PowerSpectrum::PowerSpectrum(Index size, bool is_complex)
    : is_complex_(is_complex),
      points_(is_complex ? size : size / 2),
      transform_(points_ / kFloatLanes),
      join_(1.0 / points_, points_ / kFloatLanes),
      unpack_(1.0 / size, is_complex ? 0 : points_),
      data_(points_ / kFloatLanes),
      re_(points_ + 1),
      im_(points_ + 1) {}

void PowerSpectrum::of_parts(Eigen::Ref<const Eigen::ArrayXf> values, Eigen::ArrayXf& power) {
  // Lane l takes points l, l + 8, ...
  const Index rows = length(data_), whole = values.size() / (2 * kFloatLanes);
  for (Index row = 0; row < whole; ++row) {
    for (Index lane = 0; lane < kFloatLanes; ++lane) {
      data_[row].re[lane] = values[2 * (kFloatLanes * row + lane)];
      data_[row].im[lane] = values[2 * (kFloatLanes * row + lane) + 1];
    }
  }
  std::fill(data_.begin() + whole, data_.end(),
            ComplexLane{FloatLanes::Zero(), FloatLanes::Zero()});
  for (Index i = 0; i < values.size() % (2 * kFloatLanes); ++i) {
    (i % 2 ? data_[whole].im : data_[whole].re)[i / 2] = values[2 * kFloatLanes * whole + i];
  }
  transform_(data_);

  // Join the lanes with transforms of length eight, for eight bins at a time.
  for (Index first = 0; first < rows; first += kFloatLanes) {
    Eigen::Matrix<float, kFloatLanes, kFloatLanes> re, im;
    for (Index k = 0; k < kFloatLanes; ++k) {
      re.col(k) = data_[transform_.place(first + k)].re;
      im.col(k) = data_[transform_.place(first + k)].im;
    }
    re.transposeInPlace();
    im.transposeInPlace();
    const ComplexLane step = join_[first / kFloatLanes];
    ComplexLane x[kFloatLanes], turn = step;
    x[0] = {re.col(0), im.col(0)};
    for (Index lane = 1; lane < kFloatLanes; ++lane, turn = turn * step) {
      x[lane] = ComplexLane{re.col(lane), im.col(lane)} * turn;
    }
    transform_four(x[0], x[2], x[4], x[6]);
    transform_four(x[1], x[3], x[5], x[7]);
    for (Index q = 0; q < 4; ++q) {
      const ComplexLane odd = x[2 * q + 1] * kEighths[q];
      const Index low = first + q * rows, high = low + 4 * rows;
      re_.segment<kFloatLanes>(low) = x[2 * q].re + odd.re;
      im_.segment<kFloatLanes>(low) = x[2 * q].im + odd.im;
      re_.segment<kFloatLanes>(high) = x[2 * q].re - odd.re;
      im_.segment<kFloatLanes>(high) = x[2 * q].im - odd.im;
    }
  }
  if (is_complex_) {
    power = re_.head(points_).square() + im_.head(points_).square();
    return;
  }

  power.resize(points_ + 1);
  re_[points_] = re_[0];
  im_[points_] = im_[0];
  for (Index k = 0; k < points_; k += kFloatLanes) {
    const Index opposite = points_ - k - kFloatLanes + 1;
    const ComplexLane a{re_.segment<kFloatLanes>(k), im_.segment<kFloatLanes>(k)};
    const ComplexLane b{re_.segment<kFloatLanes>(opposite).reverse(),
                        -im_.segment<kFloatLanes>(opposite).reverse()};
    const ComplexLane bin =
        a + b + ComplexLane{a.im - b.im, b.re - a.re} * unpack_[k / kFloatLanes];
    power.segment<kFloatLanes>(k) = 0.25f * (bin.re.square() + bin.im.square());
  }
  power[points_] = abs2(re_[0] - im_[0]);
}

}  // namespace modelorder
