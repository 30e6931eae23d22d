#include "modelorder/rank/rank.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "modelorder/base/eigenvalues.hpp"
#include "modelorder/rank/completion.hpp"
#include "modelorder/rank/distinct.hpp"
#include "modelorder/rank/ordinal.hpp"
#include "modelorder/rank/posterior.hpp"

namespace modelorder::rank {
namespace {

constexpr Step kRepeatedRows{"rank.repeated_rows"};
constexpr Step kOrdinal{"rank.ordinal"};
constexpr Step kPosterior{"rank.posterior"};

void set_exact(Answer& answer, const Indices& varying, Index rank) {
  answer.exact_rank = answer.n_detectable = answer.count_if_equal = rank;
  answer.scores.setConstant(rank + 1, kInfinity);
  answer.scores[rank] = 0;
  answer.dimension = length(varying);
  answer.deviations(varying).setOnes();
}

// Scores the counts of a table that has been prepared. Returns the best.
Index judge(Context& context, ScaledColumns& columns, const Indices& kept, const Options& options,
            Answer& answer) {
  const bool is_flat = options.noise == ColumnNoise::kEqual || !context.takes(kPosterior);
  const Floor floor = fit_floor(context, columns, options.noise, !is_flat);
  answer.scores =
      -floor.log_probabilities.head(std::min(floor.spectrum.size(), columns.most_counted + 1));
  if (!is_flat) {
    const double lost = answer.n_unexplained / double(answer.n_unexplained + floor.spectrum.size());
    Matrix all = features(context, columns, floor, lost, answer.n_ordinal / double(length(kept)));
    if (options.with_features) {
      answer.features = std::move(all);
    } else {
      answer.scores = posterior_scores(all);
    }
  }
  Index order;
  answer.scores.minCoeff(&order);
  answer.dimension = columns.dimension;
  answer.n_detectable = std::max(floor.count, order);
  answer.count_if_equal = floor.count_if_equal;
  answer.deviations(kept) = floor.scales.cwiseInverse();
  return order;
}

template <typename Scalar>
Answer select_from_distinct(Context& context, const Input<Scalar>& input, const Options& options) {
  Mat<Scalar> filled;
  std::optional<Observations<Scalar>> data = observe(context, input, Extra::kFarthestRow, &filled);
  const bool is_flat = options.noise == ColumnNoise::kEqual, had_holes = filled.size();
  Answer answer;
  static_cast<Screening&>(answer) =
      screen(context, *data, input.precision, is_flat ? Singular::kDecided : Singular::kLeftOpen);
  answer.deviations.setZero(input.values.cols());
  if (answer.exact_rank >= 0) {
    set_exact(answer, data->kept, answer.exact_rank);
    return answer;
  }

  const bool are_rows_free =
      !is_flat && data->has_rows() && data->freedom == data->n_rows - data->center;
  const Indices kept = data->kept;
  std::vector<Coding> ratings;
  if constexpr (!kIsComplex<Scalar>) {
    if (are_rows_free && input.center && !data->is_wide() && data->dimension == length(kept) &&
        context.takes(kOrdinal))
      ratings = codings(input.values, kept);
    if (!ratings.empty()) {
      const bool had_relations = data->had_relations;
      filled = normal_scores(had_holes ? as_table(filled) : input.values, ratings);
      data.emplace(context, as_table(filled), true, Extra::kFarthestRow);
      data->kept = kept;
      data->dimension = length(kept);
      data->had_relations = had_relations;
    }
  }
  answer.n_ordinal = length(ratings);
  // Rows of ratings vary in size with their factors, and none can be wild.
  if (are_rows_free)
    static_cast<RowFit&>(answer) = mend_rows(context, *data, 2 * answer.n_ordinal <= length(kept));
  if constexpr (!kIsComplex<Scalar>) {
    if (answer.n_ordinal && answer.correlation == 0 && answer.weights.size() == 0)
      make_polychoric(context, *data, ratings);
  }

  DenseColumns<Scalar> columns(context, *data);
  if (judge(context, columns, kept, options, answer) == data->n_eigenvalues()) {
    // The relations were the floor, so no column is to blame for them.
    Indices constant;
    for (const Index j : answer.set_aside) {
      if (!std::binary_search(answer.varying.begin(), answer.varying.end(), j))
        constant.push_back(j);
    }
    answer.set_aside = constant;
    answer.dimension = length(answer.varying);
    answer.deviations(answer.varying).setOnes();
  }
  // Cells filled in under each column's own noise are no fair test of equal noise.
  if (had_holes) answer.count_if_equal = 0;
  return answer;
}

}  // namespace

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
    summary.algebraic_rank = data.dimension;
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
Answer select(Context& context, const Input<Scalar>& input, const Options& options) {
  const Distinct distinct = input.n_rows || !context.takes(kRepeatedRows)
                                ? Distinct()
                                : distinct_rows(context, input.values);
  if (distinct.rows.empty()) return select_from_distinct(context, input, options);
  const Mat<Scalar> rows = input.values(distinct.rows, Eigen::placeholders::all);
  Answer answer = select_from_distinct<Scalar>(
      context, {as_table(rows), 0, 1, input.center, input.precision}, options);
  const Indices used = rows_with_cells(input.values),
                distinct_used = rows_with_cells(as_table(rows));
  answer.n_repeated = length(used) - length(distinct_used);
  Vector weights = Vector::Zero(input.values.rows());
  for (Index i = 0; i < length(distinct_used); ++i)
    weights[distinct.rows[distinct_used[i]]] = answer.weights.size() ? answer.weights[i] : 1;
  answer.weights = weights(used);
  return answer;
}

Answer select_sparse(Context& context, const SparseTable& table, bool center,
                     const Options& options) {
  SparseColumns columns(context, table, center);
  Answer answer;
  answer.algebraic_rank = -1;
  answer.deviations.setZero(table.n_columns);
  if (std::min(columns.dimension, columns.freedom) < 2) {
    set_exact(answer, columns.kept, columns.dimension > 1 && columns.freedom > 0);
    return answer;
  }
  if (options.noise != ColumnNoise::kEqual) columns.even_out_rows();
  answer.n_repeated = columns.n_repeated;
  if ((columns.weights != 1).any()) answer.weights = columns.weights;
  const Vector& values = columns.axes(columns.standardising()).values;
  const Index rank = (values.array() > kExhausted * values[0]).count();
  if (rank <= columns.most_counted && 2 * rank < values.size()) {
    set_exact(answer, columns.kept, answer.algebraic_rank = rank);
  } else {
    judge(context, columns, columns.kept, options, answer);
  }
  answer.is_whole = columns.is_whole;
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
  return {data.is_wide() ? data.rows(all) : data.scatter.conjugate(), data.mean, data.unit,
          double(data.n_rows)};
}

MODELORDER_REAL_AND_COMPLEX(observe);
MODELORDER_REAL_AND_COMPLEX(scatter);
MODELORDER_REAL_AND_COMPLEX(summarise);
MODELORDER_REAL_AND_COMPLEX(select);

}  // namespace modelorder::rank
