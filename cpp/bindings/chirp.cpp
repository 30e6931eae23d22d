#include "bridge.hpp"
#include "modelorder/chirp/grid.hpp"

namespace modelorder::bindings {
namespace {

MODELORDER_FUNCTION(select_chirp) {
  using chirp::Result;
  const chirp::Options shared{call.integer("max_degree"), call.integer("trend_degree"),
                              call.optional("bounds", {kAny, 2}).matrix(), call.number("shift")};
  call.with_scalar("y", [&](auto zero) {
    const auto y = call.array<decltype(zero)>("y", {kAny, kAny});
    const View<double> precision = call.precision(y.shape[0]);
    const auto all = call.each_row(y.shape[0], [&](Context& context, Index row) {
      chirp::Options options = shared;
      options.precision = Precision{precision.row(row)}[0];
      return chirp::select<decltype(zero)>(context, y.row(row), options);
    });
    call.put_candidates(all);
    call.put_trend_domain(all);
    call.put("phases", all, &Result::phases);
    call.put("amplitudes", all, &Result::amplitudes);
    call.put("covariances", all, &Result::covariances);
    call.put("trends", all, &Result::trends);
    call.put("noise_deviations", all, &Result::noise_deviations);
    call.put("explained", all, &Result::explained);
    call.put("leftover", all, &Result::leftover);
  });
}

// Whether the default search covers the whole alias cell, and how many central samples it grids.
MODELORDER_FUNCTION(plan_chirp) {
  const chirp::Options options;
  const chirp::Region region(call.integer("n_samples"), call.flag("is_real"),
                             call.integer("degree"), options);
  *call.allocate<Index>("whole_cell", {}) = region.whole_cell;
  *call.allocate<Index>("window", {}) = region.window;
}

MODELORDER_CONSTANT(HIGHEST_PHASE_DEGREE, chirp::kHighestDegree);

}  // namespace
}  // namespace modelorder::bindings
