#include "modelorder/polynomial/polynomial.hpp"

#include "bridge.hpp"

namespace modelorder::bindings {
namespace {

template <typename Scalar, typename Use>
auto with_polynomials(const Call& call, const View<Scalar>& y, Index degree, bool serial,
                      const Use& use) {
  const Span x = call.array<double>("x", {y.shape[1]}).vector();
  const auto make = [&](Context& context, const Sampling& sampling) {
    return polynomial::Design<Scalar>(context, x, sampling, std::max<Index>(degree, 0), serial);
  };
  return with_designs(call, y, make, use);
}

MODELORDER_FUNCTION(select_polynomial) {
  const polynomial::Options shared{call.integer("min_degree"), call.integer("max_degree"),
                                   call.flag("extend"), noise_choice(call)};
  call.with_scalar("y", [&](auto zero) {
    const auto y = call.array<decltype(zero)>("y", {kAny, kAny});
    const View<double> precision = call.precision(y.shape[0]);
    const auto select = [&](Context& context, const auto& design, VecRef<decltype(zero)> row,
                            Index i) {
      polynomial::Options options = shared;
      options.precision = Precision{precision.row(i)}[0];
      return polynomial::select(context, design, row, options);
    };
    const bool serial = shared.extend || shared.noise != NoiseChoice::kWhite;
    const auto all = with_polynomials(call, y, shared.max_degree, serial, select);
    call.put_candidates(all);
    call.put("correlation", all, &nested::SerialCandidates::correlation, 0);
  });
}

MODELORDER_FUNCTION(fit_polynomial) {
  const Index degree = call.integer("degree");
  const double correlation = call.number("correlation");
  call.with_scalar("y", [&](auto zero) {
    using Fit = polynomial::Fit<decltype(zero)>;
    const auto fit = [&](Context& context, const auto& design, VecRef<decltype(zero)> row, Index) {
      return polynomial::fit(context, design, row, degree, correlation);
    };
    const auto all = with_polynomials(call, call.array<decltype(zero)>("y", {kAny, kAny}), degree,
                                      correlation != 0, fit);
    call.put("coefficients", all, &Fit::coefficients);
    call.put("errors", all, &Fit::errors);
    call.put("scaled", all, &Fit::scaled);
    call.put("centre", all, &Fit::centre);
    call.put("scale", all, &Fit::scale);
    call.put("noise_deviation", all, &Fit::noise_deviation);
  });
}

MODELORDER_CONSTANT(HIGHEST_DEGREE, polynomial::kHighestDegree);

}  // namespace
}  // namespace modelorder::bindings
