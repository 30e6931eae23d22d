// Built without fused multiply-adds, so that every number of lanes rounds alike.
#include "modelorder/base/eigenvalues.hpp"

#include <algorithm>

#include "modelorder/base/linalg.hpp"

namespace modelorder {
namespace {

// Beyond this size the lanes outgrow the cache, and one matrix fills the registers by itself.
constexpr Index kLargestReducedInLanes = 24;
// The matrices are scaled to order one. Putting this in place of an exact zero changes nothing that
// rounding does not, and spares identity, diagonal and tied matrices a branch of their own.
constexpr double kNotZero = 1e-60;
constexpr int kMostSweeps = 60;

inline double nonzero(double x) { return std::abs(x) < kNotZero ? kNotZero : x; }

// Just enough arithmetic to write the reduction once for real and complex lanes.
template <typename Scalar>
struct Lanes;

template <>
struct Lanes<double> {
  DoubleLanes re = DoubleLanes::Zero();

  void set(Index lane, double value) { re[lane] = value; }
  Lanes conjugate() const { return *this; }
  DoubleLanes norm() const { return re.square(); }
  Lanes operator+(const Lanes& b) const { return {re + b.re}; }
  Lanes operator-(const Lanes& b) const { return {re - b.re}; }
  Lanes operator*(const Lanes& b) const { return {re * b.re}; }
  Lanes scaled(const DoubleLanes& factor) const { return {re * factor}; }
};

template <>
struct Lanes<Complex> {
  DoubleLanes re = DoubleLanes::Zero(), im = DoubleLanes::Zero();

