// The leading eigenvalues of a large positive semi-definite matrix that is known by its products.
#pragma once

#include "modelorder/base/context.hpp"

namespace modelorder {

// Vectors that are multiplied together. A row of them fills a cache line.
inline constexpr Index kBlockWidth = 8;
using Block = Eigen::Matrix<double, Eigen::Dynamic, kBlockWidth, Eigen::RowMajor>;

struct Ritz {
  Vector values;  // descending; none is above the eigenvalue that it stands for
  Index n_converged = 0;
  Matrix vectors;  // set at the end: of those that converged, or of `least_vectors`
};

// Block Lanczos with full reorthogonalisation, from a fixed start. It stops once `is_enough`, or at
// `most` vectors. Each costs a share of one product, and O(size most) more.
Ritz leading_ritz(Context& context, Index size, const std::function<Block(const Block&)>& times,
                  const std::function<bool(const Ritz&)>& is_enough, Index most,
                  Index least_vectors);

}  // namespace modelorder
