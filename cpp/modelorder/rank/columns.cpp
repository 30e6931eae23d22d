#include "modelorder/rank/columns.hpp"

#include "modelorder/base/eigenvalues.hpp"
#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"

namespace modelorder::rank {
namespace {

// Steps that take the signal out of each column's noise.
constexpr Fitted kSharpenings{"rank.sharpenings", 3};
// In medians. Below this an axis adds to a leverage roughly in proportion to its eigenvalue.
constexpr double kSaturated = 10;

}  // namespace

Array ridge_weights(const Vector& spectrum) {
  return spectrum.array() / (spectrum.array() + median(spectrum));
}

Array leverages(const Vector& values, const Matrix& shares, const Array& energies) {
  const Index count = shares.cols(), rest = values.size() - count;
  const Vector weights = ridge_weights(values);
  const Array leading = product<double>(shares, weights.head(count));
  if (rest == 0) return leading;
  const Array left = energies - product<double>(shares, values.head(count)).array();
  return leading + left.max(0) * (weights.tail(rest).sum() / values.tail(rest).sum());
}

const Axes* ScaledColumns::known(const Vector& scales) const {
  for (const auto& [own, axes] : known_) {
    if (own == scales) return &axes;
  }
  return nullptr;
}

const Axes& ScaledColumns::axes(const Vector& scales) {
  const Axes* found = known(scales);
  return found ? *found : known_.emplace_back(scales, decomposed(scales)).second;
}

std::vector<Vector> ScaledColumns::spectra(const std::vector<Vector>& scales) {
  std::vector<Vector> all;
  for (const Vector& each : scales) all.push_back(axes(each).values);
  return all;
}

template <typename Scalar>
DenseColumns<Scalar>::DenseColumns(Context& context, const Observations<Scalar>& data)
    : context_(context), data_(data) {
  energies = data.kept_energies();
  dimension = data.dimension;
  freedom = data.freedom;
  parts = kParts<Scalar>;
  most_counted = data.n_eigenvalues();
}

template <typename Scalar>
std::vector<Vector> DenseColumns<Scalar>::spectra(const std::vector<Vector>& scales) {
  std::deque<Mat<Scalar>> grams;
  std::vector<const Mat<Scalar>*> unknown;
  for (const Vector& each : scales) {
    if (!known(each)) unknown.push_back(&grams.emplace_back(data_.gram(context_, each)));
  }
  const Matrix found = unknown.empty() ? Matrix() : eigenvalues_together(context_, unknown);
  std::vector<Vector> all;
  Index next = 0;
  for (const Vector& each : scales)
    all.push_back(known(each) ? known(each)->values : data_.leading(found.col(next++)));
  return all;
}

// What regression on the others leaves still holds some signal. At the true variances psi, the
// precision matrix P is nearly a projector: |P|^2 psi = diag P. That is noisy with few rows.
template <typename Scalar>
Array DenseColumns<Scalar>::unshared() {
  const Index n = energies.size();
  if (freedom < 2 * n || data_.is_wide() || dimension < n || data_.had_relations) return {};
  const Mat<Scalar> root =
      invert_lower<Scalar>(ridged_cholesky<Scalar>(data_.gram(context_, standardising())));
  const Mat<Scalar> precision = inner_product<Scalar>(root, root);
  const Matrix squares = precision.cwiseAbs2();
  const Array diagonal = precision.diagonal().real();
  Array psi = 1 / diagonal;
  for (int step = 0; step < context_.value(kSharpenings); ++step)
    psi *= diagonal / product<double>(squares, psi.matrix()).array();
  return energies * (psi * diagonal).pow(1 - 2.0 * n / freedom) / diagonal + kTiny;
}

template <typename Scalar>
Vector DenseColumns<Scalar>::leading(const Vector& scales,
                                     const std::function<Index(const Vector&)>& wanted,
                                     Mat<Scalar>& axes) const {
  const auto count = [&](const Vector& all) { return wanted(data_.leading(all)); };
  const Vector values =
      data_.leading(leading_eigen<Scalar>(context_, data_.gram(context_, scales), count, axes));
  if (!data_.is_wide()) return values;
  Mat<Scalar> over_columns(scales.size(), axes.cols());
  data_.each_column_block(context_, [&](Index first, Mat<Scalar>& block) {
    over_columns.middleRows(first, block.rows()) =
        scales.segment(first, block.rows()).asDiagonal() * product<Scalar>(block, axes);
  });
  axes = unit_columns(std::move(over_columns));
  return values;
}

template <typename Scalar>
Axes DenseColumns<Scalar>::decomposed(const Vector& scales) {
  const auto wanted = [](const Vector& values) {
    return std::max(std::min(kLeadingAxes, values.size()),
                    (values.array() > kSaturated * median(values)).count());
  };
  Mat<Scalar> axes;
  const Vector values = leading(scales, wanted, axes);
  return {values, axes.cwiseAbs2()};
}

template class DenseColumns<double>;
template class DenseColumns<Complex>;

}  // namespace modelorder::rank
