#include "check.hpp"
#include "modelorder/base/linalg.hpp"
#include "modelorder/noise/autoregressive.hpp"
#include "modelorder/rank/bayesian.hpp"

namespace modelorder::tests {
namespace {

using namespace rank;

const Test first_order("the closed form of AR(1) noise is the filter's own energy", [] {
  const Vector x = random_matrix<double>(50, 1);
  const Sampling sampling(50);
  for (const double rho : {-0.6, 0.0, 0.9}) {
    const Autoregressive<double> noise(sampling, Vector::Constant(1, -rho));
    const FirstOrderEnergy parts(rho);
    const double energy = parts.of_samples * x.squaredNorm() +
                          parts.of_differences * (x.tail(49) - x.head(49)).squaredNorm() +
                          parts.of_ends * (abs2(x[0]) + abs2(x[49]));
    check_small("energy", noise.whitened(x).squaredNorm() - energy, 1e-12);
    check_small("determinant", noise.log_determinant - parts.log_determinant, 1e-14);
  }
});

const Test blocks("whitening across gaps is the same in blocks as whole", [] {
  const Sampling sampling(12, {0, 1, 2, 3, 5, 6, 9, 10, 11});
  const Autoregressive<Complex> noise(sampling, Vec<Complex>{{{0.5, 0.2}, {-0.3, 0.1}}});
  Mat<Complex> x = random_matrix<Complex>(9, 1), state;
  const Mat<Complex> whole = noise.whitened(x);
  for (Index first = 0; first < 9; first += 3) noise.whiten(first, x.middleRows(first, 3), state);
  check_small("difference", (x - whole).norm(), 1e-14);
});

Spectrum graded_spectrum(Index n_rows, Index parts) {
  return {Vector{{9, 5, 2.2, 1.3, 1, 0.8, 0.6, 0.5}}, 8, n_rows, n_rows, parts, 1};
}

const Test bound("the variational bound never falls", [] {
  for (const Spectrum& spectrum : {graded_spectrum(20, 1), graded_spectrum(400, 2)}) {
    for (Index order = 1; order < 7; ++order) {
      const Vector trace = variational_trace(spectrum, order, 1e-8);
      check("several sweeps", trace.size() > 3);
      check("rises",
            (trace.tail(trace.size() - 1) - trace.head(trace.size() - 1)).minCoeff() > -1e-9);
    }
  }
});

template <typename Scalar>
void harmony_gradients() {
  using Point = HarmonyPoint<Scalar>;
  const Spectrum spectrum = graded_spectrum(60, kParts<Scalar>);
  const Scaled problem(spectrum, 2);
  const Array variances = spectrum.values / spectrum.tail_means(3)[2];
  const Point at{orthonormalised(random_matrix<Scalar>(8, 2)), random_matrix<Scalar>(2, 8) / 3,
                 Array{{3, 1.5}}, 1.2};
  const Point way{random_matrix<Scalar>(8, 2), random_matrix<Scalar>(2, 8), Array{{0.7, -1.1}}, 1};
  for (const Priors priors : {Priors::kNone, Priors::kFixed}) {
    for (const Form form : {Form::kRepaired, Form::kLiteral}) {
      const HarmonyState state(problem, {priors, form});
      Point slope;
      harmony_gradient(problem, variances, state, at, &slope);
      const double slopes[] = {std::real(slope.u.reshaped().dot(way.u.reshaped())),
                               std::real(slope.w.reshaped().dot(way.w.reshaped())),
                               (slope.lambda * way.lambda).sum(), slope.noise};
      for (int block = 0; block < 4; ++block) {
        const auto height = [&](double step) {
          const Point moved{at.u + (block == 0) * step * way.u, at.w + (block == 1) * step * way.w,
                            at.lambda + (block == 2) * step * way.lambda,
                            at.noise + (block == 3) * step};
          return harmony_gradient<Scalar>(problem, variances, state, moved, nullptr);
        };
        check_small("block " + std::to_string(block),
                    (height(1e-6) - height(-1e-6)) / 2e-6 / slopes[block] - 1, 1e-5);
      }
    }
  }
}
const Test real_harmony("harmony's gradient matches differences, real", harmony_gradients<double>);
const Test complex_harmony("and complex", harmony_gradients<Complex>);

}  // namespace
}  // namespace modelorder::tests
