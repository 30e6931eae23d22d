#include "modelorder/separable/sums.hpp"

#include "modelorder/base/linalg.hpp"

namespace modelorder {

template <typename Scalar>
NormalEquations streamed_sums(Context& context, const Record<Scalar>& record,
                              const Noise<Scalar>& noise, const Components<Scalar>& model,
                              Index start) {
  // The residual rides along as a last column.
  const Index size = model.columns.count, end = start + model.columns.rows;
  Mat<Scalar> block(std::min(kRunLength, end - start), size + 1);
  typename Noise<Scalar>::State state;
  Matrix sums = Matrix::Zero(size + 1, size + 1);
  for (Index first = start; first < end; first += kRunLength) {
    context.checkpoint();
    const Index rows = std::min(kRunLength, end - first);
    model.columns.fill(first, block.topLeftCorner(rows, size));
    block.col(size).head(rows) = record.y.segment(first, rows);
    for (Index j = 0; j < model.coefficients.size(); ++j)
      block.col(size).head(rows) -= model.coefficients[j] * block.col(j).head(rows);
    noise.whiten(first, block.topRows(rows), state);
    add_gram(as_real<Scalar>(block.topRows(rows)), sums);
  }
  mirror(sums);
  return {sums.topLeftCorner(size, size), sums.col(size).head(size), sums(size, size)};
}

MODELORDER_REAL_AND_COMPLEX(streamed_sums);

}  // namespace modelorder
