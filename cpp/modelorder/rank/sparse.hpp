// A large sparse table, known through its leading spectrum alone. It is never made dense: the mean
// is taken out of each product.
#pragma once

#include "modelorder/base/krylov.hpp"
#include "modelorder/rank/columns.hpp"

namespace modelorder::rank {

// Axes that leave less than this share of the energy leave no noise.
inline constexpr double kExhausted = 1e-11;

// Compressed rows, whose values are finite and of order one. Columns ascend within a row.
struct SparseTable {
  Index n_rows, n_columns;
  const Index* starts;
  const Index* columns;
  const double* values;
};

class SparseColumns final : public ScaledColumns {
 public:
  // Each row is multiplied by its weight; without any, a repeated row gets none.
  SparseColumns(Context& context, const SparseTable& table, bool center, Span weights = kNone);

  // Brings the rows to a common size, if they vary. Call it before any `axes`.
  void even_out_rows();

  struct Leading {
    Axes axes;
    Index n_known;  // the values after so many are only a smooth curve with the right sum
    Matrix over_rows, over_columns;  // orthonormal; the second over the kept columns
    bool is_whole;                   // no gap in the spectrum was left unexplored
  };
  // Until `count` eigenvalues have converged; or, for none, until all that stand apart have.
  Leading leading(const Vector& scales, Index count = 0);

  Indices kept;  // the columns that vary
  Vector mean;   // of every column
  Array weights;
  Index n_repeated = 0;
  bool is_whole = true;

 private:
  Axes decomposed(const Vector& scales) override;
  void summarise();
  // X B and X' B, for X weighted and centred, over every column.
  Block times(const Block& block) const;
  Block adjoint_times(Block block) const;
  void centre(Block& block) const;
  Vector over_all(const Vector& values) const;
  template <typename Visit>
  void each_cell(const Visit& visit) const;

  Context& context_;
  SparseTable table_;
  bool center_;
  Vector quantiles_;
};

}  // namespace modelorder::rank
