// The little that the kernels' tests need. A test is a function that `Test` registers.
#pragma once

#include <string>

#include "modelorder/base/random.hpp"

namespace modelorder::tests {

struct Test {
  Test(const char* name, void (*body)());
};

// Fails the running test unless |error| <= tolerance, so NaN fails too.
void check_small(const std::string& what, double error, double tolerance);
inline void check(const std::string& what, bool holds) { check_small(what, !holds, 0); }

// Seeded afresh for each test.
extern std::mt19937_64 engine;

template <typename Scalar>
Mat<Scalar> random_matrix(Index rows, Index columns) {
  Mat<Scalar> matrix(rows, columns);
  for (Index i = 0; i < matrix.size(); ++i) matrix(i) = gaussian<Scalar>(engine);
  return matrix;
}

// a b' by the definition.
template <typename Scalar>
Mat<Scalar> times_adjoint(const Mat<Scalar>& a, const Mat<Scalar>& b) {
  Mat<Scalar> sum = Mat<Scalar>::Zero(a.rows(), b.rows());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = 0; j < b.rows(); ++j) {
      for (Index k = 0; k < a.cols(); ++k) sum(i, j) += a(i, k) * conj(b(j, k));
    }
  }
  return sum;
}

}  // namespace modelorder::tests
