#include "modelorder/linear/regression.hpp"

#include "modelorder/linalg.hpp"

namespace modelorder::linear {
namespace {

// Rows are often in no order at all, so correlated noise is weighed only if the residual shows it
// by this many standard errors.
constexpr double kSerial = 2;
constexpr double kWhitePrior = 0.9;

}  // namespace

template <typename Scalar>
RegressionDesign<Scalar>::RegressionDesign(Context& context, const Table<Scalar>& columns,
                                           Weighting weighting, bool intercept,
                                           const Precision& precision)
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
  const Array rounding = Array::NullaryExpr(k, [&](Index j) {
    return 8 * rounding_share(j < intercept_ ? kEpsilon : precision[j - intercept_]);
  });
  for (Index j = 0; j < k; ++j) {
    basis_.col(j) /= units_[j] = unit_for(largest_part(basis_.col(j)));
    if (intercept && j) basis_.col(j).array() -= means_[j] = basis_.col(j).mean();
    if (largest_part(basis_.col(j)) < rounding[j]) basis_.col(j).setZero();
  }
  if (weighting_.weight.size()) basis_.array().colwise() *= weighting_.weight;
  Columns<Scalar> stream{n, k, [this](Index first, Eigen::Ref<Mat<Scalar>> block) {
                           block = basis_.block(first, 0, block.rows(), block.cols());
                         }};
  // A column was rounded before its mean was taken out, so its error is a share of the whole.
  const Array spreads = basis_.colwise().norm() / std::sqrt(n);
  const double error =
      k ? (spreads > 0).select(rounding * (1 + means_.array().abs() / spreads), 0).maxCoeff() : 0;
  const Mat<Scalar> factor = factor_by_reflections(context, stream, std::min(error, 1e-3));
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
  nested_.emplace(context, stream, true);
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
  const Projection<Scalar> projection = nested_->project(context, data.y);
  Indices ranks;
  for (const Index end : ends) {
    const Index rank =
        std::lower_bound(independent_.begin(), independent_.end(), intercept_ + end) -
        independent_.begin();
    if (rank < n) ranks.push_back(rank);
  }
  const double white_prior = std::abs(serial_score(projection, n)) > kSerial ? kWhitePrior : 1;
  RegressionEvidence evidence{
      serial_evidence(*nested_, projection, ranks, n, data.unit, data.floor, white_prior), {}};
  double of_columns = 0;
  for (Index k = 0, j = 0; k < length(ranks) && evidence.log_likelihood[k] > -kInfinity; ++k) {
    for (; j < ranks[k]; ++j)
      of_columns += 2 * std::log(std::real(factor_(j, j)) * units_[independent_[j]]);
    const double log_variance =
        -2 * evidence.log_likelihood[k] / (c * n) - 1 - std::log(2 * kPi / c);
    evidence.n_parameters[k] = c * ranks[k] + 1;
    evidence.map_penalty[k] = c * of_columns / 2;
    evidence.log_determinant[k] = c * (of_columns + ranks[k] * (std::log(c) - log_variance)) +
                                  std::log(c * n / 2.0) - 2 * log_variance;
    // An order that adds only dependent columns is the order below.
    if (k && ranks[k] == ranks[k - 1]) evidence.log_likelihood[k] = -kInfinity;
  }
  for (Index j = intercept_; j < units_.size(); ++j) {
    if (!std::binary_search(independent_.begin(), independent_.end(), j))
      evidence.dependent.push_back(j - intercept_);
  }
  return evidence;
}

template <typename Scalar>
RegressionFit<Scalar> RegressionDesign<Scalar>::fit(Context& context, VecRef<Scalar> y,
                                                    double correlation) const {
  const Response<Scalar> data(y, weighting_, intercept_, kEpsilon);
  const Index n = data.y.size(), k = length(independent_);
  const SerialFit<Scalar> solved(*nested_, nested_->project(context, data.y), k, correlation);
  Mat<Scalar> to_columns = invert_lower<Scalar>(factor_).adjoint();
  if (intercept_)
    to_columns.row(0) -= means_(independent_).transpose().lazyProduct(to_columns).eval();
  Vec<Scalar> coefficients = product<Scalar>(to_columns, solved.coordinates);
  if (intercept_) coefficients[0] += data.mean;
  const double length = data.unit * std::sqrt(solved.rss);
  const Array units = units_(independent_),
              spreads = product<Scalar>(to_columns, solved.root).rowwise().norm();
  RegressionFit<Scalar> fit{Vec<Scalar>::Zero(units_.size()), Vector::Constant(units_.size(), kNan),
                            length / std::sqrt(n * (1 - abs2(correlation)))};
  fit.coefficients(independent_) = coefficients.array() * (data.unit / units);
  fit.errors(independent_) = spreads * (length / std::sqrt(std::max<Index>(n - k, 1)) / units);
  return fit;
}

template class RegressionDesign<double>;
template class RegressionDesign<Complex>;

}  // namespace modelorder::linear
