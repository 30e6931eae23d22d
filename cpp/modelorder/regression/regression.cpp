#include "modelorder/regression/regression.hpp"

#include "modelorder/base/linalg.hpp"

namespace modelorder::regression {
namespace {

using namespace nested;

// Rows are often in no order at all, so correlated noise is weighed only if the residual shows it
// by this many standard errors.
constexpr Fitted kSerial{"regression.serial", 2};

}  // namespace

template <typename Scalar>
Design<Scalar>::Design(Context& context, const Table<Scalar>& columns, const Sampling& sampling,
                       bool intercept, const Precision& precision)
    : sampling_(sampling), intercept_(intercept) {
  const Index n = sampling.size;
  const Index k = intercept_ + columns.cols();
  basis_.resize(n, k);
  basis_.leftCols(intercept_).setOnes();
  if (sampling.source.empty()) {
    basis_.rightCols(columns.cols()) = columns;
  } else {
    basis_.rightCols(columns.cols()) = columns(sampling.source, Eigen::placeholders::all);
  }
  units_.resize(k);
  means_.setZero(k);
  const Array rounding = Array::NullaryExpr(k, [&](Index j) {
    return 8 * std::max(32 * kEpsilon, j < intercept_ ? 0 : precision[j - intercept_]);
  });
  for (Index j = 0; j < k; ++j) {
    units_[j] = unit_for(largest_part(basis_.col(j)));
    basis_.col(j) /= units_[j];
    if (intercept && j) means_[j] = basis_.col(j).mean();
    basis_.col(j).array() -= means_[j];
    if (largest_part(basis_.col(j)) < rounding[j]) basis_.col(j).setZero();
  }
  if (sampling.weight.size()) basis_.array().colwise() *= sampling.weight;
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
Result Design<Scalar>::select(Context& context, VecRef<Scalar> y, const Indices& ends,
                              double precision) const {
  constexpr Index c = kParts<Scalar>;
  const Record<Scalar> data(sampling_, y, intercept_ - 1, precision);
  const Index n = data.y.size();
  const Projection<Scalar> projection = project(context, *nested_, data);
  Indices ranks;
  for (const Index end : ends) {
    const Index rank =
        std::lower_bound(independent_.begin(), independent_.end(), intercept_ + end) -
        independent_.begin();
    if (rank < n) ranks.push_back(rank);
  }
  const bool is_serial = std::abs(serial_score(projection, n)) > context.value(kSerial);
  const NoiseChoice noise = is_serial ? NoiseChoice::kEither : NoiseChoice::kWhite;
  Result result{serial_candidates(context, *nested_, projection, ranks, data, noise), {}};
  double of_columns = 0;
  for (Index k = 0, j = 0; k < length(ranks) && result.log_likelihood[k] > -kInfinity; ++k) {
    for (; j < ranks[k]; ++j)
      of_columns += 2 * std::log(std::real(factor_(j, j)) * units_[independent_[j]]);
    const double log_variance = -2 * result.log_likelihood[k] / (c * n) - 1 - std::log(2 * kPi / c);
    result.n_parameters[k] = c * ranks[k] + 1;
    result.map_penalty[k] = c * of_columns / 2;
    result.log_determinant[k] = c * (of_columns + ranks[k] * (std::log(c) - log_variance)) +
                                std::log(c * n / 2.0) - 2 * log_variance;
    // An order that adds only dependent columns is the order below.
    if (k && ranks[k] == ranks[k - 1]) result.log_likelihood[k] = -kInfinity;
  }
  for (Index j = intercept_; j < units_.size(); ++j) {
    if (!std::binary_search(independent_.begin(), independent_.end(), j))
      result.dependent.push_back(j - intercept_);
  }
  return result;
}

template <typename Scalar>
Fit<Scalar> Design<Scalar>::fit(Context& context, VecRef<Scalar> y, double correlation) const {
  const Record<Scalar> data(sampling_, y, intercept_ - 1, kEpsilon);
  const Index n = data.y.size(), k = length(independent_);
  const SerialFit<Scalar> solved(*nested_, project(context, *nested_, data), k, correlation);
  Mat<Scalar> to_columns = invert_lower<Scalar>(factor_).adjoint();
  if (intercept_)
    to_columns.row(0) -= means_(independent_).transpose().lazyProduct(to_columns).eval();
  Vec<Scalar> coefficients = product<Scalar>(to_columns, solved.coordinates);
  if (intercept_) coefficients[0] += data.mean() / data.unit;
  const double length = data.unit * std::sqrt(solved.rss);
  const Array units = units_(independent_),
              spreads = product<Scalar>(to_columns, solved.root).rowwise().norm();
  Fit<Scalar> fit{Vec<Scalar>::Zero(units_.size()), Vector::Constant(units_.size(), kNan),
                  length / std::sqrt(n * (1 - abs2(correlation)))};
  fit.coefficients(independent_) = coefficients.array() * (data.unit / units);
  fit.errors(independent_) = spreads * (length / std::sqrt(std::max<Index>(n - k, 1)) / units);
  return fit;
}

template class Design<double>;
template class Design<Complex>;

}  // namespace modelorder::regression
