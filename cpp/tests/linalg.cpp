#include "modelorder/base/linalg.hpp"

#include "check.hpp"
#include "modelorder/base/eigenvalues.hpp"
#include "modelorder/base/krylov.hpp"

namespace modelorder::tests {
namespace {

// On both sides of the sizes at which the plain loops give way to blocked ones.
constexpr Index kSizes[] = {1, 2, 3, 7, 32, 33, 70};

template <typename Scalar>
void factors_and_solves() {
  for (const Index n : kSizes) {
    const std::string size = " at size " + std::to_string(n);
    const Mat<Scalar> root = random_matrix<Scalar>(n, 2 * n), a = times_adjoint(root, root);
    Mat<Scalar> factor = a;
    for (Index j = 1; j < n; ++j) factor.col(j).head(j).setConstant(kNan);
    check("definite" + size, cholesky(factor));
    check_small("L L'" + size, (times_adjoint(factor, factor) - a).norm() / a.norm(), 1e-14);
    for (const Index columns : {1, 3}) {
      const Mat<Scalar> x = random_matrix<Scalar>(columns, n);
      check_small("solve" + size,
                  (solve_factored<Scalar>(factor, times_adjoint(a, x)) - x.adjoint()).norm(),
                  1e-11);
    }
    const Mat<Scalar> identity =
        times_adjoint<Scalar>(invert_lower<Scalar>(factor), factor.adjoint());
    check_small("inverse" + size, (identity - Mat<Scalar>::Identity(n, n)).norm(), 1e-12);
    Mat<Scalar> indefinite = a;
    indefinite(n - 1, n - 1) = -1;
    check("indefinite" + size, !cholesky(indefinite));
    const Mat<Scalar> column = root.col(0), singular = times_adjoint(column, column);
    factor = ridged_cholesky<Scalar>(singular);
    check_small("ridge" + size, (times_adjoint(factor, factor) - singular).norm() / singular.norm(),
                1e-9);
  }
}
const Test real_cholesky("Cholesky factors and solves, real", factors_and_solves<double>);
const Test complex_cholesky("and complex", factors_and_solves<Complex>);

const Test gram("the Gram kernel adds to the lower triangle, at every remainder of its tiles", [] {
  for (Index n = 1; n <= 14; ++n) {
    const Matrix rows = random_matrix<double>(n, 3 * n), block = rows.transpose();
    Matrix sum = Matrix::Ones(n, n);
    add_gram(block, sum);
    mirror(sum);
    check_small("columns " + std::to_string(n),
                (sum - Matrix::Ones(n, n) - times_adjoint(rows, rows)).norm(), 1e-12);
  }
});

template <typename Scalar>
void known_eigenvalues() {
  Context context;
  for (const Index n : kSizes) {
    // Even, graded over twelve decades, tied, of rank one, and zero; each turned and diagonal.
    const Array even = Array::LinSpaced(n, n, 1);
    const Array spectra[] = {even, (28 * (even / n - 1)).exp(), (even / 3).ceil(),
                             (even == n).cast<double>(), 0 * even};
    std::vector<Mat<Scalar>> matrices;
    for (const Array& values : spectra) {
      const Mat<Scalar> axes = orthonormalised(orthonormalised(random_matrix<Scalar>(n, n)));
      matrices.push_back(times_adjoint<Scalar>(axes * values.matrix().asDiagonal(), axes));
      matrices.push_back(values.reverse().matrix().template cast<Scalar>().asDiagonal());
    }
    std::vector<const Mat<Scalar>*> all;
    for (const Mat<Scalar>& matrix : matrices) all.push_back(&matrix);
    const Matrix together = eigenvalues_together(context, all);
    for (Index i = 0; i < length(all); ++i) {
      const std::string which = " of matrix " + std::to_string(i) + " at size " + std::to_string(n);
      const Vector values = spectra[i / 2];
      const double tolerance = 1e-13 * (values.norm() + 1e-30);
      check_small("lanes" + which, (together.col(i) - values).norm(), tolerance);
      check("alone" + which, eigenvalues_together<Scalar>(context, {all[i]}) == together.col(i));
      Mat<Scalar> axes;
      check_small("values" + which, (hermitian_eigen(context, *all[i], &axes) - values).norm(),
                  tolerance);
      check_small("vectors" + which,
                  (times_adjoint<Scalar>(axes * values.asDiagonal(), axes) - *all[i]).norm(),
                  tolerance);
      const Index some = (n + 1) / 2;
      leading_eigen<Scalar>(context, *all[i], [&](const Vector&) { return some; }, axes);
      check_small("leading vectors" + which,
                  (product<Scalar>(*all[i], axes) - axes * values.head(some).asDiagonal()).norm(),
                  10 * tolerance + 1e-14);
      check_small("orthonormal" + which,
                  (inner_product<Scalar>(axes, axes) - Mat<Scalar>::Identity(some, some)).norm(),
                  1e-10);
    }
  }
}
const Test real_eigen("eigenvalues, in lanes and alone, real", known_eigenvalues<double>);
const Test complex_eigen("and complex", known_eigenvalues<Complex>);

const Test lanczos("Lanczos finds the leading eigenvalues, ties and all", [] {
  Context context;
  for (const Index n : {5, 300}) {
    Vector values = Vector::LinSpaced(n, 1, 0);
    values.head(4) << 1e6, 9, 9, 3;
    const Ritz ritz = leading_ritz(
        context, n, [&](const Block& block) -> Block { return values.asDiagonal() * block; },
        [](const Ritz& so_far) { return so_far.n_converged >= 4; }, 200, 4);
    check("it stops early", ritz.values.size() <= std::min<Index>(n, 64));
    check_small("values", (ritz.values.head(4) - values.head(4)).norm(), 1e-4);
    check_small("vectors", ritz.vectors.bottomLeftCorner(n - 4, 4).norm(), 1e-2);
  }
});

}  // namespace
}  // namespace modelorder::tests