  void set(Index lane, Complex value) { re[lane] = value.real(), im[lane] = value.imag(); }
  Lanes conjugate() const { return {re, -im}; }
  DoubleLanes norm() const { return re.square() + im.square(); }
  Lanes operator+(const Lanes& b) const { return {re + b.re, im + b.im}; }
  Lanes operator-(const Lanes& b) const { return {re - b.re, im - b.im}; }
  Lanes operator*(const Lanes& b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  Lanes scaled(const DoubleLanes& factor) const { return {re * factor, im * factor}; }
};

// Householder reduction of the lower triangle. Calls emit(k, diagonal, squared subdiagonal).
template <typename Scalar, typename Emit>
[[gnu::flatten]] void reduce_in_lanes(Index n, Lanes<Scalar>* a, const Emit& emit) {
  using Value = Lanes<Scalar>;
  Value w[kLargestReducedInLanes];
  for (Index k = 0; k + 1 < n; ++k) {
    Value* v = a + k * n;
    for (double& part : v[k + 1].re) part = nonzero(part);
    DoubleLanes energy = DoubleLanes::Zero(), along = energy;
    for (Index i = k + 1; i < n; ++i) energy += v[i].norm();
    emit(k, v[k].re, energy);
    const DoubleLanes length = energy.sqrt(), head = v[k + 1].norm().sqrt(),
                      scale = (length * (length + head)).inverse();
    v[k + 1] = v[k + 1].scaled(1 + length / head);
    std::fill(w + k + 1, w + n, Value());
    for (Index j = k + 1; j < n; ++j) {
      const Value *column = a + j * n, vj = v[j];
      Value sum = w[j] + vj.scaled(column[j].re);
      for (Index i = j + 1; i < n; ++i) {
        sum = sum + column[i].conjugate() * v[i];
        w[i] = w[i] + column[i] * vj;
      }
      w[j] = sum.scaled(scale);
      along += (w[j] * vj.conjugate()).re;
    }
    along *= scale / 2;
    for (Index j = k + 1; j < n; ++j) w[j] = w[j] - v[j].scaled(along);
    for (Index j = k + 1; j < n; ++j) {
      Value* column = a + j * n;
      const Value vj = v[j].conjugate(), wj = w[j].conjugate();
      for (Index i = j; i < n; ++i) column[i] = column[i] - (v[i] * wj + w[i] * vj);
    }
  }
  emit(n - 1, a[n * n - 1].re, DoubleLanes::Zero());
}

// Pal, Walker and Kahan's QL without square roots, on a row for each lane. A lane that has
// converged is frozen until the others have. More lanes hide more of each division's latency.
template <Index kCount>
void diagonalise(Matrix& diagonals, Matrix& subdiagonals) {
  constexpr double kSmall = kEpsilon * kEpsilon;
  const Index n = diagonals.cols();
  double* __restrict d = diagonals.data();
  double* __restrict squares = subdiagonals.data();
  for (Index l = 0; l + 1 < n; ++l) {
    for (int sweep = 0;
         sweep < kMostSweeps && subdiagonals.col(l).head<kCount>().maxCoeff() > kSmall; ++sweep) {
      double first[kCount], shift[kCount], gamma[kCount], p[kCount], s[kCount];
      for (Index j = 0; j < kCount; ++j) {
        first[j] = squares[l * kCount + j];
        const double half = (d[(l + 1) * kCount + j] - d[l * kCount + j]) / 2;
        shift[j] =
            d[l * kCount + j] -
            first[j] / nonzero(half + std::copysign(std::sqrt(half * half + first[j]), half));
        gamma[j] = nonzero(d[(n - 1) * kCount + j] - shift[j]);
        p[j] = gamma[j] * gamma[j];
        s[j] = 0;
      }
      for (Index i = (n - 2) * kCount; i >= l * kCount; i -= kCount) {
#pragma GCC unroll 1
        for (Index j = 0; j < kCount; ++j) {
          const double given = squares[i + j],
                       square = given > kNotZero * kNotZero ? given : kNotZero * kNotZero;
          const double r = p[j] + square, inverse = 1 / r, ratio = r / p[j], before = gamma[j];
          const double old_square = squares[i + kCount + j], old_diagonal = d[i + kCount + j];
          const double new_square = s[j] * r;
          s[j] = square * inverse;
          gamma[j] = nonzero((p[j] * (d[i + j] - shift[j]) - square * before) * inverse);
          p[j] = gamma[j] * gamma[j] * ratio;
          const double new_diagonal = before + (d[i + j] - gamma[j]);
          squares[i + kCount + j] = first[j] > kSmall ? new_square : old_square;
          d[i + kCount + j] = first[j] > kSmall ? new_diagonal : old_diagonal;
        }
      }
      for (Index j = 0; j < kCount; ++j) {
        const double old_diagonal = d[l * kCount + j];
        squares[l * kCount + j] = first[j] > kSmall ? s[j] * p[j] : first[j];
        d[l * kCount + j] = first[j] > kSmall ? shift[j] + gamma[j] : old_diagonal;
      }
    }
  }
}

}  // namespace

Vector tridiagonal_eigenvalues(const Vector& diagonal, const Vector& below) {
  Matrix values = diagonal.transpose(), squares = Matrix::Zero(1, diagonal.size());
  squares.leftCols(below.size()) = below.cwiseAbs2().transpose();
  diagonalise<1>(values, squares);
  std::sort(values.data(), values.data() + values.size(), std::greater());
  return values.transpose();
}

template <typename Scalar>
Matrix eigenvalues_together(Context& context, const std::vector<const Mat<Scalar>*>& matrices) {
  const Index n = matrices[0]->rows(), count = length(matrices),
              lanes = count > kDoubleLanes ? kMatricesAtOnce : kDoubleLanes;
  Matrix values(n, count);
  if (n > kLargestInLanes || n == 0) {
    for (Index i = 0; i < count; ++i)
      values.col(i) = hermitian_eigen<Scalar>(context, *matrices[i]);
    return values;
  }
  const Array units = Array::NullaryExpr(count, [&](Index i) {
    return unit_for(matrices[i]->diagonal().real().cwiseAbs().maxCoeff());
  });
  Matrix diagonals = Matrix::Zero(lanes, n), squares = diagonals;
  if (n > kLargestReducedInLanes) {
    for (Index i = 0; i < count; ++i) {
      const auto [diagonal, subdiagonal] = tridiagonal<Scalar>(*matrices[i] / units[i]);
      diagonals.row(i) = diagonal;
      squares.row(i).head(n - 1) = subdiagonal.cwiseAbs2();
    }
  } else {
    std::vector<Lanes<Scalar>> a(n * n);
    for (Index first = 0; first < count; first += kDoubleLanes) {
      for (Index lane = 0; lane < kDoubleLanes; ++lane) {
        const Index source = std::min(first + lane, count - 1);
        const Scalar* matrix = matrices[source]->data();
        const double scale = 1 / units[source];
        for (Index j = 0; j < n; ++j) {
          for (Index i = j * n + j; i < (j + 1) * n; ++i) a[i].set(lane, matrix[i] * scale);
        }
      }
      reduce_in_lanes<Scalar>(n, a.data(),
                              [&](Index k, const DoubleLanes& diagonal, const DoubleLanes& square) {
                                diagonals.col(k).segment<kDoubleLanes>(first) = diagonal;
                                squares.col(k).segment<kDoubleLanes>(first) = square;
                              });
    }
  }
  (lanes == kDoubleLanes ? diagonalise<kDoubleLanes> : diagonalise<kMatricesAtOnce>)(diagonals,
                                                                                     squares);
  for (Index i = 0; i < count; ++i) {
    values.col(i) = units[i] * diagonals.row(i);
    std::sort(&values(0, i), &values(0, i) + n, std::greater());
  }
  return values;
}

MODELORDER_REAL_AND_COMPLEX(eigenvalues_together);

}  // namespace modelorder
