#include "modelorder/rank/lanes.hpp"

#include <algorithm>

namespace modelorder::rank {
namespace {

using Lane = Eigen::Array<double, kMatricesAtOnce, 1>;

// The matrices are scaled to order one. Putting this in place of an exact zero changes nothing that
// rounding does not, and spares identity, diagonal and tied matrices a branch of their own.
constexpr double kNotZero = 1e-60;
constexpr int kMostSweeps = 60;

Lane nonzero(const Lane& x) { return (x.abs() < kNotZero).select(kNotZero, x); }

// Householder reduction of the lower triangle. Leaves the diagonal, and the squared subdiagonal.
void tridiagonalise(Index n, Lane* a, Lane* diagonal, Lane* squares) {
  Lane w[kLargestInLanes];
  for (Index k = 0; k + 1 < n; ++k) {
    Lane* v = a + k * n;
    Lane energy = Lane::Zero();
    v[k + 1] = nonzero(v[k + 1]);
    for (Index i = k + 1; i < n; ++i) energy += v[i].square();
    diagonal[k] = v[k];
    squares[k] = energy;
    const Lane length = (v[k + 1] < 0).select(-energy.sqrt(), energy.sqrt());
    v[k + 1] += length;
    const Lane scale = (length * v[k + 1]).inverse();
    std::fill(w + k + 1, w + n, Lane::Zero());
    Lane along = Lane::Zero();
    for (Index j = k + 1; j < n; ++j) {
      const Lane *column = a + j * n, vj = v[j];
      Lane sum = w[j] + column[j] * vj;
      for (Index i = j + 1; i < n; ++i) {
        sum += column[i] * v[i];
        w[i] += column[i] * vj;
      }
      w[j] = sum * scale;
      along += w[j] * vj;
    }
    along *= scale / 2;
    for (Index j = k + 1; j < n; ++j) w[j] -= along * v[j];
    for (Index j = k + 1; j < n; ++j) {
      Lane* column = a + j * n;
      const Lane vj = v[j], wj = w[j];
      for (Index i = j; i < n; ++i) column[i] -= v[i] * wj + w[i] * vj;
    }
  }
  diagonal[n - 1] = a[n * n - 1];
}

// Pal, Walker and Kahan's QL without square roots. A lane that has converged is frozen until the
// others have.
void diagonalise(Index n, Lane* d, Lane* squares) {
  for (Index l = 0; l + 1 < n; ++l) {
    for (int sweep = 0; sweep < kMostSweeps && squares[l].maxCoeff() > abs2(kEpsilon); ++sweep) {
      const Lane open = (squares[l] > abs2(kEpsilon)).cast<double>();
      const Lane half = (d[l + 1] - d[l]) / 2, root = (half.square() + squares[l]).sqrt();
      const Lane shift = d[l] - squares[l] / nonzero(half + (half < 0).select(-root, root));
      Lane gamma = nonzero(d[n - 1] - shift), p = gamma.square(), s = Lane::Zero();
      for (Index i = n - 2; i >= l; --i) {
        const Lane square = squares[i].max(abs2(kNotZero)), r = p + square;
        const Lane inverse = r.inverse(), ratio = r / p, before = gamma;
        if (i < n - 2) squares[i + 1] = (open > 0).select(s * r, squares[i + 1]);
        s = square * inverse;
        gamma = nonzero(p * inverse * (d[i] - shift) - s * before);
        d[i + 1] = (open > 0).select(before + (d[i] - gamma), d[i + 1]);
        p = gamma.square() * ratio;
      }
      squares[l] = (open > 0).select(s * p, squares[l]);
      d[l] = (open > 0).select(shift + gamma, d[l]);
    }
  }
}

}  // namespace

Matrix eigenvalues_in_lanes(const std::vector<const Matrix*>& matrices) {
  const Index n = matrices[0]->rows(), count = length(matrices);
  std::vector<Lane> a(n * n);
  Lane units, diagonal[kLargestInLanes], squares[kLargestInLanes];
  for (Index lane = 0; lane < kMatricesAtOnce; ++lane) {
    const Matrix& matrix = *matrices[std::min(lane, count - 1)];
    units[lane] = unit_for(matrix.diagonal().cwiseAbs().maxCoeff());
    const double scale = 1 / units[lane];
    for (Index j = 0; j < n; ++j) {
      for (Index i = j; i < n; ++i) a[j * n + i][lane] = matrix(i, j) * scale;
    }
  }
  tridiagonalise(n, a.data(), diagonal, squares);
  diagonalise(n, diagonal, squares);
  Matrix values(n, count);
  for (Index lane = 0; lane < count; ++lane) {
    for (Index i = 0; i < n; ++i) values(i, lane) = diagonal[i][lane] * units[lane];
    std::sort(&values(0, lane), &values(0, lane) + n, std::greater());
  }
  return values;
}

}  // namespace modelorder::rank
