// Dense linear algebra. Eigen's heavy templates are instantiated once, behind these functions.
#pragma once

#include "modelorder/base/context.hpp"
#include "modelorder/base/types.hpp"

namespace modelorder {

// Adds block' block to the lower triangle of `sum`. The upper triangle is left undefined.
// Meanwhile `upcoming_bytes` from `upcoming` on are fetched into the cache, which costs nothing
// beside the arithmetic. They need not exist.
void add_gram(MatRef<double> block, Matrix& sum, const void* upcoming = nullptr,
              Index upcoming_bytes = 0);

// Fills the upper triangle from the lower.
template <typename Scalar>
void mirror(Mat<Scalar>& matrix) {
  for (Index j = 1; j < matrix.cols(); ++j) {
    for (Index i = 0; i < j; ++i) matrix(i, j) = conj(matrix(j, i));
  }
}

// a b, a' b and a b', where ' is the conjugate transpose.
template <typename Scalar>
Mat<Scalar> product(MatRef<Scalar> a, MatRef<Scalar> b);
template <typename Scalar>
Mat<Scalar> inner_product(MatRef<Scalar> a, MatRef<Scalar> b);
template <typename Scalar>
Mat<Scalar> outer_product(MatRef<Scalar> a, MatRef<Scalar> b);

// Replaces a Hermitian matrix, read from its lower triangle, with L such that it equals L L'.
// Returns false, leaving the matrix undefined, if it is not positive definite.
template <typename Scalar>
bool cholesky(Mat<Scalar>& matrix);

// The factor of a positive semi-definite matrix, after raising its diagonal by the least share,
// from `ridge` up, that makes it definite. Directions that it leaves undetermined solve to zero.
template <typename Scalar>
Mat<Scalar> ridged_cholesky(MatRef<Scalar> matrix, double ridge = 1e-14);

// L^-1 b, L'^-1 b and (L L')^-1 b for lower-triangular L.
template <typename Scalar>
Mat<Scalar> solve_lower(MatRef<Scalar> factor, Mat<Scalar> b);
template <typename Scalar>
Mat<Scalar> solve_adjoint(MatRef<Scalar> factor, Mat<Scalar> b);
template <typename Scalar>
Mat<Scalar> solve_factored(MatRef<Scalar> factor, Mat<Scalar> b) {
  return solve_adjoint<Scalar>(factor, solve_lower<Scalar>(factor, std::move(b)));
}

// L^-1 for lower-triangular L.
template <typename Scalar>
Mat<Scalar> invert_lower(MatRef<Scalar> factor);

// The columns at unit length; and orthonormal too, each in the span of those up to it.
template <typename Scalar>
Mat<Scalar> unit_columns(Mat<Scalar> columns) {
  for (Index j = 0; j < columns.cols(); ++j) columns.col(j).normalize();
  return columns;
}
template <typename Scalar>
Mat<Scalar> orthonormalised(Mat<Scalar> columns) {
  columns = unit_columns(std::move(columns));
  const Mat<Scalar> factor =
      ridged_cholesky<Scalar>(inner_product<Scalar>(columns, columns), 1e-16);
  return solve_lower<Scalar>(factor, columns.adjoint()).adjoint();
}

// ln det(L L').
template <typename Derived>
double log_determinant(const Eigen::MatrixBase<Derived>& factor) {
  return 2 * factor.diagonal().real().array().abs().max(kTiny).log().sum();
}

// The diagonal and subdiagonal of a real tridiagonal matrix with a Hermitian one's eigenvalues.
template <typename Scalar>
std::pair<Vector, Vector> tridiagonal(const Mat<Scalar>& matrix);

// Descending eigenvalues of a Hermitian matrix; with `vectors`, the matching columns too.
template <typename Scalar>
Vector hermitian_eigen(Context& context, Mat<Scalar> matrix, Mat<Scalar>* vectors = nullptr);

// The same, with only as many leading vectors as `wanted` asks for on seeing the eigenvalues.
template <typename Scalar>
Vector leading_eigen(Context& context, Mat<Scalar> matrix,
                     const std::function<Index(const Vector&)>& wanted, Mat<Scalar>& vectors);

}  // namespace modelorder
