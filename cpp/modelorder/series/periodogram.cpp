#include "modelorder/series/periodogram.hpp"

namespace modelorder {
namespace {

// Points of the periodogram in a bin, at least. A parabola through three finds the peak.
constexpr double kPadding = 2.5;
// Times on no grid are spread over one with a cubic spline. At this many points in the shortest
// period its images are 1% of a tone.
constexpr double kSpreadRate = 4;

double grid_points(const Sampling& sampling, double top) {
  return sampling.cells ? sampling.cells : kSpreadRate * top;
}

}  // namespace

template <typename Scalar>
Periodogram<Scalar>::Periodogram(const Sampling& sampling, double top)
    : sampling(sampling),
      top(top),
      size(next_power_of_two(
          std::max(128.0, kPadding * (grid_points(sampling, top) + 4 * !sampling.cells)))),
      per_bin(size / grid_points(sampling, top)),
      spectrum_(size, kIsComplex<Scalar>) {
  if (sampling.cells) return;
  // The spline passes a frequency by sinc^4. The series is that of 1 / sinc, good to the top.
  const Index count = kIsComplex<Scalar> ? size : size / 2 + 1;
  droop_ = Eigen::ArrayXf::LinSpaced(count, 0, float(count - 1) / size);
  droop_ = (float(kPi) * droop_.min(1 - droop_)).square();
  droop_ = (1 + droop_ * (1.f / 6 + droop_ * (7.f / 360))).square().square().square();
}

template <typename Scalar>
const Eigen::ArrayXf& Periodogram<Scalar>::operator()(const Vec<Scalar>& x, const Array& scale) {
  constexpr Index c = kParts<Scalar>;
  const double rate = grid_points(sampling, top);
  // At unit energy, single precision has the range for any record.
  const double unit =
      1 / std::sqrt(x.squaredNorm() * (scale.size() ? scale.square().mean() : 1) + kTiny);
  const double* parts = reinterpret_cast<const double*>(x.data());
  if (sampling.cells && sampling.position.empty() && scale.size() == 0) {
    grid_ = (Array::Map(parts, c * x.size()) * unit).template cast<float>();
  } else {
    grid_.setZero(c * (Index(rate) + 4 * !sampling.cells));
    for (Index i = 0; i < x.size(); ++i) {
      const double factor = scale.size() ? unit * scale[i] : unit;
      const Index cell = sampling.u[i] * rate + (sampling.cells ? 0.5 : 0);
      const float f = sampling.u[i] * rate - cell, g = 1 - f;
      const float spline[] = {sampling.cells ? 1 : g * g * g / 6, 2.f / 3 - f * f * (1 - f / 2),
                              2.f / 3 - g * g * (1 - g / 2), f * f * f / 6};
      for (Index j = 0; j < (sampling.cells ? c : 4 * c); ++j)
        grid_[c * cell + j] += spline[j / c] * float(factor * parts[c * i + j % c]);
    }
  }
  spectrum_.of_parts(grid_, power_);
  if (droop_.size()) power_ *= droop_;
  return power_;
}

template <typename Scalar>
Array Periodogram<Scalar>::of_bins(const Vec<Scalar>& x, const Array& scale) {
  const Eigen::ArrayXf& power = (*this)(x, scale);
  return Array::NullaryExpr(Index(top) + 1 - first_bin(),
                            [&](Index i) { return double(power[place_of(first_bin() + i)]); });
}

template class Periodogram<double>;
template class Periodogram<Complex>;

}  // namespace modelorder
