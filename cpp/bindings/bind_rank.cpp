#include "bridge.hpp"
#include "modelorder/rank/bayesian.hpp"
#include "modelorder/rank/factors.hpp"
#include "modelorder/rank/lanes.hpp"
#include "modelorder/rank/rank.hpp"

namespace modelorder::bindings {
namespace {

using namespace rank;

// A batch of tables; or, with `n_rows` and `units` for each, of covariances.
template <typename Scalar>
std::vector<Input<Scalar>> inputs_of(const py::array& values,
                                     const std::optional<py::array>& n_rows,
                                     const std::optional<py::array>& units, bool center,
                                     const Precision& precision) {
  const View<Scalar> tables(values, 3);
  const Vector counts = to_vector(n_rows), sizes = to_vector(units);
  if (n_rows) check_length(counts.size(), tables.shape[0]);
  if (units) check_length(sizes.size(), tables.shape[0]);
  if (n_rows) check_length(tables.shape[1], tables.shape[2]);
  if (precision.each.size() > 1) check_length(precision.each.size(), tables.shape[2]);
  std::vector<Input<Scalar>> inputs;
  inputs.reserve(tables.shape[0]);
  for (Index i = 0; i < tables.shape[0]; ++i) {
    inputs.push_back(
        {tables.layer(i), n_rows ? Index(counts[i]) : 0, units ? sizes[i] : 1, center, precision});
  }
  return inputs;
}

py::dict summarise_tables(const py::array& values, const std::optional<py::array>& n_rows,
                          const std::optional<py::array>& units, bool center,
                          const py::array& precision, bool standardise, bool complete,
                          const Run& run) {
  return with_scalar(values, [&](auto zero) {
    using Scalar = decltype(zero);
    using Result = Summary<Scalar>;
    const std::vector<Input<Scalar>> inputs =
        inputs_of<Scalar>(values, n_rows, units, center, {to_vector(precision)});
    const Index count = length(inputs), n = values.shape(2),
                side = n_rows || n <= values.shape(1) ? n : 0;
    const Index group = n <= kLargestInLanes && n * values.shape(1) < 100000 ? kMatricesAtOnce : 1;
    std::vector<Result> all(count);
    // The covariances are the bulk of the result, so each goes straight to its place.
    py::array_t<Scalar> covariances({count, side, side});
    Scalar* out = covariances.mutable_data();
    released(run, [&](Context& context) {
      context.parallel_for((count + group - 1) / group, [&](Index item) {
        const Index first = item * group, size = std::min(group, count - first);
        summarise(context, &inputs[first], size, standardise, complete, &all[first]);
        for (Index i = first; i < first + size; ++i) {
          const Mat<Scalar> covariance = std::move(all[i].covariance);
          Eigen::Map<Mat<Scalar>> place(out + i * side * side, side, side);
          if (covariance.size() == place.size()) place = covariance.conjugate();
          if (covariance.size() != place.size()) place.setConstant(kNan);
        }
      });
    });
    return py::dict(
        "values"_a = stack(all, &Result::values, 0), "dimension"_a = stack(all, &Result::dimension),
        "n_rows"_a = stack(all, &Result::n_rows), "freedom"_a = stack(all, &Result::freedom),
        "unit"_a = stack(all, &Result::unit), "mean"_a = stack(all, &Result::mean),
        "covariance"_a = covariances, "is_complete"_a = stack(all, &Result::is_complete),
        "set_aside"_a = stack(all, &Result::set_aside),
        "exact_rank"_a = stack(all, &Result::exact_rank));
  });
}

py::dict count_sources_in(const py::array& values, const std::optional<py::array>& n_rows,
                          const std::optional<py::array>& units, bool center,
                          const py::array& precision, int choice, const Run& run) {
  const std::vector<Answer> all = with_scalar(values, [&](auto zero) {
    const auto inputs =
        inputs_of<decltype(zero)>(values, n_rows, units, center, {to_vector(precision)});
    return each_row(run, length(inputs), [&](Context& context, Index row) {
      return count_sources(context, inputs[row], NoiseChoice(choice));
    });
  });
  return py::dict(
      "scores"_a = stack(all, &Answer::scores, kInfinity),
      "n_detectable"_a = stack(all, &Answer::n_detectable),
      "dimension"_a = stack(all, &Answer::dimension),
      "count_if_equal"_a = stack(all, &Answer::count_if_equal),
      "noise"_a = stack(all, &Answer::noise), "deviations"_a = stack(all, &Answer::deviations),
      "correlation"_a = stack(all, &Answer::correlation),
      "weights"_a = stack(all, &Answer::weights), "set_aside"_a = stack(all, &Answer::set_aside),
      "exact_rank"_a = stack(all, &Answer::exact_rank));
}

py::dict scatters(const py::array& values, bool center, const Run& run) {
  return with_scalar(values, [&](auto zero) {
    using Result = Scatter<decltype(zero)>;
    const auto inputs = inputs_of<decltype(zero)>(values, {}, {}, center, {});
    const auto all = each_row(run, length(inputs), [&](Context& context, Index row) {
      return scatter(context, inputs[row]);
    });
    return py::dict("sum"_a = stack(all, &Result::sum), "mean"_a = stack(all, &Result::mean),
                    "unit"_a = stack(all, &Result::unit), "n_rows"_a = stack(all, &Result::n_rows));
  });
}

// The spectra in what `summarise_tables` returned.
class Spectra {
 public:
  Spectra(const py::dict& summary, Index parts)
      : values_(summary["values"], 2),
        dimension_(summary["dimension"], 1),
        n_rows_(summary["n_rows"], 1),
        freedom_(summary["freedom"], 1),
        unit_(summary["unit"], 1),
        parts_(parts) {}

