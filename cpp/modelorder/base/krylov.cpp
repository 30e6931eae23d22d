#include "modelorder/base/krylov.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/random.hpp"

namespace modelorder {
namespace {

// The residual, as a share of its value, at which a pair has converged. The value errs by about the
// square of that.
constexpr double kConverged = 2e-3;
// What is left of a product after cancellation, as a share of the matrix's norm.
constexpr double kRounding = 1e-13;

// Makes the last `width` of the first `count` columns orthonormal to all before them. One that
// vanishes, because the space so far is invariant, starts afresh.
void extend(Matrix& basis, Index count, Index width, double norm, QuickEngine& engine) {
  for (Index j = count - width; j < count; ++j) {
    auto column = basis.col(j);
    for (double before = norm; true; before = column.norm()) {
      column -=
          product<double>(basis.leftCols(j), inner_product<double>(basis.leftCols(j), column));
      if (!(column.norm() <= before / 2)) break;
      if (column.norm() <= kRounding * norm)
        column =
            Vector::NullaryExpr(basis.rows(), [&] { return (uniform(engine) - 0.5) * (norm + 1); });
    }
    column.normalize();
  }
}

}  // namespace

Ritz leading_ritz(Context& context, Index size, const std::function<Block(const Block&)>& times,
                  const std::function<bool(const Ritz&)>& is_enough, Index most,
                  Index least_vectors) {
  most = std::min(most, size);
  Matrix basis(size, most), projected = Matrix::Zero(most, most), turn;
  Matrix next = Matrix::Zero(size, kBlockWidth);
  QuickEngine engine{0};
  Ritz ritz;
  double norm = 0;
  for (Index count = 0, steps = 1; true; ++steps) {
    context.checkpoint();
    const Index width = std::min(kBlockWidth, most - count);
    basis.middleCols(count, width) = next.leftCols(width);
    extend(basis, count += width, width, norm, engine);
    Block block = Block::Zero(size, kBlockWidth);
    block.leftCols(width) = basis.middleCols(count - width, width);
    next = times(block).leftCols(width);
    norm = std::max(norm, next.norm());
    const Matrix overlaps = inner_product<double>(basis.leftCols(count), next);
    projected.block(count - width, 0, width, count) = overlaps.transpose();
    next -= product<double>(basis.leftCols(count), overlaps);
    if (steps % 2 && count < most) continue;

    Matrix small = projected.topLeftCorner(count, count);
    mirror(small);
    ritz.values = hermitian_eigen(context, std::move(small), &turn);
    const Array residuals = product<double>(next, turn.bottomRows(width)).colwise().norm();
    for (ritz.n_converged = 0; ritz.n_converged < count; ++ritz.n_converged) {
      if (residuals[ritz.n_converged] >
          kConverged * ritz.values[ritz.n_converged] + kRounding * norm)
        break;
    }
    if (count == most || is_enough(ritz)) {
      const Index kept = std::min(std::max(ritz.n_converged, least_vectors), count);
      ritz.vectors = product<double>(basis.leftCols(count), turn.leftCols(kept));
      return ritz;
    }
  }
}

}  // namespace modelorder
