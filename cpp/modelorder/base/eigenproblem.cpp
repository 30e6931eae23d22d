#include <Eigen/Eigenvalues>

#include "modelorder/base/linalg.hpp"

namespace modelorder {
namespace {

// Sizes from which the host's LAPACK is the faster, call overhead included.
constexpr Index kHostValues = 96;
constexpr Index kHostVectors = 48;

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
std::pair<Vector, Vector> tridiagonal(const Mat<Scalar>& matrix) {
  const Eigen::Tridiagonalization<Mat<Scalar>> reduced(matrix);
  return {reduced.diagonal(), reduced.subDiagonal()};
}

MODELORDER_REAL_AND_COMPLEX(tridiagonal);
MODELORDER_REAL_AND_COMPLEX(hermitian_eigen);

}  // namespace modelorder
