#include "modelorder/rank/rank.hpp"

#include "bridge.hpp"
#include "modelorder/base/eigenvalues.hpp"
#include "modelorder/rank/bayesian.hpp"
#include "modelorder/rank/completion.hpp"
#include "modelorder/rank/denoise.hpp"
#include "modelorder/rank/factors.hpp"

namespace modelorder::bindings {
namespace {

// A batch of tables; or, with "n_rows" and "unit" for each, of covariances.
template <typename Scalar>
std::vector<rank::Input<Scalar>> tables_of(const Call& call) {
  const View<Scalar> tables = call.array<Scalar>("values", {kAny, kAny, kAny});
  const Index count = tables.shape[0];
  const Span n_rows = call.optional("n_rows", {count}).vector();
  const Span units = call.optional("unit", {count}).vector();
  if (n_rows.size()) call.array<Scalar>("values", {count, tables.shape[2], kAny});  // it is square
  const View<double> precision = call.precision(count, tables.shape[2]);
  const bool center = call.flag("center");
  std::vector<rank::Input<Scalar>> inputs;
  inputs.reserve(count);
  for (Index i = 0; i < count; ++i) {
    inputs.push_back({tables.layer(i),
                      n_rows.size() ? Index(n_rows[i]) : 0,
                      units.size() ? units[i] : 1,
                      center,
                      {precision.row(i)}});
  }
  return inputs;
}

MODELORDER_FUNCTION(summarise_tables) {
  const bool standardise = call.flag("standardise"), complete = call.flag("complete");
  call.with_scalar("values", [&](auto zero) {
    using Scalar = decltype(zero);
    using Result = rank::Summary<Scalar>;
    const auto inputs = tables_of<Scalar>(call);
    const Index count = length(inputs), n = inputs.at(0).values.cols(),
                rows = inputs[0].values.rows();
    const Index side = n <= rows ? n : 0,
                group = n <= kLargestInLanes && n * rows < 100000 ? kMatricesAtOnce : 1;
    std::vector<Result> all(count);
    // The covariances are the bulk of the result, so each goes straight to its place.
    Scalar* out = call.allocate<Scalar>("covariance", {count, side, side});
    call.run([&](Context& context) {
      context.parallel_for((count + group - 1) / group, [&](Index item) {
        const Index first = item * group, size = std::min(group, count - first);
        rank::summarise(context, &inputs[first], size, standardise, complete, &all[first]);
        for (Index i = first; i < first + size; ++i) {
          const Mat<Scalar> covariance = std::move(all[i].covariance);
          Eigen::Map<Mat<Scalar>> place(out + i * side * side, side, side);
          if (covariance.size() == place.size()) place = covariance.conjugate();
          if (covariance.size() != place.size()) place.setConstant(kNan);
        }
      });
    });
    call.put("eigenvalues", all, &Result::values, 0);
    call.put("dimension", all, &Result::dimension);
    call.put("n_rows", all, &Result::n_rows);
    call.put("freedom", all, &Result::freedom);
    call.put("unit", all, &Result::unit);
    call.put("mean", all, &Result::mean);
    call.put("is_complete", all, &Result::is_complete);
    call.put("set_aside", all, &Result::set_aside);
    call.put("exact_rank", all, &Result::exact_rank);
    call.put("algebraic_rank", all, &Result::algebraic_rank);
  });
}

rank::ColumnNoise column_noise(const Call& call) {
  using rank::ColumnNoise;
  return call.choice<ColumnNoise>("noise", {{"auto", ColumnNoise::kEither},
                                            {"white", ColumnNoise::kEqual},
                                            {"diagonal", ColumnNoise::kUnequal}});
}

void put_answers(Call& call, const std::vector<rank::Answer>& all) {
  using rank::Answer;
  call.put("scores", all, &Answer::scores, kInfinity);
  call.put("n_detectable", all, &Answer::n_detectable);
  call.put("dimension", all, &Answer::dimension);
  call.put("count_if_equal", all, &Answer::count_if_equal);
  call.put("deviations", all, &Answer::deviations);
  call.put("weights", all, &Answer::weights);
  call.put("correlation", all, &Answer::correlation);
  call.put("n_repeated", all, &Answer::n_repeated);
  call.put("n_ordinal", all, &Answer::n_ordinal);
  call.put("set_aside", all, &Answer::set_aside);
  call.put("exact_rank", all, &Answer::exact_rank);
  call.put("algebraic_rank", all, &Answer::algebraic_rank);
  call.put("is_whole", all, &Answer::is_whole);
  if (call.flag("with_features")) call.put("features", all, &Answer::features);
}

MODELORDER_FUNCTION(select_rank) {
  const rank::Options options{column_noise(call), call.flag("with_features")};
  call.with_scalar("values", [&](auto zero) {
    const auto inputs = tables_of<decltype(zero)>(call);
    const auto all = call.each_row(length(inputs), [&](Context& context, Index row) {
      return rank::select(context, inputs[row], options);
    });
    put_answers(call, all);
  });
}

rank::SparseTable sparse_of(const Call& call) {
  const auto starts = call.array<Index>("starts", {kAny}).vector();
  const auto columns = call.array<Index>("columns", {kAny}).vector();
  const Span values = call.array<double>("cells", {columns.size()}).vector();
  const Index n_rows = starts.size() - 1, n_columns = call.integer("n_columns");
  if (n_rows < 1 || starts[0] != 0 || starts[n_rows] != columns.size() ||
      !std::is_sorted(starts.begin(), starts.end()) ||
      (columns.array() < 0 || columns.array() >= n_columns).any())
    throw std::invalid_argument("the sparse table's indices are out of range");
  return {n_rows, n_columns, starts.data(), columns.data(), values.data()};
}

MODELORDER_FUNCTION(select_sparse_rank) {
  const rank::SparseTable table = sparse_of(call);
  const rank::Options options{column_noise(call), call.flag("with_features")};
  const bool center = call.flag("center");
  put_answers(call, call.each_row(1, [&](Context& context, Index) {
    return rank::select_sparse(context, table, center, options);
  }));
}

// The spectrum of the scatter, with the rows weighted and the columns scaled, and "count" axes.
MODELORDER_FUNCTION(sparse_axes) {
  const rank::SparseTable table = sparse_of(call);
  const Span weights = call.array<double>("weights", {table.n_rows}).vector();
  const Span scales = call.array<double>("scales", {table.n_columns}).vector();
  const bool center = call.flag("center");
  const Index count = call.integer("count");
  struct Result {
    Vector values, mean, energies;
    Matrix axes;
  };
  const auto all = call.each_row(1, [&](Context& context, Index) {
    rank::SparseColumns columns(context, table, center, weights);
    Result result{Vector::Zero(1), columns.mean, Vector::Zero(table.n_columns),
                  Matrix::Zero(1, table.n_columns)};
    if (std::min(columns.dimension, columns.freedom) < 1) return result;
    const auto found = columns.leading(scales(columns.kept), count);
    result.values = found.axes.values;
    result.energies(columns.kept) = columns.energies;
    result.axes.setZero(std::min(count, found.over_columns.cols()), table.n_columns);
    result.axes(Eigen::placeholders::all, columns.kept) =
        found.over_columns.leftCols(result.axes.rows()).transpose();
    return result;
  });
  call.put("values", all, &Result::values);
  call.put("mean", all, &Result::mean);
  call.put("energies", all, &Result::energies);
  call.put("axes", all, &Result::axes);
}

MODELORDER_FUNCTION(denoise_tables) {
  const rank::ColumnNoise noise = column_noise(call);
  call.with_scalar("values", [&](auto zero) {
    using Scalar = decltype(zero);
    const auto inputs = tables_of<Scalar>(call);
    const Index count = length(inputs), rows = inputs.at(0).values.rows(),
                n = inputs[0].values.cols();
    Scalar* out = call.allocate<Scalar>("signal", {count, rows, n});
    call.run([&](Context& context) {
      context.parallel_for(count, [&](Index i) {
        rank::denoise<Scalar>(context, inputs[i], noise, {out + i * rows * n, rows, n});
      });
    });
  });
}

// For one spectrum over a flat floor of which "signals" stand: their gains, and the floor expected.
MODELORDER_FUNCTION(describe_floor) {
  const Span values = call.array<double>("eigenvalues", {kAny}).vector();
  const Index p = values.size(), signals = std::clamp<Index>(call.integer("signals"), 0, p);
  const double longer = std::max<double>(call.number("longer"), p);
  Eigen::Map<Vector> gains(call.allocate<double>("gains", {signals}), signals);
  if (signals) gains = rank::shrinkage(values, longer, signals);
  if (!call.flag("with_floor")) return;
  Vector::Map(call.allocate<double>("floor", {p - signals}), p - signals) =
      rank::noise_quantiles(p - signals, longer - signals);
}

MODELORDER_FUNCTION(scatter_tables) {
  const Span weights = call.optional("weights", {kAny}).vector();
  const bool by_rows = call.flag("by_rows");
  call.with_scalar("values", [&](auto zero) {
    using Result = rank::Scatter<decltype(zero)>;
    const auto inputs = tables_of<decltype(zero)>(call);
    const auto all = call.each_row(length(inputs), [&](Context& context, Index row) {
      return rank::scatter(context, inputs[row], weights, by_rows);
    });
    call.put("sum", all, &Result::sum);
    call.put("mean", all, &Result::mean);
    call.put("unit", all, &Result::unit);
    call.put("n_rows", all, &Result::n_rows);
  });
}

// A function from a spectrum to a value for each of so many orders, and what lies past its last.
using SpectralRule =
    std::pair<std::function<Vector(Context&, const rank::Spectrum&, Index)>, double>;

SpectralRule byy_rule(const Call& call) {
  using namespace rank;
  const Harmony harmony{
      call.choice<Priors>("variant",
                          {{"o", Priors::kNone}, {"p", Priors::kFixed}, {"ph", Priors::kLearnt}}),
      call.choice<Form>("form", {{"repaired", Form::kRepaired},
                                 {"nearest", Form::kNearest},
                                 {"literal", Form::kLiteral}})};
  const auto solver = !call.is("solver", "gradient") ? byy
                      : call.integer("parts") == 1   ? byy_by_gradient<double>
                                                     : byy_by_gradient<Complex>;
  return {[=](Context& context, const Spectrum& spectrum, Index count) {
            return solver(context, spectrum, count, harmony);
          },
          kInfinity};
}

SpectralRule spectral_rule(const Call& call) {
  using namespace rank;
  if (call.is("rule", "byy")) return byy_rule(call);
  const auto plain = [](Vector (*rule)(const Spectrum&, Index)) {
    return [=](Context&, const Spectrum& spectrum, Index count) { return rule(spectrum, count); };
  };
  const auto wishart = [](Context& context, const Spectrum& spectrum, Index count) -> Vector {
    const Index longer = std::max(spectrum.freedom, spectrum.dimension);
    return wishart_evidence(context, spectrum.values, longer, spectrum.parts).head(count);
  };
  return call.choice<SpectralRule>("rule",
                                   {{"log-likelihood", {plain(log_likelihoods), -kInfinity}},
                                    {"parameters", {plain(parameter_counts), 0}},
                                    {"wishart", {wishart, -kInfinity}},
                                    {"minka", {plain(minka), kInfinity}},
                                    {"vb", {variational_bayes, kInfinity}},
                                    {"tracy-widom", {plain(tracy_widom), -kInfinity}},
                                    {"gavish-donoho", {plain(gavish_donoho), -kInfinity}},
                                    {"ekc", {plain(empirical_kaiser), -kInfinity}},
                                    {"onatski", {plain(edge_distribution), -kInfinity}},
                                    {"eigenvalue-ratio", {plain(eigenvalue_ratios), -kInfinity}}});
}

// Applies "rule" to the spectra that `summarise_tables` returned.
MODELORDER_FUNCTION(score_spectra) {
  const View<double> values = call.array<double>("eigenvalues", {kAny, kAny});
  const Index rows = values.shape[0], count = call.integer("count"), parts = call.integer("parts");
  const auto dimension = call.array<Index>("dimension", {rows}).vector();
  const auto n_rows = call.array<Index>("n_rows", {rows}).vector();
  const auto freedom = call.array<Index>("freedom", {rows}).vector();
  const Span unit = call.array<double>("unit", {rows}).vector();
  const SpectralRule rule = spectral_rule(call);
  Eigen::Map<Matrix> out(call.allocate<double>("scores", {rows, count}), count, rows);
  call.run([&](Context& context) {
    context.parallel_for(rows, [&](Index i) {
      const Index size = std::min({dimension[i], freedom[i], values.shape[1]}),
                  own = std::min(count, size);
      const rank::Spectrum spectrum{
          values.row(i).head(size), dimension[i], n_rows[i], freedom[i], parts, unit[i]};
      out.col(i).head(own) = rule.first(context, spectrum, own);
      out.col(i).tail(count - own).setConstant(rule.second);
    });
  });
}

MODELORDER_FUNCTION(fit_factors) {
  const Index max_order = call.integer("max_order");
  const bool per_channel = call.flag("per_channel");
  call.with_scalar("values", [&](auto zero) {
    const auto matrices = call.array<decltype(zero)>("values", {kAny, kAny, kAny});
    call.array<decltype(zero)>("values", {kAny, matrices.shape[2], kAny});  // each is square
    const auto all = call.each_row(matrices.shape[0], [&](Context& context, Index row) {
      return rank::fit_factors(context, matrices.layer(row), max_order, per_channel);
    });
    call.put("discrepancies", all, &rank::FactorPath::discrepancies, kInfinity);
    call.put("noise", all, &rank::FactorPath::noise);
  });
}

MODELORDER_FUNCTION(partial_correlations) {
  const Index count = call.integer("count");
  call.with_scalar("values", [&](auto zero) {
    const auto matrices = call.array<decltype(zero)>("values", {kAny, kAny, kAny});
    call.array<decltype(zero)>("values", {kAny, matrices.shape[2], kAny});  // each is square
    struct Result {
      Vector means;
    };
    const auto all = call.each_row(matrices.shape[0], [&](Context& context, Index row) {
      return Result{rank::mean_partial_correlations(context, matrices.layer(row), count)};
    });
    call.put("scores", all, &Result::means);
  });
}

MODELORDER_FUNCTION(score_factors) {
  call.with_scalar("rows", [&](auto zero) {
    using Scalar = decltype(zero);
    const Table<Scalar> rows = call.array<Scalar>("rows", {kAny, kAny}).matrix();
    const Table<Scalar> loadings = call.array<Scalar>("loadings", {kAny, rows.cols()}).matrix();
    const auto all = call.each_row(
        1, [&](Context& context, Index) { return rank::factor_scores(context, loadings, rows); });
    call.put("means", all, &rank::Scores<Scalar>::means);
    call.put("log_determinants", all, &rank::Scores<Scalar>::log_determinants);
  });
}

MODELORDER_FUNCTION(noise_percentiles) {
  const Index freedom = call.integer("freedom"), dimension = call.integer("dimension"),
              seed = call.integer("seed");
  const auto draw = call.integer("parts") == 1 ? rank::noise_percentiles<double>
                                               : rank::noise_percentiles<Complex>;
  const Index count = std::min(freedom, dimension);
  Eigen::Map<Vector> out(call.allocate<double>("eigenvalues", {count}), count);
  call.run([&](Context& context) { out = draw(context, freedom, dimension, seed); });
}

}  // namespace
}  // namespace modelorder::bindings
