// A table as the rules see it: centred, scaled to order one, and known through the Gram matrix of
// its shorter side. The table itself is borrowed and streamed, never copied.
#pragma once

#include <optional>

#include "modelorder/noise/autoregressive.hpp"

namespace modelorder::rank {

// What the pass over a table is to leave, beyond the Gram matrix of its shorter side.
enum class Extra { kNothing, kFarthestRow, kScatter };

template <typename Scalar>
class Observations {
 public:
  // Rows are observations. A table with NaN or infinity is not `is_finite`, and good for no more.
  Observations(Context& context, const Table<Scalar>& table, bool center,
               Extra extra = Extra::kNothing);
  // `covariance` is E[x x'] over `n_rows` rows, less a mean if `center`, in units of `unit`.
  Observations(const Table<Scalar>& covariance, Index n_rows, bool center, double unit);

  bool has_rows() const { return table_.has_value(); }
  // More columns than rows: no n x n matrix is formed.
  bool is_wide() const { return is_wide_; }
  Index n_eigenvalues() const { return std::min(freedom, dimension); }
  Vector kept_energies() const { return energies(kept); }
  // The scales that give each kept column unit length.
  Vector standardising() const { return (kept_energies().array() + kTiny).rsqrt(); }
  // Those of a Gram matrix's descending eigenvalues that can be more than zero, kept positive.
  Vector leading(VecRef<double> values) const {
    return values.head(n_eigenvalues()).cwiseMax(values.size() ? 1e-16 * values[0] + kTiny : 0);
  }

  // Of the kept columns, each multiplied by its entry of `scales`.
  Mat<Scalar> gram(Context& context, const Vector& scales) const;
  // The leading eigenvalues of that, and perhaps their eigenvectors.
  Vector spectrum(Context& context, const Vector& scales, Mat<Scalar>* axes = nullptr) const;

  // Filters the rows for AR(1) correlation, multiplies each by its weight, and centres afresh.
  // None of that changes the rank of the signal.
  void transform_rows(Context& context, Scalar rho, Array weights);

  // Some of the rows of the kept columns, transformed.
  Mat<Scalar> rows(const Indices& places) const;
  // Calls visit(first, block) on the kept columns, some at a time and transformed. The block is
  // their adjoint, with a row for each.
  void each_column_block(Context& context,
                         const std::function<void(Index, Mat<Scalar>&)>& visit) const;

  bool center, is_finite = true;
  Index n_rows, freedom;       // the second is one fewer if centred
  Indices kept;                // the columns in use
  Index dimension;             // the directions that they span: their number, or one fewer
  bool had_relations = false;  // what is left of them may still be nearly singular
  double unit = 1;
  Vec<Scalar> mean;     // of every column, in the data's own units
  Vector energies;      // of every column
  Mat<Scalar> scatter;  // X'X over every column, unless wide
  Index farthest_row = 0;

 private:
  void summarise(Context& context, bool watch_rows);
  void summarise_tall(Context& context, bool watch_rows);
  void summarise_wide(Context& context);
  // Transforms centred rows from `first` on. `before` is the row above them, or empty at the top.
  void transform(Index first, Eigen::Ref<Mat<Scalar>> block, Mat<Scalar>& before) const;
  Mat<Scalar> transformed(Mat<Scalar> columns) const;
  Mat<Scalar> wide_gram(Context& context, const Vector& scales) const;

  std::optional<Table<Scalar>> table_;
  bool is_wide_ = false;
  std::shared_ptr<const Autoregressive<Scalar>>
      noise_;  // of the rows; null if they are independent
  Array weights_;
  // A wide table's Gram matrices each cost a pass, and the rules ask for some of them twice.
  mutable std::vector<std::pair<Vector, Mat<Scalar>>> known_grams_;
};

}  // namespace modelorder::rank
