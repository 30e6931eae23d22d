// A table's columns as the default rule reads them: eigenvalues and leading axes, under any scales.
#pragma once

#include <deque>

#include "modelorder/rank/observations.hpp"

namespace modelorder::rank {

// The axes whose shapes the default rule reads.
inline constexpr Index kLeadingAxes = 32;

struct Axes {
  Vector values;  // descending and positive
  Matrix shares;  // of each column (row) in each leading axis (column); each axis sums to one
};

// What a ridge at the median eigenvalue keeps of each axis.
Array ridge_weights(const Vector& spectrum);

// The leverage of each column under that ridge, from its shares in the
// leading axes and its whole energy. Rows have theirs likewise.
Array leverages(const Vector& values, const Matrix& shares, const Array& energies);

class ScaledColumns {
 public:
  virtual ~ScaledColumns() = default;

  // With each column multiplied by its scale. Each answer is kept.
  const Axes& axes(const Vector& scales);
  // The eigenvalues alone, under each of several scales.
  virtual std::vector<Vector> spectra(const std::vector<Vector>& scales);
  // The variance of each column's noise up to a factor, if there are rows enough to invert their
  // covariance; otherwise empty.
  virtual Array unshared() { return {}; }

  Vector standardising() const { return (energies + kTiny).rsqrt(); }
  double longer() const { return std::max(freedom, dimension); }

  Array energies;
  Index dimension = 0, freedom = 0, parts = 1;
  bool is_partial = false;  // only the leading eigenvalues are found, each set at a high cost
  Index most_counted = 0;   // the number that have been, under any scales

 protected:
  virtual Axes decomposed(const Vector& scales) = 0;
  const Axes* known(const Vector& scales) const;

 private:
  std::deque<std::pair<Vector, Axes>> known_;
};

// The kept columns of `data`, which must outlive this and stay as it is.
template <typename Scalar>
class DenseColumns final : public ScaledColumns {
 public:
  DenseColumns(Context& context, const Observations<Scalar>& data);

  std::vector<Vector> spectra(const std::vector<Vector>& scales) override;
  Array unshared() override;
  // The eigenvalues, and as many leading axes over the columns as `wanted` asks for on seeing them.
  Vector leading(const Vector& scales, const std::function<Index(const Vector&)>& wanted,
                 Mat<Scalar>& axes) const;

 private:
  Axes decomposed(const Vector& scales) override;

  Context& context_;
  const Observations<Scalar>& data_;
};

}  // namespace modelorder::rank
