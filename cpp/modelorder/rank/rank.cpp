#include "modelorder/rank/rank.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "modelorder/base/eigenvalues.hpp"
#include "modelorder/rank/completion.hpp"
#include "modelorder/rank/rows.hpp"

namespace modelorder::rank {
namespace {

// With fewer distinct rows, their repeating exactly says that there is no noise.
constexpr Index kLeastDistinct = 8;

// Observes the input. If cells are missing and `filled` is given, it holds the completed table.
template <typename Scalar>
Observations<Scalar> observe(Context& context, const Input<Scalar>& input, Extra extra,
                             Mat<Scalar>* filled) {
  if (input.n_rows) return {input.values, input.n_rows, input.center, input.unit};
  Observations<Scalar> data(context, input.values, input.center, extra);
  if (data.is_finite || !filled) return data;
  if (input.values.array().isInf().any()) throw std::invalid_argument("the table holds infinity");
  *filled = completed(context, input.values, input.center);
  return {context, as_table(*filled), input.center, extra};
}

}  // namespace

template <typename Scalar>
void summarise(Context& context, const Input<Scalar>* inputs, Index count, bool standardise,
               bool complete, Summary<Scalar>* summaries) {
  std::vector<Mat<Scalar>> filled(count);
  std::vector<Observations<Scalar>> all;
  all.reserve(count);
  std::vector<const Mat<Scalar>*> plain;
  const auto is_plain = [&](const Observations<Scalar>& data) {
    return !standardise && data.is_finite && !data.is_wide() && data.dimension <= data.freedom;
  };
  for (Index i = 0; i < count; ++i) {
    all.push_back(observe(context, inputs[i], Extra::kNothing, complete ? &filled[i] : nullptr));
    if (is_plain(all[i])) plain.push_back(&all[i].scatter);
  }
  const Matrix together = plain.empty() ? Matrix() : eigenvalues_together(context, plain);

  for (Index i = 0, lane = 0; i < count; ++i) {
    Observations<Scalar>& data = all[i];
    Summary<Scalar>& summary = summaries[i];
    summary.is_complete = data.is_finite && filled[i].size() == 0;
    if (!data.is_finite) continue;
    Vector& values = summary.values;
    if (is_plain(data)) values = together.col(lane++);
    // Eigenvalues within this range show that there is nothing to set aside.
    const double rounding = rounding_level(context, data, inputs[i].precision);
    if (!(values.size() && values.minCoeff() > 8 * data.dimension * rounding * values[0] &&
          values.minCoeff() > abs2(2 * inputs[i].precision.coarsest() + 64 * kEpsilon) *
                                  data.n_rows * (data.mean / data.unit).cwiseAbs2().maxCoeff())) {
      static_cast<Screening&>(summary) = screen(context, data, inputs[i].precision);
      const Vector scales = standardise ? Vector(std::sqrt(data.freedom) * data.standardising())
                                        : Vector::Ones(length(data.kept));
      values = data.kept.empty() ? Vector::Constant(1, kTiny) : data.spectrum(context, scales);
      if (summary.exact_rank > 0)
        values.tail(values.size() - summary.exact_rank)
            .setConstant(std::min(rounding * values[0], 1e-6 * values[summary.exact_rank - 1]));
    }
    values /= data.freedom;
    summary.dimension = std::max<Index>(data.dimension, 1);
    summary.n_rows = data.n_rows;
    summary.freedom = data.freedom;
    summary.unit = data.unit;
    summary.mean = std::move(data.mean);
    summary.covariance = std::move(data.scatter);
    summary.covariance = summary.covariance.conjugate() * (1.0 / (data.n_rows - data.center));
  }
}

template <typename Scalar>
Answer select(Context& context, const Input<Scalar>& input, ColumnNoise choice) {
  Mat<Scalar> filled;
  Observations<Scalar> data = observe(context, input, Extra::kFarthestRow, &filled);
  Answer answer;
  static_cast<Screening&>(answer) = screen(context, data, input.precision);
  if (data.is_wide() && (answer.exact_rank > 0 || data.freedom < data.n_rows - data.center)) {
    // Repeated rows, as in a resample, make a wide table singular without making it noise-free.
    const Mat<Scalar> gram = data.gram(context, Vector::Ones(length(data.kept)));
    Indices distinct, originals;
    for (Index i = 0; i < data.n_rows; ++i) {
      const auto same = [&](Index j) {
        return std::real(gram(i, i) + gram(j, j) - 2.0 * gram(i, j)) <=
               1e-13 * std::real(gram(i, i));
      };
      originals.push_back(std::find_if(distinct.begin(), distinct.end(), same) - distinct.begin());
      if (originals[i] == length(distinct)) distinct.push_back(i);
    }
    if (length(distinct) < data.n_rows && length(distinct) >= kLeastDistinct) {
      const Mat<Scalar> rows = filled.size()
                                   ? Mat<Scalar>(filled(distinct, Eigen::placeholders::all))
                                   : Mat<Scalar>(input.values(distinct, Eigen::placeholders::all));
      answer =
          select<Scalar>(context, {as_table(rows), 0, 1, input.center, input.precision}, choice);
      if (answer.weights.size()) answer.weights = Vector(answer.weights(originals));
      return answer;
    }
  }
  if (answer.exact_rank < 0 && choice != ColumnNoise::kEqual) {
    const Indices rounded = screen_rounded(context, data);
    answer.set_aside.insert(answer.set_aside.end(), rounded.begin(), rounded.end());
  }
  answer.dimension = data.dimension;
  answer.deviations.setZero(input.values.cols());
  if (answer.exact_rank >= 0) {
    answer.n_detectable = answer.count_if_equal = answer.exact_rank;
    answer.scores.setConstant(answer.exact_rank + 1, kInfinity);
    answer.scores[answer.exact_rank] = 0;
    answer.deviations(data.kept).setOnes();
    return answer;
  }
  RowFit fit;
  const bool rows_independent = data.freedom == data.n_rows - data.center;
  if (data.has_rows() && rows_independent && choice != ColumnNoise::kEqual) {
    fit = fit_rows(context, data, choice);
  } else {
    fit.floor = fit_floor(context, data, choice);
    fit.verdict =
        choice == ColumnNoise::kEqual ? above_floor(fit.floor) : decide(context, fit.floor, false);
  }
  answer.scores = -fit.verdict.log_probabilities;
  answer.n_detectable = std::max(fit.floor.count, fit.verdict.order);
  // Cells filled in under each column's own noise are no fair test of equal noise.
  answer.count_if_equal = filled.size() ? fit.floor.count : fit.floor.count_if_equal;
  answer.deviations(data.kept) = fit.floor.scales.cwiseInverse();
  answer.weights = std::move(fit.weights);
  return answer;
}

template <typename Scalar>
Scatter<Scalar> scatter(Context& context, const Input<Scalar>& input, Span weights, bool by_rows) {
  Mat<Scalar> filled;
  Observations<Scalar> data =
      observe(context, input, by_rows ? Extra::kNothing : Extra::kScatter, &filled);
  if (weights.size() == data.n_rows) {
    data.transform_rows(context, 0, weights);
  } else if (weights.size()) {
    throw std::invalid_argument("there must be a weight for each row");
  }
  Indices all(data.is_wide() ? data.n_rows : 0);
  std::iota(all.begin(), all.end(), 0);
  return {data.is_wide() ? data.rows(all, true) : data.scatter.conjugate(), data.mean, data.unit,
          double(data.n_rows)};
}

MODELORDER_REAL_AND_COMPLEX(scatter);
MODELORDER_REAL_AND_COMPLEX(summarise);
MODELORDER_REAL_AND_COMPLEX(select);

}  // namespace modelorder::rank
