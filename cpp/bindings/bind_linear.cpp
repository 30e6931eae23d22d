#include "bridge.hpp"
#include "modelorder/linear/autoregression.hpp"
#include "modelorder/linear/polynomial.hpp"
#include "modelorder/linear/regression.hpp"

namespace modelorder::bindings {
namespace {

using namespace linear;
using Sigma = std::optional<py::array>;

// use(context, design, row of y, its number) for each row. Rows with no gaps and no weights of
// their own share one design; make(context, weighting) builds each.
template <typename Scalar, typename Make, typename Use>
auto with_designs(const py::array& values, const Sigma& sigma_values, const Run& run,
                  const Make& make, const Use& use) {
  const View<Scalar> y(values, 2);
  const std::optional<View<double>> sigma =
      sigma_values ? std::optional(View<double>(*sigma_values, 2)) : std::nullopt;
  const bool own_weights = sigma && sigma->shape[0] > 1;
  if (sigma) check_length(sigma->shape[1], y.shape[1]);
  if (own_weights) check_length(sigma->shape[0], y.shape[0]);
  const auto build = [&](Context& context, Index row) {
    const Vector deviations = sigma ? Vector(sigma->row(own_weights ? row : 0)) : Vector();
    return make(context, Weighting(VecRef<Scalar>(y.row(row)), deviations, Scalar()));
  };
  // A row shares the first row's design if it has the same gaps.
  const auto like_first = [&](Index row) {
    return row == 0 ||
           (!own_weights && (y.row(row).array().isNaN() == y.row(0).array().isNaN()).all());
  };
  return released(run, [&](Context& context) {
    const auto shared = build(context, 0);
    std::vector<decltype(use(context, shared, y.row(0), 0))> results(y.shape[0]);
    context.parallel_for(y.shape[0], [&](Index row) {
      results[row] = like_first(row) ? use(context, shared, y.row(row), row)
                                     : use(context, build(context, row), y.row(row), row);
    });
    return results;
  });
}

py::dict polynomial(const py::array& x, const py::array& y, const Sigma& sigma, Index min_degree,
                    Index max_degree, bool extend, double white_prior, const py::array& precision,
                    const Run& run) {
  const View<double> points(x, 1);
  check_length(points.shape[0], y.shape(1));
  const Vector precisions = one_each(precision, y.shape(0));
  const std::vector<SerialEvidence> all = with_scalar(y, [&](auto zero) {
    using Scalar = decltype(zero);
    return with_designs<Scalar>(
        y, sigma, run,
        [&](Context& context, Weighting weighting) {
          return PolynomialDesign<Scalar>(context, points.vector(), std::move(weighting),
                                          std::max<Index>(max_degree, 0),
                                          extend || white_prior < 1);
        },
        [&](Context& context, const PolynomialDesign<Scalar>& design, VecRef<Scalar> row,
            [[maybe_unused]] Index i) {
          return polynomial_evidence<Scalar>(
              context, design, row, {min_degree, max_degree, extend, white_prior, precisions[i]});
        });
  });
  py::dict result = stack_evidence(all);
  result["correlation"] = stack(all, &SerialEvidence::correlation, 0);
  return result;
}

py::dict polynomial_fit(const py::array& x, const py::array& y, const Sigma& sigma, Index degree,
                        double correlation, const Run& run) {
  const Vector points = to_vector(x), deviations = to_vector(sigma);
  check_length(points.size(), y.size());
  if (sigma) check_length(deviations.size(), y.size());
  return with_scalar(y, [&](auto zero) {
    using Scalar = decltype(zero);
    using Fit = PolynomialFit<Scalar>;
    const View<Scalar> values(y, 1);
    const auto all = each_row(run, 1, [&](Context& context, Index) {
      return fit_polynomial<Scalar>(context, points, values.vector(), deviations, degree,
                                    correlation);
    });
    return py::dict("coefficients"_a = stack(all, &Fit::coefficients),
                    "errors"_a = stack(all, &Fit::errors), "scaled"_a = stack(all, &Fit::scaled),
                    "centre"_a = stack(all, &Fit::centre), "scale"_a = stack(all, &Fit::scale),
                    "noise_deviation"_a = stack(all, &Fit::noise_deviation));
  });
}

template <typename Scalar, typename Use>
auto with_regression(const py::array& columns, const py::array& y, const Sigma& sigma,
                     bool intercept, const py::array& column_precision, const Run& run,
                     const Use& use) {
  const View<Scalar> design(columns, 2);
  check_length(design.shape[0], y.shape(1));
  const Precision precision{one_each(column_precision, design.shape[1])};
  const auto make = [&](Context& context, Weighting weighting) {
    return RegressionDesign<Scalar>(context, design.matrix(), std::move(weighting), intercept,
                                    precision);
  };
  return with_designs<Scalar>(y, sigma, run, make, use);
}

py::dict regression(const py::array& columns, const py::array& y, const Sigma& sigma,
                    bool intercept, const py::array& precision, const py::array& y_precision,
                    const Indices& ends, const Run& run) {
  const Vector precisions = one_each(y_precision, y.shape(0));
  const std::vector<RegressionEvidence> all = with_scalar(y, [&](auto zero) {
    using Scalar = decltype(zero);
    return with_regression<Scalar>(columns, y, sigma, intercept, precision, run,
                                   [&](Context& context, const RegressionDesign<Scalar>& design,
                                       VecRef<Scalar> row, [[maybe_unused]] Index i) {
                                     return design.evidence(context, row, ends, precisions[i]);
                                   });
  });
  py::dict result = stack_evidence(all);
  result["correlation"] = stack(all, &SerialEvidence::correlation, 0);
  result["dependent"] = stack(all, &RegressionEvidence::dependent);
  return result;
}

py::dict regression_fit(const py::array& columns, const py::array& y, const Sigma& sigma,
                        bool intercept, const py::array& precision, double correlation,
                        const Run& run) {
  return with_scalar(y, [&](auto zero) {
    using Scalar = decltype(zero);
    using Fit = RegressionFit<Scalar>;
    const auto all = with_regression<Scalar>(
        columns, y, sigma, intercept, precision, run,
        [&](Context& context, const RegressionDesign<Scalar>& design, VecRef<Scalar> row,
            [[maybe_unused]] Index i) { return design.fit(context, row, correlation); });
    return py::dict("coefficients"_a = stack(all, &Fit::coefficients),
                    "errors"_a = stack(all, &Fit::errors),
                    "noise_deviation"_a = stack(all, &Fit::noise_deviation));
  });
}

py::dict autoregression(const py::array& y, int method, std::pair<Index, Index> degrees,
                        Index min_lag, Index max_lag, bool flexible, Index reach, bool tame,
                        const py::array& precision, const Run& run) {
  const View<double> precisions(precision, 2);
  if (precisions.shape[0] != 1) check_length(precisions.shape[0], y.shape(0));
  if (precisions.shape[1] != 1) check_length(precisions.shape[1], y.shape(2));
  const LagOptions options{Method(method), degrees.first, degrees.second, min_lag,
                           max_lag,        flexible,      reach,          tame};
  const std::vector<AutoregressionEvidence> all = with_scalar(y, [&](auto zero) {
    const View<decltype(zero)> series(y, 3);
    return each_row(run, series.shape[0], [&](Context& context, Index row) {
      LagOptions own = options;
      own.precision.each = precisions.row(row % precisions.shape[0]);
      return autoregression_evidence(context, series.layer(row), own);
    });
  });
  py::dict result = stack_evidence(all);
  result["degree"] = stack(all, &AutoregressionEvidence::degree);
  result["method"] = stack(all, &AutoregressionEvidence::method);
  result["wild"] = stack(all, &AutoregressionEvidence::wild);
  result["exact"] = stack(all, &AutoregressionEvidence::exact);
  return result;
}

py::dict autoregression_fit(const py::array& y, Index lags, int method, Index degree,
                            const Run& run) {
  return with_scalar(y, [&](auto zero) {
    using Fit = LagFit<decltype(zero)>;
    const View<decltype(zero)> series(y, 3);
    const auto all = each_row(run, series.shape[0], [&](Context& context, Index row) {
      return fit_autoregression(context, series.layer(row), lags, Method(method), degree);
    });
    return py::dict("coefficients"_a = stack(all, &Fit::coefficients),
                    "errors"_a = stack(all, &Fit::errors), "level"_a = stack(all, &Fit::level),
                    "drift"_a = stack(all, &Fit::drift),
                    "noise_root"_a = stack(all, &Fit::noise_root));
  });
}

}  // namespace

void bind_linear(py::module_& module) {
  module.attr("HIGHEST_DEGREE") = kHighestDegree;
  module.attr("MOST_LAGGED") = kMostLagged;
  module.def("polynomial", polynomial);
  module.def("polynomial_fit", polynomial_fit);
  module.def("regression", regression);
  module.def("regression_fit", regression_fit);
  module.def("autoregression", autoregression);
  module.def("autoregression_fit", autoregression_fit);
}

}  // namespace modelorder::bindings
