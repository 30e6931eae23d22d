#include "modelorder/autoregression/autoregression.hpp"

#include "bridge.hpp"

namespace modelorder::bindings {
namespace {

autoregression::Method lag_method(const Call& call) {
  using autoregression::Method;
  return call.choice<Method>("method", {{"auto", Method::kBest},
                                        {"burg", Method::kBurg},
                                        {"ols", Method::kLeastSquares},
                                        {"yule-walker", Method::kYuleWalker}});
}

MODELORDER_FUNCTION(select_autoregression) {
  using autoregression::Result;
  autoregression::Options options{lag_method(call)};
  options.min_degree = call.integer("min_degree");
  options.max_degree = call.integer("max_degree");
  options.min_lag = call.integer("min_lag");
  options.max_lag = call.integer("max_lag");
  options.reach = call.integer("reach");
  options.flexible = call.flag("flexible");
  options.robust = call.flag("robust");
  call.with_scalar("y", [&](auto zero) {
    const auto y = call.array<decltype(zero)>("y", {kAny, kAny, kAny});
    const View<double> precision = call.precision(y.shape[0], y.shape[2]);
    const auto all = call.each_row(y.shape[0], [&](Context& context, Index row) {
      return autoregression::select(context, y.layer(row), {precision.row(row)}, options);
    });
    call.put_candidates(all);
    call.put("degree", all, &Result::degree);
    call.put("by_least_squares", all, &Result::by_least_squares);
    call.put("outliers", all, &Result::outliers);
    call.put("exact", all, &Result::exact);
  });
}

MODELORDER_FUNCTION(fit_autoregression) {
  const Index lags = call.integer("lags"), degree = call.integer("degree");
  const autoregression::Method method = lag_method(call);
  call.with_scalar("y", [&](auto zero) {
    using Fit = autoregression::Fit<decltype(zero)>;
    const auto y = call.array<decltype(zero)>("y", {kAny, kAny, kAny});
    const auto all = call.each_row(y.shape[0], [&](Context& context, Index row) {
      return autoregression::fit(context, y.layer(row), lags, method, degree);
    });
    call.put_trend_domain(all);
    call.put("coefficients", all, &Fit::coefficients);
    call.put("errors", all, &Fit::errors);
    call.put("level", all, &Fit::level);
    call.put("drift", all, &Fit::drift);
    call.put("noise_root", all, &Fit::noise_root);
  });
}

MODELORDER_CONSTANT(MOST_LAGGED, autoregression::kMostLagged);

}  // namespace
}  // namespace modelorder::bindings
