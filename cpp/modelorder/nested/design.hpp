// The kernel of the linear families: residual energies and log-determinants of nested least
// squares, from one triangular factor. Columns are streamed, so memory does not grow with N.
#pragma once

#include <optional>

#include "modelorder/base/context.hpp"
#include "modelorder/base/types.hpp"

namespace modelorder::nested {

// The lower-triangular L with L L' = X'X. Row j holds column j's coordinates on the orthonormal
// directions that columns 0 ... j add in turn, so the tail of a row is a nested residual.
//
// From the Gram matrix, if that keeps eight digits of every residual; otherwise nothing.
template <typename Scalar>
std::optional<Mat<Scalar>> factor_from_gram(Mat<Scalar> gram);
// By Householder reflections, in O(N K^2). A column that adds less than `tolerance` of its own
// length is dependent, and its diagonal entry is zero.
template <typename Scalar>
Mat<Scalar> factor_by_reflections(Context& context, const Columns<Scalar>& columns,
                                  double tolerance);

// The energy of entries j onward, for j = 0 ... size. Summed from the small end.
template <typename Scalar>
Vector tail_energies(VecRef<Scalar> coordinates);

// One vector in a design's terms: y = basis z + residual. `coordinates` is z followed by the
// residual's length. The other members are the last row and column of the design's own.
template <typename Scalar>
struct Projection {
  Vec<Scalar> coordinates;
  Vec<Scalar> roughness, first, last;  // of the residual scaled to unit length
};

// A well-conditioned design, factored once for any number of vectors.
template <typename Scalar>
class NestedDesign {
 public:
  // With `serial`, keeps what `whitened_factor` needs. Columns from the first that adds next to
  // nothing are left out.
  NestedDesign(Context& context, Columns<Scalar> columns, bool serial);

  Index size() const { return factor_.rows(); }
  const Mat<Scalar>& factor() const { return factor_; }

  Projection<Scalar> project(Context& context, const Vec<Scalar>& y) const;

  // The factor of [basis, unit residual] after whitening for AR(1) noise of correlation rho. The
  // Gram matrix is quadratic in rho, so this costs O(K^3) and no pass over the data.
  Mat<Scalar> whitened_factor(const Projection<Scalar>& projection, double rho) const;

 private:
  template <typename Visit>
  void each_block(Context& context, const Visit& visit) const;

  Columns<Scalar> columns_;
  bool serial_;
  Mat<Scalar> whole_;  // the columns, if they fit in one block
  Mat<Scalar> factor_;
  // Of the orthonormal basis: the Gram matrix of its differences, and its end rows, conjugated.
  Mat<Scalar> roughness_;
  Vec<Scalar> first_, last_;
};

}  // namespace modelorder::nested
