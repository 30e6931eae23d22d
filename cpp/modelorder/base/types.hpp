// The array types and constants that every part of the core shares.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <type_traits>
#include <vector>

namespace modelorder {

using Index = Eigen::Index;
using Complex = std::complex<double>;
using Indices = std::vector<Index>;

template <typename Scalar>
using Vec = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;
template <typename Scalar>
using Mat = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
template <typename Scalar>
using VecRef = Eigen::Ref<const Vec<Scalar>>;
template <typename Scalar>
using MatRef = Eigen::Ref<const Mat<Scalar>>;
// A user's table, in whatever layout it came.
template <typename Scalar>
using Table = Eigen::Map<const Mat<Scalar>, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

template <typename Scalar>
Table<Scalar> as_table(const Mat<Scalar>& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols(), {matrix.rows(), 1}};
}

using Vector = Vec<double>;
using Matrix = Mat<double>;
using Array = Eigen::ArrayXd;
// Numbers that the caller keeps.
using Span = Eigen::Map<const Vector>;
inline const Span kNone(nullptr, 0);

template <typename Scalar>
Table<Scalar> as_column(const VecRef<Scalar>& values) {
  return {values.data(), values.size(), 1, {values.size(), 1}};
}

// Samples that are worked on at a time: few enough for the cache, and no power of two, whose
// columns would collide there.
inline constexpr Index kRunLength = 336;
template <typename Scalar>
using Run = Eigen::Array<Scalar, Eigen::Dynamic, 1, 0, kRunLength>;

// A tall matrix that is formed a block at a time.
template <typename Scalar>
struct Columns {
  Index rows = 0, count = 0;
  // Writes the rows from `first` on into `block`.
  std::function<void(Index first, Eigen::Ref<Mat<Scalar>> block)> fill;
};

template <typename Scalar>
inline constexpr bool kIsComplex = std::is_same_v<Scalar, Complex>;
// Instantiates a function template for both kinds of sample, where it is defined.
#define MODELORDER_REAL_AND_COMPLEX(function)           \
  template decltype(function<double>) function<double>; \
  template decltype(function<Complex>) function<Complex>
// Real numbers in one sample.
template <typename Scalar>
inline constexpr Index kParts = kIsComplex<Scalar> ? 2 : 1;

inline constexpr double kPi = 3.14159265358979323846;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
// Keeps logarithms and quotients of vanished energies finite. Data is scaled to order one first.
inline constexpr double kTiny = 1e-280;

// The relative rounding error of the type that each column came in.
struct Precision {
  Span each = kNone;  // one entry may serve all, and none means double precision

  double operator[](Index column) const {
    return each.size() ? each[std::min(column, each.size() - 1)] : kEpsilon;
  }
  double coarsest() const { return each.size() ? each.maxCoeff() : kEpsilon; }
};

using Eigen::numext::abs2;
using Eigen::numext::conj;

inline bool is_missing(double value) { return std::isnan(value); }
inline bool is_missing(Complex value) { return std::isnan(value.real() + value.imag()); }

template <typename Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

// A sample of the data's own type from a complex waveform: its real part for real data.
template <typename Scalar>
Scalar as_sample(Complex value) {
  if constexpr (kIsComplex<Scalar>) {
    return value;
  } else {
    return value.real();
  }
}

// A power of two near `size`. Dividing by it is exact and keeps squares within range.
inline double unit_for(double size) {
  return size > 0 ? std::ldexp(1.0, std::max(std::ilogb(size), -1022)) : 1.0;
}

// The largest real or imaginary part in size, which cannot overflow as a modulus can.
template <typename Derived>
double largest_part(const Eigen::MatrixBase<Derived>& values) {
  if (values.size() == 0) return 0;
  if constexpr (kIsComplex<typename Derived::Scalar>) {
    return std::max(values.real().cwiseAbs().maxCoeff(), values.imag().cwiseAbs().maxCoeff());
  } else {
    return values.cwiseAbs().maxCoeff();
  }
}

}  // namespace modelorder
