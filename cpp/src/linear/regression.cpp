#include "modelorder/linear/regression.hpp"

#include "modelorder/linalg.hpp"
#include "modelorder/linear/steps.hpp"
#include "modelorder/special.hpp"

namespace modelorder::linear {

template <typename Scalar>
RegressionDesign<Scalar>::RegressionDesign(Context& context, const Table<Scalar>& columns,
                                           Weighting weighting, bool intercept, double precision)
    : weighting_(std::move(weighting)), intercept_(intercept) {
  const Index n = weighting_.kept.empty() ? columns.rows() : length(weighting_.kept);
  const Index k = intercept_ + columns.cols();
  basis_.resize(n, k);
  basis_.leftCols(intercept_).setOnes();
  if (weighting_.kept.empty()) {
    basis_.rightCols(columns.cols()) = columns;
  } else {
    basis_.rightCols(columns.cols()) = columns(weighting_.kept, Eigen::placeholders::all);
  }
  units_.resize(k);
  means_.setZero(k);
  const double rounding = 8 * rounding_share(precision);
  for (Index j = 0; j < k; ++j) {
    basis_.col(j) /= units_[j] = unit_for(largest_part(basis_.col(j)));
    if (intercept && j) basis_.col(j).array() -= means_[j] = basis_.col(j).mean();
    if (largest_part(basis_.col(j)) < rounding) basis_.col(j).setZero();
  }
  if (weighting_.weight.size()) basis_.array().colwise() *= weighting_.weight;
  Columns<Scalar> stream{n, k, [this](Index first, Eigen::Ref<Mat<Scalar>> block) {
                           block = basis_.block(first, 0, block.rows(), block.cols());
                         }};
  // A column was rounded before its mean was taken out, so its error is a share of the whole.
  const Array spreads = basis_.colwise().norm() / std::sqrt(n);
  const double offset = k ? (spreads > 0).select(means_.array().abs() / spreads, 0).maxCoeff() : 0;
  const Mat<Scalar> factor =
      factor_by_reflections(context, stream, std::min(rounding * (1 + offset), 1e-3));
  for (Index j = 0; j < k; ++j) {
    if (factor(j, j) != 0.0) independent_.push_back(j);
  }
  factor_ = factor(independent_, independent_);
  for (Index j = 0; j < length(independent_); ++j) {
    context.checkpoint();
    basis_.col(j) = basis_.col(independent_[j]);
    basis_.col(j).noalias() -= basis_.leftCols(j) * factor_.row(j).head(j).adjoint();
    basis_.col(j) /= factor_(j, j);
  }
  stream.count = length(independent_);
  nested_.emplace(context, stream, false);
  independent_.resize(nested_->size());
  factor_ =
      product<Scalar>(factor_.topLeftCorner(nested_->size(), nested_->size()), nested_->factor());
}

template <typename Scalar>
RegressionEvidence RegressionDesign<Scalar>::evidence(Context& context, VecRef<Scalar> y,
                                                      const Indices& ends, double precision) const {
  constexpr Index c = kParts<Scalar>;
  const Response<Scalar> data(y, weighting_, intercept_, precision);
  const Index n = data.y.size();
  const Vector tails = tail_energies<Scalar>(nested_->project(context, data.y).coordinates);
  Indices ranks;
  for (const Index end : ends) {
    const Index rank =
        std::lower_bound(independent_.begin(), independent_.end(), intercept_ + end) -
        independent_.begin();
    if (rank < n) ranks.push_back(rank);
  }
  const Array rss = floored(tails(ranks), data.floor);
  const Index count = rss.size();
  const Array used = Eigen::ArrayX<Index>::Map(ranks.data(), count).cast<double>();
  const Array added = used.tail(count - 1) - used.head(count - 1);

  RegressionEvidence evidence;
  evidence.resize(length(ends));
  evidence.n_samples = n;
  evidence.scores.head(count) =
      -StepRule(c * added, c * (n - used.tail(count - 1)), kLinearPrior).log_evidence(rss.log());
  double of_columns = 0;
  for (Index k = 0, j = 0; k < count; ++k) {
    for (; j < ranks[k]; ++j)
      of_columns += 2 * std::log(std::real(factor_(j, j)) * units_[independent_[j]]);
    // An order that adds only dependent columns is the order below.
    if (k && added[k - 1] == 0) continue;
    const double log_variance = std::log(rss[k] / n) + 2 * std::log(data.unit);
    evidence.log_likelihood[k] = gaussian_log_likelihood(rss[k], n, c, data.unit);
    evidence.n_parameters[k] = c * used[k] + 1;
    evidence.map_penalty[k] = c * of_columns / 2;
    evidence.log_determinant[k] = c * (of_columns + used[k] * (std::log(c) - log_variance)) +
                                  std::log(c * n / 2.0) - 2 * log_variance;
  }
  evidence.scores.array() -= evidence.log_likelihood[0];
  for (Index j = intercept_; j < units_.size(); ++j) {
    if (!std::binary_search(independent_.begin(), independent_.end(), j))
      evidence.dependent.push_back(j - intercept_);
  }
  return evidence;
}

template <typename Scalar>
RegressionFit<Scalar> RegressionDesign<Scalar>::fit(Context& context, VecRef<Scalar> y) const {
  const Response<Scalar> data(y, weighting_, intercept_, kEpsilon);
  const Index n = data.y.size(), k = length(independent_);
  const Vec<Scalar> z = nested_->project(context, data.y).coordinates;
  Mat<Scalar> root = invert_lower<Scalar>(factor_).adjoint();
  if (intercept_) root.row(0) -= means_(independent_).transpose().lazyProduct(root).eval();
  Vec<Scalar> coefficients = product<Scalar>(root, z.head(k));
  if (intercept_) coefficients[0] += data.mean;
  const double length = data.unit * std::abs(z[k]);
  const Array units = units_(independent_);
  RegressionFit<Scalar> fit{Vec<Scalar>::Zero(units_.size()), Vector::Constant(units_.size(), kNan),
                            length / std::sqrt(n)};
  fit.coefficients(independent_) = coefficients.array() * (data.unit / units);
  fit.errors(independent_) =
      root.rowwise().norm().array() * (length / std::sqrt(std::max<Index>(n - k, 1)) / units);
  return fit;
}

template class RegressionDesign<double>;
template class RegressionDesign<Complex>;

}  // namespace modelorder::linear
