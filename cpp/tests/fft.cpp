#include "modelorder/base/fft.hpp"

#include "check.hpp"

namespace modelorder::tests {
namespace {

Complex direct_transform(const Vec<Complex>& x, Index bin, Index size) {
  Complex sum = 0;
  for (Index t = 0; t < x.size(); ++t) sum += x[t] * std::polar(1.0, -2 * kPi * bin * t / size);
  return sum;
}

const Test lanes("each lane of the FFT is its own sequence's transform", [] {
  for (Index size = 2; size <= 512; size *= 2) {
    const Mat<Complex> x = random_matrix<Complex>(size, kFloatLanes);
    ComplexLanes data(size);
    for (Index t = 0; t < size; ++t)
      data[t] = {x.row(t).real().cast<float>(), x.row(t).imag().cast<float>()};
    const LaneTransform transform(size);
    transform(data);
    for (Index lane = 0; lane < kFloatLanes; ++lane) {
      double error = 0;
      for (Index bin = 0; bin < size; ++bin) {
        const ComplexLane& found = data[transform.place(bin)];
        error += abs2(Complex(found.re[lane], found.im[lane]) -
                      direct_transform(x.col(lane), bin, size));
      }
      check_small("size " + std::to_string(size), std::sqrt(error) / size, 1e-6);
    }
  }
});

template <typename Scalar>
void power_spectrum() {
  for (const Index size : {128, 256, 2048}) {
    // One plan serves a full sequence and then shorter ones, which must not see what it left.
    PowerSpectrum spectrum(size, kIsComplex<Scalar>);
    for (const Index n : {size, size / 3 + 1, Index(1)}) {
      const Vec<Scalar> x = random_matrix<Scalar>(n, 1);
      Eigen::ArrayXf power;
      spectrum.of_parts(Array::Map(reinterpret_cast<const double*>(x.data()), kParts<Scalar> * n)
                            .template cast<float>(),
                        power);
      double error = 0;
      for (Index bin = 0; bin < (kIsComplex<Scalar> ? size : size / 2 + 1); ++bin)
        error += std::abs(power[bin] - abs2(direct_transform(x, bin, size)));
      check_small(std::to_string(n) + " of " + std::to_string(size),
                  error / (size * x.squaredNorm()), 1e-6);
    }
  }
}
const Test real_power("the power spectrum of a padded real sequence", power_spectrum<double>);
const Test complex_power("and of a complex one", power_spectrum<Complex>);

}  // namespace
}  // namespace modelorder::tests