  Index size() const { return values_.shape[0]; }
  Spectrum operator[](Index row) const {
    const Index dimension = dimension_.vector()[row], freedom = freedom_.vector()[row];
    return {values_.row(row).head(std::min(dimension, freedom)),
            dimension,
            n_rows_.vector()[row],
            freedom,
            parts_,
            unit_.vector()[row]};
  }

 private:
  View<double> values_;
  View<Index> dimension_, n_rows_, freedom_;
  View<double> unit_;
  Index parts_;
};

// rule(context, spectrum, count) for each row, as (rows, count) with `fill` past a row's last
// order.
template <typename Rule>
py::array each_spectrum(const py::dict& summary, Index parts, Index count, const Run& run,
                        double fill, const Rule& rule) {
  const Spectra spectra(summary, parts);
  py::array_t<double> scores({spectra.size(), count});
  Eigen::Map<Matrix> out(scores.mutable_data(), count, spectra.size());
  released(run, [&](Context& context) {
    context.parallel_for(spectra.size(), [&](Index row) {
      const Spectrum spectrum = spectra[row];
      const Index own = std::min(count, spectrum.values.size());
      out.col(row).head(own) = rule(context, spectrum, own);
      out.col(row).tail(count - own).setConstant(fill);
    });
  });
  return scores;
}

template <typename Rule>
void def_rule(py::module_& module, const char* name, double fill, Rule rule) {
  module.def(name, [=](const py::dict& summary, Index parts, Index count, const Run& run) {
    return each_spectrum(summary, parts, count, run, fill,
                         [&](Context& context, const Spectrum& spectrum, Index own) {
                           if constexpr (std::is_invocable_v<Rule, const Spectrum&, Index>) {
                             return rule(spectrum, own);
                           } else {
                             return rule(context, spectrum, own);
                           }
                         });
  });
}

py::array byy_scores(const py::dict& summary, Index parts, Index count, int priors, int form,
                     bool by_gradient, const Run& run) {
  const auto solver = !by_gradient ? byy
                      : parts == 1 ? byy_by_gradient<double>
                                   : byy_by_gradient<Complex>;
  return each_spectrum(summary, parts, count, run, kInfinity,
                       [&](Context& context, const Spectrum& spectrum, Index own) {
                         return solver(context, spectrum, own, {Priors(priors), Form(form)});
                       });
}

// Columns of zero variance are left out, and get no noise.
py::dict factor_paths(const py::array& covariances, Index max_order, bool per_channel,
                      const Run& run) {
  const std::vector<FactorPath> all = with_scalar(covariances, [&](auto zero) {
    using Scalar = decltype(zero);
    const View<Scalar> matrices(covariances, 3);
    return each_row(run, matrices.shape[0], [&](Context& context, Index row) {
      const Table<Scalar> whole = matrices.layer(row);
      Indices kept;
      for (Index j = 0; j < whole.rows(); ++j) {
        if (std::real(whole(j, j)) > 0) kept.push_back(j);
      }
      if (kept.empty()) return FactorPath{Vector::Zero(1), Matrix::Zero(1, whole.rows())};
      FactorPath path = fit_factors<Scalar>(context, whole(kept, kept),
                                            std::min(max_order, length(kept) - 1), per_channel);
      Matrix noise = Matrix::Zero(path.noise.rows(), whole.rows());
      noise(Eigen::placeholders::all, kept) = path.noise;
      return FactorPath{path.discrepancies, noise};
    });
  });
  return py::dict("discrepancies"_a = stack(all, &FactorPath::discrepancies, kInfinity),
                  "noise"_a = stack(all, &FactorPath::noise));
}

template <typename Scalar>
py::array to_numpy(const Mat<Scalar>& matrix) {
  return py::array_t<Scalar, py::array::f_style>({matrix.rows(), matrix.cols()}, matrix.data());
}

py::array complete_table(const py::array& values, bool center, const Run& run) {
  return with_scalar(values, [&](auto zero) {
    const View<decltype(zero)> table(values, 2);
    return to_numpy(released(
        run, [&](Context& context) { return completed(context, table.matrix(), center); }));
  });
}

py::array percentiles(Index parts, Index freedom, Index dimension, std::uint64_t seed,
                      const Run& run) {
  const auto draw = parts == 1 ? noise_percentiles<double> : noise_percentiles<Complex>;
  return to_numpy<double>(
      released(run, [&](Context& context) { return draw(context, freedom, dimension, seed); }));
}

// For checking the two iterations from outside.
py::array bound_trace(const py::dict& summary, Index parts, Index order, double tolerance) {
  return to_numpy<double>(variational_trace(Spectra(summary, parts)[0], order, tolerance));
}

py::tuple harmony_at(const py::dict& summary, int priors, int form, const py::array& u,
                     const py::array& w, const py::array& lambda, double noise) {
  return with_scalar(u, [&](auto zero) -> py::tuple {
    using Scalar = decltype(zero);
    const Spectrum spectrum = Spectra(summary, kParts<Scalar>)[0];
    const HarmonyPoint<Scalar> point{View<Scalar>(u, 2).matrix(), View<Scalar>(w, 2).matrix(),
                                     to_vector(lambda), noise};
    const Index m = point.lambda.size();
    const Scaled problem(spectrum, m);
    HarmonyPoint<Scalar> slope;
    const double height = harmony_gradient(problem, spectrum.values / spectrum.tail_means(m + 1)[m],
                                           {problem, {Priors(priors), Form(form)}}, point, &slope);
    return py::make_tuple(height, to_numpy(slope.u), to_numpy(slope.w),
                          to_numpy<double>(slope.lambda), slope.noise);
  });
}

}  // namespace

void bind_rank(py::module_& module) {
  module.def("summarise_tables", summarise_tables);
  module.def("scatters", scatters);
  module.def("count_sources", count_sources_in);
  def_rule(module, "log_likelihoods", -kInfinity, log_likelihoods);
  def_rule(module, "parameter_counts", 0, [](const Spectrum& spectrum, Index count) -> Vector {
    return Vector::NullaryExpr(count, [&](Index k) { return spectrum.n_parameters(k); });
  });
  def_rule(module, "wishart_evidence", -kInfinity,
           [](const Spectrum& spectrum, Index count) -> Vector {
             return wishart_evidence(spectrum.values,
                                     std::max(spectrum.freedom, spectrum.dimension), spectrum.parts)
                 .head(count);
           });
  def_rule(module, "minka", kInfinity, minka);
  def_rule(module, "variational_bayes", kInfinity, variational_bayes);
  def_rule(module, "tracy_widom", -kInfinity, tracy_widom);
  def_rule(module, "gavish_donoho", -kInfinity, gavish_donoho);
  def_rule(module, "eigenvalue_ratios", -kInfinity, eigenvalue_ratios);
  module.def("byy", byy_scores);
  module.def("factor_paths", factor_paths);
  module.def("complete_table", complete_table);
  module.def("noise_percentiles", percentiles);
  module.def("bound_trace", bound_trace);
  module.def("harmony_at", harmony_at);
}

}  // namespace modelorder::bindings
