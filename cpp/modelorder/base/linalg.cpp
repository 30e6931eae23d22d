#include "modelorder/base/linalg.hpp"

#include <Eigen/Cholesky>
#include <cstdint>
#include <stdexcept>

#include "modelorder/base/simd.hpp"

namespace modelorder {
namespace {

// Up to this size plain loops beat Eigen's blocked routines, whose set-up dominates.
constexpr Index kSmall = 32;

// Dot products of four columns with three: twelve sums and four operands fill the registers.
// Columns past the last stand in as copies of it, and their sums are dropped.
void add_gram_tile(const MatRef<double>& block, Index row, Index column, Matrix& sum,
                   std::uintptr_t ahead, Index pace) {
  const Index n = block.cols(), whole = block.rows() - block.rows() % kPacketWidth;
  const double *a[4], *b[3];
  for (Index i = 0; i < 4; ++i) a[i] = block.col(std::min(row + i, n - 1)).data();
  for (Index j = 0; j < 3; ++j) b[j] = block.col(std::min(column + j, n - 1)).data();
  Packet sums[4][3];
  for (auto& three : sums) three[0] = three[1] = three[2] = Packet::Zero();
  for (Index t = 0; t < whole; t += kPacketWidth) {
    prefetch(reinterpret_cast<const char*>(ahead + t * pace));
    const Packet right[3] = {Packet::Map(b[0] + t), Packet::Map(b[1] + t), Packet::Map(b[2] + t)};
#pragma GCC unroll 4
    for (Index i = 0; i < 4; ++i) {
      const Packet left = Packet::Map(a[i] + t);
#pragma GCC unroll 3
      for (Index j = 0; j < 3; ++j) sums[i][j] += left * right[j];
    }
  }
  double totals[3][4];
#pragma GCC unroll 4
  for (Index i = 0; i < 4; ++i) {
#pragma GCC unroll 3
    for (Index j = 0; j < 3; ++j) totals[j][i] = sums[i][j].sum();
  }
  for (Index t = whole; t < block.rows(); ++t) {
    for (Index j = 0; j < 3; ++j) {
      for (Index i = 0; i < 4; ++i) totals[j][i] += a[i][t] * b[j][t];
    }
  }
  for (Index j = 0; j < std::min<Index>(3, n - column); ++j) {
    for (Index i = 0; i < std::min<Index>(4, n - row); ++i)
      sum(row + i, column + j) += totals[j][i];
  }
}

}  // namespace

void add_gram(MatRef<double> block, Matrix& sum, const void* upcoming, Index upcoming_bytes) {
  // Bytes to fetch for each row of each tile, of which there are at least n (n + 4) / 24.
  const Index n = block.cols(),
              pace = upcoming_bytes ? 1 + 24 * upcoming_bytes / (n * (n + 4) * block.rows()) : 0;
  auto ahead = reinterpret_cast<std::uintptr_t>(upcoming ? upcoming : block.data());
  const std::uintptr_t end = ahead + upcoming_bytes;
  for (Index column = 0; column < n; column += 3) {
    for (Index row = column; row < n; row += 4) {
      add_gram_tile(block, row, column, sum, ahead, ahead < end ? pace : 0);
      if (ahead < end) ahead += pace * block.rows();
    }
  }
}

template <typename Scalar>
Mat<Scalar> product(MatRef<Scalar> a, MatRef<Scalar> b) {
  return a * b;
}

template <typename Scalar>
Mat<Scalar> inner_product(MatRef<Scalar> a, MatRef<Scalar> b) {
  return a.adjoint() * b;
}

template <typename Scalar>
Mat<Scalar> outer_product(MatRef<Scalar> a, MatRef<Scalar> b) {
  return a * b.adjoint();
}

template <typename Scalar>
bool cholesky(Mat<Scalar>& matrix) {
  const Index n = matrix.rows();
  if (n > kSmall) {
    const bool definite = Eigen::LLT<Eigen::Ref<Mat<Scalar>>>(matrix).info() == Eigen::Success;
    matrix.template triangularView<Eigen::StrictlyUpper>().setZero();
    return definite && matrix.diagonal().allFinite();
  }
  for (Index j = 0; j < n; ++j) {
    Scalar* __restrict column = &matrix(0, j);
    for (Index k = 0; k < j; ++k) {
      const Scalar* earlier = &matrix(0, k);
      const Scalar weight = conj(earlier[j]);
      for (Index i = j; i < n; ++i) column[i] -= earlier[i] * weight;
    }
    const double pivot = std::real(column[j]);
    if (!(pivot > 0)) return false;
    const double scale = 1 / std::sqrt(pivot);
    for (Index i = 0; i < j; ++i) column[i] = 0;
    column[j] = pivot * scale;
    for (Index i = j + 1; i < n; ++i) column[i] *= scale;
  }
  return true;
}

template <typename Scalar>
Mat<Scalar> ridged_cholesky(MatRef<Scalar> matrix, double ridge) {
  if (matrix.size() == 0) return matrix;
  // A column that is zero but for rounding has no scale of its own to take a share of.
  const double least = 1e-10 * matrix.diagonal().real().maxCoeff() + kTiny;
  for (; ridge < 1e20; ridge *= 100) {
    Mat<Scalar> factor = matrix;
    factor.diagonal().array() += ridge * matrix.diagonal().real().array().abs().max(least);
    if (cholesky(factor)) return factor;
  }
  throw std::invalid_argument("the data spans too wide a range of sizes to be fitted; rescale it.");
}

template <typename Scalar>
Mat<Scalar> solve_lower(MatRef<Scalar> factor, Mat<Scalar> b) {
  const Index n = factor.rows();
  if (n > kSmall && b.cols() > 1) {
    factor.template triangularView<Eigen::Lower>().solveInPlace(b);
    return b;
  }
  for (Index j = 0; j < n; ++j) {
    const Scalar* column = factor.col(j).data();
    const double scale = 1 / std::real(column[j]);
    for (Index c = 0; c < b.cols(); ++c) {
      Scalar* __restrict x = &b(0, c);
      const Scalar value = x[j] *= scale;
      if (value == Scalar(0)) continue;
      for (Index i = j + 1; i < n; ++i) x[i] -= column[i] * value;
    }
  }
  return b;
}

template <typename Scalar>
Mat<Scalar> solve_adjoint(MatRef<Scalar> factor, Mat<Scalar> b) {
  const Index n = factor.rows();
  for (Index c = 0; c < b.cols(); ++c) {
    for (Index j = n - 1; j >= 0; --j) {
      const Scalar known = factor.col(j).tail(n - j - 1).dot(b.col(c).tail(n - j - 1));
      b(j, c) = (b(j, c) - known) / std::real(factor(j, j));
    }
  }
  return b;
}

template <typename Scalar>
Mat<Scalar> invert_lower(MatRef<Scalar> factor) {
  // A panel of the inverse is zero above its diagonal, which saves two thirds of the work.
  const Index n = factor.rows();
  Mat<Scalar> inverse = Mat<Scalar>::Zero(n, n);
  for (Index j = 0; j < n; j += kSmall) {
    const Index rest = n - j, width = std::min(kSmall, rest);
    inverse.block(j, j, rest, width) = solve_lower<Scalar>(factor.bottomRightCorner(rest, rest),
                                                           Mat<Scalar>::Identity(rest, width));
  }
  return inverse;
}

MODELORDER_REAL_AND_COMPLEX(product);
MODELORDER_REAL_AND_COMPLEX(inner_product);
MODELORDER_REAL_AND_COMPLEX(outer_product);
MODELORDER_REAL_AND_COMPLEX(cholesky);
MODELORDER_REAL_AND_COMPLEX(ridged_cholesky);
MODELORDER_REAL_AND_COMPLEX(solve_lower);
MODELORDER_REAL_AND_COMPLEX(solve_adjoint);
MODELORDER_REAL_AND_COMPLEX(invert_lower);

}  // namespace modelorder
