#include "modelorder/regression/regression.hpp"

#include "bridge.hpp"

namespace modelorder::bindings {
namespace {

template <typename Scalar, typename Use>
auto with_regressions(const Call& call, const View<Scalar>& y, const Use& use) {
  const Table<Scalar> columns = call.array<Scalar>("columns", {y.shape[1], kAny}).matrix();
  const Precision precision{call.optional("column_precision", {kAny}).vector()};
  const bool intercept = call.flag("intercept");
  const auto make = [&](Context& context, const Sampling& sampling) {
    return regression::Design<Scalar>(context, columns, sampling, intercept, precision);
  };
  return with_designs(call, y, make, use);
}

MODELORDER_FUNCTION(select_regression) {
  const auto given = call.array<Index>("ends", {kAny}).vector();
  const Indices ends(given.data(), given.data() + given.size());
  call.with_scalar("y", [&](auto zero) {
    const auto y = call.array<decltype(zero)>("y", {kAny, kAny});
    const View<double> precision = call.precision(y.shape[0]);
    const auto all = with_regressions(
        call, y, [&](Context& context, const auto& design, VecRef<decltype(zero)> row, Index i) {
          return design.select(context, row, ends, Precision{precision.row(i)}[0]);
        });
    call.put_candidates(all);
    call.put("correlation", all, &regression::Result::correlation, 0);
    call.put("dependent", all, &regression::Result::dependent);
  });
}

MODELORDER_FUNCTION(fit_regression) {
  const double correlation = call.number("correlation");
  call.with_scalar("y", [&](auto zero) {
    using Fit = regression::Fit<decltype(zero)>;
    const auto y = call.array<decltype(zero)>("y", {kAny, kAny});
    const auto all = with_regressions(
        call, y, [&](Context& context, const auto& design, VecRef<decltype(zero)> row, Index) {
          return design.fit(context, row, correlation);
        });
    call.put("coefficients", all, &Fit::coefficients);
    call.put("errors", all, &Fit::errors);
    call.put("noise_deviation", all, &Fit::noise_deviation);
  });
}

}  // namespace
}  // namespace modelorder::bindings
