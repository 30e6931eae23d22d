#include "modelorder/nested/design.hpp"

#include <stdexcept>

#include "modelorder/base/linalg.hpp"
#include "modelorder/noise/autoregressive.hpp"

namespace modelorder::nested {
namespace {

constexpr Index kBlockRows = 504;
// A column whose new direction holds less than this share of its energy has lost eight digits.
constexpr double kLeastNew = 1e-7;

// Folds `block` into the upper-triangular `upper`, destroying it. Column j is passed over if no
// more than least[j] of it is left.
template <typename Scalar>
void reflect(Context& context, Eigen::Ref<Mat<Scalar>> block, const Vector& least,
             Mat<Scalar>& upper) {
  for (Index j = 0; j < block.cols(); ++j) {
    if (j % 16 == 15) context.checkpoint();
    const double below = block.col(j).squaredNorm(), pivot = std::real(upper(j, j));
    if (below <= least[j]) continue;
    // The diagonal is kept positive: the reflection makes it negative, and the row then flips.
    const double length = std::sqrt(abs2(pivot) + below), head = pivot + length;
    for (Index c = j + 1; c < block.cols(); ++c) {
      const Scalar weight = (head * upper(j, c) + block.col(j).dot(block.col(c))) / (head * length);
      upper(j, c) = head * weight - upper(j, c);
      block.col(c) -= weight * block.col(j);
    }
    upper(j, j) = length;
  }
}

template <typename Scalar>
void accumulate_gram(MatRef<Scalar> block, Mat<Scalar>& sum) {
  if constexpr (kIsComplex<Scalar>) {
    sum += inner_product<Scalar>(block, block);
  } else {
    add_gram(block, sum);
  }
}

}  // namespace

template <typename Scalar>
std::optional<Mat<Scalar>> factor_from_gram(Mat<Scalar> gram) {
  const Array energies = gram.diagonal().real();
  if (!cholesky(gram) || (gram.diagonal().array().abs2() < kLeastNew * energies).any()) return {};
  return gram;
}

template <typename Scalar>
Mat<Scalar> factor_by_reflections(Context& context, const Columns<Scalar>& columns,
                                  double tolerance) {
  const Index k = columns.count;
  Mat<Scalar> upper = Mat<Scalar>::Zero(k, k), block(std::min(kBlockRows, columns.rows), k);
  const Vector none = Vector::Constant(k, kTiny);
  for (Index first = 0; first < columns.rows; first += kBlockRows) {
    context.checkpoint();
    const Index count = std::min(kBlockRows, columns.rows - first);
    columns.fill(first, block.topRows(count));
    reflect<Scalar>(context, block.topRows(count), none, upper);
  }
  // Only now are the columns' lengths known. A dependent one must not bring a direction made of
  // rounding error, so the small factor is reduced once more, passing over it.
  const Vector least = abs2(tolerance) * upper.colwise().squaredNorm().array() + kTiny;
  if ((upper.diagonal().array().abs2() > least.array()).all()) return upper.adjoint();
  Mat<Scalar> reduced = Mat<Scalar>::Zero(k, k);
  reflect<Scalar>(context, upper, least, reduced);
  return reduced.adjoint();
}

template <typename Scalar>
Vector tail_energies(VecRef<Scalar> coordinates) {
  Vector energies = Vector::Zero(coordinates.size() + 1);
  for (Index j = coordinates.size() - 1; j >= 0; --j)
    energies[j] = energies[j + 1] + abs2(coordinates[j]);
  return energies;
}

// Calls visit(first, lead, block). A block leads with `lead` rows of the one before it.
template <typename Scalar>
template <typename Visit>
void NestedDesign<Scalar>::each_block(Context& context, const Visit& visit) const {
  if (columns_.rows <= kBlockRows) return visit(0, 0, whole_);
  Mat<Scalar> block(kBlockRows, columns_.count);
  for (Index first = 0, lead = 0; first + lead < columns_.rows; lead = serial_) {
    context.checkpoint();
    const Index count = std::min(kBlockRows, columns_.rows - first);
    columns_.fill(first, block.topRows(count));
    visit(first, lead, block.topRows(count));
    first += count - serial_;
  }
}

template <typename Scalar>
NestedDesign<Scalar>::NestedDesign(Context& context, Columns<Scalar> columns, bool serial)
    : columns_(std::move(columns)), serial_(serial) {
  Index k = columns_.count;
  if (columns_.rows <= kBlockRows) {
    whole_.resize(columns_.rows, k);
    columns_.fill(0, whole_);
  }
  Mat<Scalar> gram = Mat<Scalar>::Zero(k, k), rough = gram, steps;
  each_block(context, [&](Index first, Index lead, MatRef<Scalar> block) {
    const Index count = block.rows();
    accumulate_gram<Scalar>(block.bottomRows(count - lead), gram);
    if (!serial_) return;
    steps = block.bottomRows(count - 1) - block.topRows(count - 1);
    accumulate_gram<Scalar>(steps, rough);
    if (first == 0) first_ = block.row(0).adjoint();
    last_ = block.row(count - 1).adjoint();
  });
  if (!gram.allFinite())
    throw std::invalid_argument("the design spans too wide a range of sizes; rescale it.");
  std::optional<Mat<Scalar>> factor;
  while (!(factor = factor_from_gram<Scalar>(gram.topLeftCorner(k, k)))) --k;
  factor_ = *std::move(factor);
  if (!serial_) return;
  mirror(rough);
  roughness_ = solve_lower<Scalar>(
      factor_, solve_lower<Scalar>(factor_, rough.topLeftCorner(k, k)).adjoint());
  first_ = solve_lower<Scalar>(factor_, first_.head(k));
  last_ = solve_lower<Scalar>(factor_, last_.head(k));
}

// The second pass forms the residual explicitly and corrects the first pass's rounding.
template <typename Scalar>
Projection<Scalar> NestedDesign<Scalar>::project(Context& context, const Vec<Scalar>& y) const {
  const Index k = size();
  Vec<Scalar> products = Vec<Scalar>::Zero(k), rough = products, residual, steps;
  each_block(context, [&](Index first, Index lead, MatRef<Scalar> block) {
    const Index count = block.rows() - lead;
    products.noalias() += block.block(lead, 0, count, k).adjoint() * y.segment(first + lead, count);
  });
  const Vec<Scalar> z = solve_lower<Scalar>(factor_, products),
                    coefficients = solve_adjoint<Scalar>(factor_, z);
  double energy = 0, step_energy = 0;
  Scalar ends[2] = {};
  products.setZero();
  each_block(context, [&](Index first, Index lead, MatRef<Scalar> block) {
    const Index count = block.rows();
    residual = y.segment(first, count);
    residual.noalias() -= block.leftCols(k) * coefficients;
    energy += residual.tail(count - lead).squaredNorm();
    products.noalias() +=
        block.block(lead, 0, count - lead, k).adjoint() * residual.tail(count - lead);
    if (!serial_) return;
    if (first == 0) ends[0] = residual[0];
    ends[1] = residual[count - 1];
    steps = residual.tail(count - 1) - residual.head(count - 1);
    step_energy += steps.squaredNorm();
    residual << Scalar(0), steps;
    residual.head(count - 1) -= steps;
    rough.noalias() += block.leftCols(k).adjoint() * residual;
  });
  const Vec<Scalar> correction = solve_lower<Scalar>(factor_, products);
  Projection<Scalar> projection;
  projection.coordinates.resize(k + 1);
  projection.coordinates << z + correction,
      std::sqrt(std::max(energy - correction.squaredNorm(), 0.0));
  if (!serial_) return projection;
  const double scale = 1 / std::sqrt(energy + kTiny);
  for (Vec<Scalar>* member : {&projection.roughness, &projection.first, &projection.last})
    member->resize(k + 1);
  projection.roughness << scale * solve_lower<Scalar>(factor_, rough), abs2(scale) * step_energy;
  projection.first << first_, scale * conj(ends[0]);
  projection.last << last_, scale * conj(ends[1]);
  return projection;
}

template <typename Scalar>
Mat<Scalar> NestedDesign<Scalar>::whitened_factor(const Projection<Scalar>& projection,
                                                  double rho) const {
  const Index k = size();
  if (rho == 0) return Mat<Scalar>::Identity(k + 1, k + 1);
  const FirstOrderEnergy energy(rho);
  Mat<Scalar> gram(k + 1, k + 1);
  for (Index j = 0; j <= k; ++j) {
    gram.col(j) = energy.of_ends * (projection.first * conj(projection.first[j]) +
                                    projection.last * conj(projection.last[j]));
    gram(j, j) += energy.of_samples;
  }
  gram.topLeftCorner(k, k) += energy.of_differences * roughness_;
  gram.row(k) += energy.of_differences * projection.roughness.adjoint();
  return ridged_cholesky<Scalar>(gram);
}

MODELORDER_REAL_AND_COMPLEX(factor_from_gram);
MODELORDER_REAL_AND_COMPLEX(factor_by_reflections);
MODELORDER_REAL_AND_COMPLEX(tail_energies);
template class NestedDesign<double>;
template class NestedDesign<Complex>;

}  // namespace modelorder::nested
