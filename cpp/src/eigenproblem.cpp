#include <Eigen/Eigenvalues>

#include "modelorder/linalg.hpp"

namespace modelorder {
namespace {

// Sizes from which the host's LAPACK is the faster, call overhead included.
constexpr Index kHostValues = 96;
constexpr Index kHostVectors = 48;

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
  const Eigen::SelfAdjointEigenSolver<Mat<Scalar>> solver(
      matrix, vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (vectors) *vectors = solver.eigenvectors().rowwise().reverse();
  return solver.eigenvalues().reverse();
}

template <typename Scalar>
std::pair<Vector, Vector> tridiagonal(const Mat<Scalar>& matrix) {
  const Eigen::Tridiagonalization<Mat<Scalar>> reduced(matrix);
  return {reduced.diagonal(), reduced.subDiagonal()};
}

template std::pair<Vector, Vector> tridiagonal(const Matrix&);
template std::pair<Vector, Vector> tridiagonal(const Mat<Complex>&);
template Vector hermitian_eigen(Context&, Matrix, Matrix*);
template Vector hermitian_eigen(Context&, Mat<Complex>, Mat<Complex>*);

}  // namespace modelorder
