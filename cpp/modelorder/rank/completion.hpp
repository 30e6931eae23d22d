// What the cells that a row has say of its factors, and of the cells that it lacks.
#pragma once

#include "modelorder/base/context.hpp"

namespace modelorder::rank {

// For rows  x = y loadings + e  with y and e standard normal, the law of y given some cells of x.
template <typename Scalar>
class FactorPosterior {
 public:
  explicit FactorPosterior(Mat<Scalar> loadings);

  // The factor of its precision, when the ascending `holes` are not seen.
  Mat<Scalar> root(const Indices& holes) const;
  // Its mean, as a column, for each column of `seen`: the adjoint of a row, with zeros in the
  // holes. Standard normal `draws` make that a draw from it.
  Mat<Scalar> adjoint_mean(MatRef<Scalar> root, MatRef<Scalar> seen,
                           const Vec<Scalar>& draws = {}) const;

 private:
  Mat<Scalar> loadings_, precision_;
};

template <typename Scalar>
struct Scores {
  Mat<Scalar> means;
  Vector log_determinants;  // of the precision
};

// For each row, where NaN marks a hole.
template <typename Scalar>
Scores<Scalar> factor_scores(Context& context, const Table<Scalar>& loadings,
                             const Table<Scalar>& rows);

template <typename Scalar>
Indices rows_with_cells(const Table<Scalar>& table);

// The table with each NaN drawn from the factor model, given the rest of its row, and with empty
// rows left out. The model is refitted to the completed table until it settles: stochastic EM.
// A draw, unlike a mean, leaves the noise floor as it was. Each cell's random number follows from
// its row's and its column's values, so it does not depend on their order, signs or units.
template <typename Scalar>
Mat<Scalar> completed(Context& context, const Table<Scalar>& table, bool center);

}  // namespace modelorder::rank
