#include "bridge.hpp"
#include "modelorder/chirp/grid.hpp"

namespace modelorder::bindings {
namespace {

using namespace chirp;

py::dict analyse_chirps(const py::array& y, Index max_degree, Index trend_degree,
                        const py::array& bounds, double shift, const py::array& precision,
                        const Run& run) {
  const Options options{max_degree, trend_degree, View<double>(bounds, 2).matrix(), shift};
  const std::vector<Result> all = with_scalar(y, [&](auto zero) {
    using Scalar = decltype(zero);
    const View<Scalar> records(y, 2);
    const Vector precisions = one_each(precision, records.shape[0]);
    return each_row(run, records.shape[0], [&](Context& context, Index row) {
      Options own = options;
      own.precision = precisions[row];
      return analyse<Scalar>(context, records.row(row), own);
    });
  });
  py::dict result = stack_evidence(all);
  result["phases"] = stack(all, &Result::phases);
  result["amplitudes"] = stack(all, &Result::amplitudes);
  result["covariances"] = stack(all, &Result::covariances);
  result["trends"] = stack(all, &Result::trends);
  result["noise_deviations"] = stack(all, &Result::noise_deviations);
  result["explained"] = stack(all, &Result::explained);
  result["leftover"] = stack(all, &Result::leftover);
  return result;
}

// Whether the default search covers the whole alias cell, and how many central samples it grids.
std::pair<bool, Index> chirp_plan(Index n_samples, bool is_real, Index degree) {
  const Options options;
  const Region region(n_samples, is_real, degree, options);
  return {region.whole_cell, region.window};
}

}  // namespace

void bind_chirp(py::module_& module) {
  module.attr("HIGHEST_PHASE_DEGREE") = kHighestDegree;
  module.def("chirp", analyse_chirps);
  module.def("chirp_plan", chirp_plan);
}

}  // namespace modelorder::bindings
