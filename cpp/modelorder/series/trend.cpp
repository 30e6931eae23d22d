#include "modelorder/series/trend.hpp"

#include "modelorder/base/linalg.hpp"

namespace modelorder {

template <typename Scalar>
void fill_powers(Eigen::Ref<const Array> v, Eigen::Ref<Mat<Scalar>> columns) {
  if (columns.cols()) columns.col(0).setOnes();
  for (Index m = 1; m < columns.cols(); ++m) columns.col(m) = columns.col(m - 1).array() * v;
}

template <typename Scalar>
void fill_trend(Eigen::Ref<const Array> v, Eigen::Ref<Mat<Scalar>> columns) {
  const Index count = columns.cols() / kParts<Scalar>;
  fill_powers<Scalar>(v, columns.leftCols(count));
  if constexpr (kIsComplex<Scalar>) {
    for (Index m = count - 1; m >= 0; --m) {
      columns.col(2 * m + 1) = Complex(0, 1) * columns.col(m);
      columns.col(2 * m) = columns.col(m);
    }
  }
}

template <typename Scalar>
void subtract_trend(const Sampling& sampling, VecRef<Scalar> coefficients, Vec<Scalar>& x) {
  const Index degree = coefficients.size() - 1;
  if (degree == 0) x.array() -= coefficients[0];
  for (Index first = 0; degree > 0 && first < x.size(); first += kRunLength) {
    const Run<double> v = sampling.centred(first, std::min(kRunLength, x.size() - first));
    Run<Scalar> value = Run<Scalar>::Constant(v.size(), coefficients[degree]);
    for (Index m = degree - 1; m >= 0; --m) value = value * v + coefficients[m];
    x.segment(first, v.size()).array() -= value;
  }
}

template <typename Scalar>
Vec<Scalar> remove_trend(const Sampling& sampling, Index degree, Vec<Scalar>& x) {
  Matrix powers(std::min(kRunLength, x.size()), degree + 1);
  Matrix gram = Matrix::Zero(degree + 1, degree + 1);
  Vec<Scalar> total = Vec<Scalar>::Zero(degree + 1);
  // The second pass takes out what rounding left of the first.
  for (int pass = 0; pass < 2; ++pass) {
    Vec<Scalar> sums = Vec<Scalar>::Zero(degree + 1);
    for (Index first = 0; first < x.size(); first += kRunLength) {
      const Index count = std::min(kRunLength, x.size() - first);
      fill_powers<double>(sampling.centred(first, count), powers.topRows(count));
      if (pass == 0) add_gram(powers.topRows(count), gram);
      for (Index m = 0; m <= degree; ++m)
        sums[m] += powers.col(m).head(count).dot(x.segment(first, count));
    }
    sums = solve_factored<Scalar>(ridged_cholesky<double>(gram).cast<Scalar>(), std::move(sums));
    subtract_trend<Scalar>(sampling, sums, x);
    total += sums;
  }
  return total;
}

MODELORDER_REAL_AND_COMPLEX(fill_powers);
MODELORDER_REAL_AND_COMPLEX(fill_trend);
MODELORDER_REAL_AND_COMPLEX(subtract_trend);
MODELORDER_REAL_AND_COMPLEX(remove_trend);

}  // namespace modelorder
