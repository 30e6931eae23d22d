#include "modelorder/noise/noise.hpp"

#include "check.hpp"
#include "modelorder/base/linalg.hpp"
#include "modelorder/noise/poles.hpp"

namespace modelorder::tests {
namespace {

constexpr Index kSamples = 60;

// A stage must whiten this covariance exactly, and know its determinant.
template <typename Scalar>
void check_whitens(const Stage<Scalar>& stage, const Mat<Scalar>& covariance) {
  Mat<Scalar> factor = covariance, state;
  check("definite", cholesky(factor));
  check_small("determinant", stage.log_determinant - log_determinant(factor), 1e-7);
  stage.whiten(0, factor, state);
  check_small("identity", (factor - Mat<Scalar>::Identity(kSamples, kSamples)).norm(), 1e-7);
}

template <typename Scalar>
void resonators() {
  Vector t = random_matrix<double>(kSamples, 1);
  std::sort(t.begin(), t.end());
  const Vector sigma = random_matrix<double>(kSamples, 1).array().exp();
  const Sampling sampling(kSamples, {}, {{t.data(), kSamples}, {sigma.data(), kSamples}, false});
  const Array& weight = sampling.weight;
  for (const Bump peak : {Bump{30, 0, 2}, Bump{30, 11, 2}, Bump{30, 11, 3, true}}) {
    // The Fourier transforms of 1 / (1 + x^2) and of 1 / (1 + x^6).
    const auto shape = [&](double x) {
      if (!peak.is_steep) return kPi * std::exp(-x);
      return kPi / 3 *
             (std::exp(-x) + 2 * std::exp(-x / 2) * std::sin(kPi / 6 + x * std::sqrt(0.75)));
    };
    const double sides = kIsComplex<Scalar> || peak.frequency == 0 ? 1 : 2;
    const auto entry = [&](Index i, Index j) {
      const double lag = sampling.u[i] - sampling.u[j];
      const double size = sides * peak.height * peak.width / weight.square().sum() *
                          shape(2 * kPi * peak.width * std::abs(lag)) * weight[i] * weight[j];
      return as_sample<Scalar>(size * phasor(peak.frequency * lag) + double(i == j));
    };
    check_whitens<Scalar>(Resonator<Scalar>(sampling, weight, peak),
                          Mat<Scalar>::NullaryExpr(kSamples, kSamples, entry));
  }
}
const Test real_resonators("a resonator whitens its own covariance at any times",
                           resonators<double>);
const Test complex_resonators("and a complex one", resonators<Complex>);

const Test echoes("an echo whitens its own covariance", [] {
  for (const double strength : {-1.0, 0.6}) {
    const auto entry = [&](Index i, Index j) {
      return (i == j) * (1 + abs2(strength)) + (std::abs(i - j) == 7) * strength;
    };
    check_whitens<double>(Echo<double>(Sampling(kSamples), 7, strength),
                          Matrix::NullaryExpr(kSamples, kSamples, entry));
  }
});

template <typename Scalar>
void cascade() {
  Sampling sampling(kSamples);
  sampling.fill_times();
  Noise<Scalar> noise(sampling);
  noise.transient = std::make_shared<Transient<Scalar>>(sampling, 50, 2);
  noise.lagged = with_wide_poles<Scalar>(sampling, 0.3 * random_matrix<Scalar>(5, 1));
  noise.echo = std::make_shared<Echo<Scalar>>(sampling, 9, -0.8);
  noise.add({20, 12, 2});
  noise.add({20, 22, 3, true});
  const Vec<Scalar> x = random_matrix<Scalar>(kSamples, 1), y = random_matrix<Scalar>(kSamples, 1);
  check_small("adjoint", std::abs(y.dot(noise.whitened(x)) - noise.adjoint(y).dot(x)), 1e-11);
  Vec<Scalar> blocks = x;
  typename Noise<Scalar>::State state;
  for (Index first = 0; first < kSamples; first += 4)
    noise.whiten(first, blocks.segment(first, 4), state);
  check_small("in blocks", (blocks - noise.whitened(x)).norm(), 1e-12);
}
const Test real_cascade("a cascade has its adjoint, and is the same in blocks", cascade<double>);
const Test complex_cascade("and so is a complex one", cascade<Complex>);

const Test poles("a pole that rings like a line is widened to a bin", [] {
  const Sampling sampling(kSamples);
  const auto stage = with_wide_poles<double>(sampling, Vector{{-0.5, 0.9999}});
  check_small("radius", std::sqrt(stage->filter[2]) - std::exp(-2 * kPi / kSamples), 1e-9);
  check_small("drift", with_wide_poles<double>(sampling, Vector{{-0.9999}})->filter[1] + 0.9999,
              1e-15);
});

}  // namespace
}  // namespace modelorder::tests
