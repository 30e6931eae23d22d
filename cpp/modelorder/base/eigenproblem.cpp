#include <Eigen/Eigenvalues>

#include "modelorder/base/eigenvalues.hpp"
#include "modelorder/base/linalg.hpp"

namespace modelorder {
namespace {

// Sizes from which the host's LAPACK is the faster, call overhead included.
constexpr Index kHostValues = 96;
constexpr Index kHostVectors = 48;
constexpr Index kHostLeading = 400;

// From the tridiagonal matrix's coordinates to the original's.
template <typename Scalar>
void reflect_back(const Eigen::Tridiagonalization<Mat<Scalar>>& reduced, Mat<Scalar>& vectors) {
  const Vec<Scalar> weights = reduced.householderCoefficients().conjugate();
  for (Index n = vectors.rows(), k = n - 2; k >= 0; --k) {
    Vec<Scalar> normal = reduced.packedMatrix().col(k).tail(n - 1 - k);
    normal[0] = 1;
    for (Index j = 0; j < vectors.cols(); ++j) {
      auto part = vectors.col(j).tail(normal.size());
      part -= weights[k] * normal.dot(part) * normal;
    }
  }
}

// Eigenvectors of a tridiagonal matrix for descending eigenvalues, by inverse iteration. Each is
// kept orthogonal to those before it, which separates ties.
Matrix inverse_iteration(const Vector& diagonal, const Vector& below, VecRef<double> values,
                         double norm) {
  const Index n = diagonal.size();
  Matrix vectors(n, values.size());
  // Elimination with row swaps leaves three diagonals. `inverse` holds the main one's reciprocals.
  Vector inverse(n), first(n), second(n), multipliers(n), x(n + 2);
  std::vector<char> swapped(n);
  const double least = kEpsilon * norm + kTiny;
  const auto reciprocal = [&](double pivot) {
    return 1 / (std::abs(pivot) < least ? least : pivot);
  };
  for (Index k = 0; k < values.size(); ++k) {
    double pivot = diagonal[0] - values[k], beside = n > 1 ? below[0] : 0;
    for (Index i = 0; i + 1 < n; ++i) {
      const double middle = diagonal[i + 1] - values[k], right = i + 2 < n ? below[i + 1] : 0;
      swapped[i] = std::abs(below[i]) > std::abs(pivot);
      inverse[i] = reciprocal(swapped[i] ? below[i] : pivot);
      multipliers[i] = (swapped[i] ? pivot : below[i]) * inverse[i];
      first[i] = swapped[i] ? middle : beside;
      second[i] = swapped[i] ? right : 0;
      pivot = (swapped[i] ? beside : middle) - multipliers[i] * first[i];
      beside = swapped[i] ? -multipliers[i] * right : right;
    }
    inverse[n - 1] = reciprocal(pivot);
    first[n - 1] = second[n - 1] = x[n] = x[n + 1] = 0;
    for (Index i = 0; i < n; ++i) x[i] = ((i + 1) * (i + k + 1) * 40503 % 65536) - 32767.5;
    for (int round = 0; round < 2; ++round) {
      for (Index i = 0; i + 1 < n; ++i) {
        if (swapped[i]) std::swap(x[i], x[i + 1]);
        x[i + 1] -= multipliers[i] * x[i];
      }
      for (Index i = n - 1; i >= 0; --i)
        x[i] = (least * x[i] - first[i] * x[i + 1] - second[i] * x[i + 2]) * inverse[i];
      x /= largest_part(x);
      for (Index j = k - 1; j >= 0 && values[j] - values[k] < 1e-3 * norm; --j)
        x.head(n) -= vectors.col(j).dot(x.head(n)) * vectors.col(j);
    }
    vectors.col(k) = x.head(n).normalized();
  }
  return vectors;
}

}  // namespace

template <typename Scalar>
Vector hermitian_eigen(Context& context, Mat<Scalar> matrix, Mat<Scalar>* vectors) {
  if (matrix.size() == 0) {
    if (vectors) vectors->resize(0, 0);
    return {};
  }
  context.checkpoint();
  const auto& host = [&]() -> const auto& {
    if constexpr (kIsComplex<Scalar>) {
      return context.primitives.complex_eigen;
    } else {
      return context.primitives.real_eigen;
    }
  }();
  if (host && matrix.rows() >= (vectors ? kHostVectors : kHostValues)) {
    const Vector values = host(matrix, vectors != nullptr);
    if (vectors) *vectors = matrix.rowwise().reverse();
    return values.reverse();
  }
  // Eigen's one-call solver takes the same steps, and three times as long to compile.
  const double unit = unit_for(largest_part(matrix));
  matrix /= unit;
  const Eigen::Tridiagonalization<Mat<Scalar>> reduced(matrix);
  Eigen::SelfAdjointEigenSolver<Matrix> solver;
  solver.computeFromTridiagonal(reduced.diagonal(), reduced.subDiagonal(),
                                vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (vectors) {
    *vectors = solver.eigenvectors().rowwise().reverse();
    reflect_back(reduced, *vectors);
  }
  return unit * solver.eigenvalues().reverse();
}

template <typename Scalar>
Vector leading_eigen(Context& context, Mat<Scalar> matrix,
                     const std::function<Index(const Vector&)>& wanted, Mat<Scalar>& vectors) {
  if (matrix.rows() >= kHostLeading) {
    const Vector values = hermitian_eigen(context, std::move(matrix), &vectors);
    vectors.conservativeResize(Eigen::NoChange, wanted(values));
    return values;
  }
  context.checkpoint();
  const double unit = unit_for(largest_part(matrix));
  matrix /= unit;
  const Eigen::Tridiagonalization<Mat<Scalar>> reduced(matrix);
  const Vector diagonal = reduced.diagonal(), below = reduced.subDiagonal();
  const Vector values = tridiagonal_eigenvalues(diagonal, below);
  vectors = inverse_iteration(diagonal, below, values.head(wanted(unit * values)),
                              std::max(largest_part(values), 1.0))
                .cast<Scalar>();
  reflect_back(reduced, vectors);
  return unit * values;
}

template <typename Scalar>
std::pair<Vector, Vector> tridiagonal(const Mat<Scalar>& matrix) {
  const Eigen::Tridiagonalization<Mat<Scalar>> reduced(matrix);
  return {reduced.diagonal(), reduced.subDiagonal()};
}

MODELORDER_REAL_AND_COMPLEX(tridiagonal);
MODELORDER_REAL_AND_COMPLEX(hermitian_eigen);
MODELORDER_REAL_AND_COMPLEX(leading_eigen);

}  // namespace modelorder
