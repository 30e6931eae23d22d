#include "bridge.hpp"
#include "modelorder/sinusoids/sinusoids.hpp"

namespace modelorder::bindings {
namespace {

using namespace sinusoids;

// The records of a batch, with what `modelorder._sinusoids.Setup` says of them.
template <typename Scalar>
class Records {
 public:
  Records(const py::array& y, const py::object& setup) : y(y, 2) {
    const auto array = [&](const char* name) {
      return setup.attr(name).cast<std::optional<py::array>>();
    };
    if (const auto sigma = array("sigma")) sigma_.emplace(*sigma, 2);
    times_ = {to_vector(array("t")),
              {},
              setup.attr("on_grid").cast<bool>(),
              setup.attr("epoch").cast<double>()};
    options.damped = setup.attr("damped").cast<bool>();
    std::tie(options.min_degree, options.max_degree) =
        setup.attr("degrees").cast<std::pair<Index, Index>>();
    const std::string noise = setup.attr("noise").cast<std::string>();
    options.noise = noise == "white"     ? NoiseChoice::kWhite
                    : noise == "colored" ? NoiseChoice::kColored
                                         : NoiseChoice::kEither;
    options.known = to_vector(array("known"));
    std::tie(options.low, options.high) = setup.attr("band").cast<std::pair<double, double>>();
    options.faintest = setup.attr("faintest").cast<double>();
    options.min_order = setup.attr("min_order").cast<Index>();
    options.max_order = setup.attr("max_order").cast<Index>();
    precision_ = one_each(*array("precision"), this->y.shape[0]);
    if (times_.t.size()) check_length(times_.t.size(), this->y.shape[1]);
    if (sigma_) check_length(sigma_->shape[1], this->y.shape[1]);
    if (sigma_ && sigma_->shape[0] != 1) check_length(sigma_->shape[0], this->y.shape[0]);
  }

  Times times(Index row) const {
    Times own = times_;
    if (sigma_) own.sigma = sigma_->row(sigma_->shape[0] > 1 ? row : 0);
    return own;
  }

  Options own_options(Index row) const {
    Options own = options;
    own.precision = precision_[row];
    return own;
  }

  View<Scalar> y;
  Options options;

 private:
  Times times_;
  Vector precision_;
  std::optional<View<double>> sigma_;
};

py::dict as_dict(const std::vector<Result>& all) {
  return py::dict(
      "order"_a = stack(all, &Result::order), "lines"_a = stack(all, &Result::lines),
      "tones"_a = stack(all, &Result::tones), "trend"_a = stack(all, &Result::trend),
      "scores"_a = stack(all, &Result::scores, kInfinity), "origin"_a = stack(all, &Result::origin),
      "centre"_a = stack(all, &Result::centre), "half_span"_a = stack(all, &Result::half_span),
      "noise_deviation"_a = stack(all, &Result::noise_deviation),
      "noise_parameters"_a = stack(all, &Result::noise_parameters),
      "wild"_a = stack(all, &Result::wild), "capped"_a = stack(all, &Result::capped));
}

py::dict find_sinusoids(const py::array& y, const py::object& setup, Index look_ahead,
                        const Run& run) {
  return as_dict(with_scalar(y, [&](auto zero) {
    using Scalar = decltype(zero);
    const Records<Scalar> records(y, setup);
    return each_row(run, records.y.shape[0], [&](Context& context, Index row) {
      return find<Scalar>(context, records.y.row(row), records.times(row), records.own_options(row),
                          look_ahead);
    });
  }));
}

py::dict fit_sinusoid_orders(const py::array& y, const py::object& setup, const py::array& penalty,
                             Index patience, const Run& run) {
  const View<double> penalties(penalty, 2);
  const std::vector<Path> all = with_scalar(y, [&](auto zero) {
    using Scalar = decltype(zero);
    const Records<Scalar> records(y, setup);
    check_length(penalties.shape[0], records.y.shape[0]);
    return each_row(run, records.y.shape[0], [&](Context& context, Index row) {
      return fit_orders<Scalar>(context, records.y.row(row), records.times(row),
                                records.own_options(row), penalties.row(row), patience);
    });
  });
  py::dict result = stack_evidence(all);
  result["integrated_penalty"] = stack(all, &Path::integrated_penalty, 0);
  result["tones"] = stack(all, &Path::tones);
  result["n_outside"] = stack(all, &Path::n_outside);
  return result;
}

py::dict refit_sinusoids(const py::array& y, const py::object& setup, const py::array& tones,
                         Index n_outside, Index extra, bool published, const Run& run) {
  const Matrix starts = View<double>(tones, 2).matrix();
  return as_dict(with_scalar(y, [&](auto zero) {
    using Scalar = decltype(zero);
    const Records<Scalar> records(y, setup);
    return each_row(run, 1, [&](Context& context, Index row) {
      return refit<Scalar>(context, records.y.row(row), records.times(row),
                           records.own_options(row), starts, n_outside, extra, published);
    });
  }));
}

}  // namespace

void bind_sinusoids(py::module_& module) {
  module.attr("MOST_TONES") = kMostTones;
  module.def("find_sinusoids", find_sinusoids);
  module.def("fit_sinusoid_orders", fit_sinusoid_orders);
  module.def("refit_sinusoids", refit_sinusoids);
}

}  // namespace modelorder::bindings
