#include "modelorder/base/linalg.hpp"
#include "modelorder/polynomial/polynomial.hpp"

namespace modelorder::polynomial {
namespace {

// With more points than this, the recurrence is found on a sample of them and run on all.
constexpr Index kMostStored = 4096;
constexpr Index kSample = 1024;
// A new polynomial shorter than this is rounding error: the distinct points have run out.
constexpr double kExhausted = 1e-11;

// Evenly spaced in rank, and again in value, so that a sparse stretch is not missed.
Indices sample_points(const Vector& t) {
  const Index n = t.size();
  Indices points;
  for (Index i = 0; i < kSample; ++i) {
    const double level = t[0] + (t[n - 1] - t[0]) * i / kSample;
    points.push_back(i * (n - 1) / (kSample - 1));
    points.push_back(std::lower_bound(t.data(), t.data() + n - 1, level) - t.data());
  }
  std::sort(points.begin(), points.end());
  points.erase(std::unique(points.begin(), points.end()), points.end());
  return points;
}

// Arnoldi's process, orthogonalising twice. Returns the polynomials times the weights.
Matrix arnoldi(const Vector& t, const Array& weight, Index count, Matrix& recurrence) {
  Matrix basis(t.size(), count);
  recurrence.setZero(count, count);
  Vector next = weight, overlap;
  for (Index j = 0; j < count; ++j) {
    for (int pass = 0; j && pass < 2; ++pass) {
      // In exact arithmetic only the last two polynomials overlap the new one.
      const Index first = pass ? 0 : std::max<Index>(j - 2, 0);
      overlap.noalias() = basis.middleCols(first, j - first).transpose() * next;
      next.noalias() -= basis.middleCols(first, j - first) * overlap;
      recurrence.col(j - 1).segment(first, j - first) += overlap;
    }
    const double length = next.norm();
    if (j && length < kExhausted) return basis.leftCols(j);
    if (j) recurrence(j, j - 1) = length;
    basis.col(j) = next / length;
    next = t.cwiseProduct(basis.col(j));
  }
  return basis;
}

}  // namespace

template <typename Scalar>
Design<Scalar>::Design(Context& context, VecRef<double> x, const Sampling& sampling, Index degree,
                       bool serial)
    : x(x), sampling(sampling), t(sampling.select<double>(x)) {
  const Index n = t.size();
  centre = t[0] / 2 + t[n - 1] / 2;
  scale = unit_for(t[n - 1] / 2 - t[0] / 2);
  t = (t.array() - centre) / scale;
  const bool weighted = sampling.weight.size() > 0;
  Columns<Scalar> columns{n, 0, {}};
  if (n <= kMostStored) {
    const Array weight = weighted ? sampling.weight : Array::Ones(n);
    stored_ = arnoldi(t, weight, std::min(degree + 1, n), recurrence_);
    constant_ = 1 / weight.matrix().norm();
    columns.count = stored_.cols();
    columns.fill = [this](Index first, Eigen::Ref<Mat<Scalar>> block) {
      block = stored_.middleRows(first, block.rows()).template cast<Scalar>();
    };
  } else {
    const Indices points = sample_points(t);
    const Array weight = weighted ? Array(sampling.weight(points)) : Array::Ones(length(points));
    columns.count = arnoldi(t(points), weight, degree + 1, recurrence_).cols();
    recurrence_.triangularView<Eigen::StrictlyUpper>().setZero();
    recurrence_.diagonal(1) = recurrence_.diagonal(-1);
    constant_ = 1 / weight.matrix().norm();
    columns.fill = [this, weighted](Index first, Eigen::Ref<Mat<Scalar>> block) {
      block.col(0).setConstant(constant_);
      if (weighted) block.col(0).array() *= this->sampling.weight.segment(first, block.rows());
      for (Index j = 0; j + 1 < block.cols(); ++j) {
        const double before = j ? recurrence_(j - 1, j) : 0, shrink = 1 / recurrence_(j + 1, j);
        block.col(j + 1) = shrink * ((t.segment(first, block.rows()).array() - recurrence_(j, j)) *
                                         block.col(j).array() -
                                     before * block.col(std::max<Index>(j - 1, 0)).array());
      }
    };
  }
  factored.emplace(context, std::move(columns), serial);
}

template <typename Scalar>
Vector Design<Scalar>::log_determinants() const {
  const Index n = t.size();
  const double spacing = (t[n - 1] - t[0]) / std::max<Index>(n - 1, 1);
  Vector values = Vector::Zero(factored->size() + 1);
  double leading = std::log(constant_);  // of p_j's highest coefficient
  for (Index j = 0; j < factored->size(); ++j) {
    if (j) leading += std::log(spacing / recurrence_(j, j - 1));
    values[j + 1] = values[j] + 2 * (std::log(std::real(factored->factor()(j, j))) - leading);
  }
  return values;
}

template <typename Scalar>
Mat<long double> Design<Scalar>::in_powers() const {
  const Index k = factored->size();
  Mat<long double> powers = Mat<long double>::Zero(k, k);
  for (Index j = 0; j < k; ++j) {
    if (j == 0) powers(0, 0) = constant_;
    if (j + 1 == k) break;
    powers.col(j + 1).tail(k - 1) = powers.col(j).head(k - 1);
    for (Index i = 0; i <= j; ++i)
      powers.col(j + 1) -= powers.col(i) * (long double)recurrence_(i, j);
    powers.col(j + 1) /= recurrence_(j + 1, j);
  }
  // Those are orthonormal but for rounding or sampling, which the design's factor takes out.
  for (Index j = 0; j < k; ++j) {
    for (Index i = 0; i < j; ++i)
      powers.col(j) -= powers.col(i) * (long double)std::real(factored->factor()(j, i));
    powers.col(j) /= std::real(factored->factor()(j, j));
  }
  return powers;
}

template class Design<double>;
template class Design<Complex>;

}  // namespace modelorder::polynomial
