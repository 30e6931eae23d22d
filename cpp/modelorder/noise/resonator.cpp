#include "modelorder/noise/resonator.hpp"

#include "modelorder/base/special.hpp"

namespace modelorder {
namespace {

template <int M>
using States = std::array<Complex, M>;

const Complex* column(const Eigen::ArrayXXcd& table, Index i) {
  return &table(0, std::min(i, table.cols() - 1));
}

// Butterworth's poles at unit width, and the stationary covariance of their modes.
template <int M>
std::pair<States<M>, std::array<States<M>, M>> modes() {
  States<M> poles, residues;
  std::array<States<M>, M> covariance;
  for (int j = 0; j < M; ++j) poles[j] = phasor((2 * j + M + 1) / (4.0 * M));
  for (int j = 0; j < M; ++j) {
    residues[j] = 1;
    for (int i = 0; i < M; ++i)
      residues[j] *= i == j ? -poles[i] : poles[i] / (poles[i] - poles[j]);
  }
  for (int j = 0; j < M; ++j) {
    for (int i = 0; i < M; ++i)
      covariance[j][i] = -residues[j] * conj(residues[i]) / (poles[j] + conj(poles[i]));
  }
  return {poles, covariance};
}

}  // namespace

template <typename Scalar>
Resonator<Scalar>::Resonator(const Sampling& sampling, const Array& weight, Bump peak)
    : peak(peak), weight_(weight), period_(sampling.cells) {
  // Each peak could lie in any bin, and has a height, a width and one of two shapes.
  const double log_n = std::log(sampling.size);
  this->n_parameters = peak.frequency ? 3 : 2;
  this->penalty = (peak.frequency ? log_n : log_n / 2) + 3 + peak.is_steep;
  // With no skirts, a steep band is little more than the lines that would fill it.
  if (peak.frequency)
    this->narrowness =
        peak.is_steep ? 2 * narrowness(sampling, peak.width / 2) : narrowness(sampling, peak.width);
  peak.is_steep ? set_gains<kSteep>(sampling) : set_gains<1>(sampling);
}

template <typename Scalar>
template <int M>
void Resonator<Scalar>::set_gains(const Sampling& sampling) {
  const Index n = sampling.size;
  const bool is_even = sampling.cells == n && sampling.steps;
  Array steps = Array::Constant(is_even ? 1 : n, 1 / sampling.span);
  if (!is_even) steps.tail(n - 1) = sampling.u.tail(n - 1) - sampling.u.head(n - 1);
  auto [poles, stationary] = modes<M>();
  const double total = sampling.total(weight_);
  const double sides = kIsComplex<Scalar> || peak.frequency == 0 ? 1 : 2;
  turns_.resize(M, steps.size());
  for (int j = 0; j < M; ++j) {
    const Array kept = (2 * kPi * peak.width * poles[j].real() * steps).max(-40).exp();
    const double frequency = peak.frequency + peak.width * poles[j].imag();
    for (Index i = 0; i < steps.size(); ++i) turns_(j, i) = kept[i] * phasor(frequency * steps[i]);
    for (Complex& entry : stationary[j])
      entry *= sides * 2 * kPi * peak.width * peak.height / total;
  }

  // The states' covariance, and for real data their pseudo-covariance, each halved if both are
  // kept.
  std::array<States<M>, M> covariance = stationary, pseudo{};
  Array errors(n);
  gains_.resize(M, n);
  for (Index i = 0; i < n; ++i) {
    const Complex* turn = column(turns_, i);
    const double w = weight_of(i);
    States<M> seen{};
    double variance = 0;
    for (int j = 0; j < M; ++j) {
      for (int l = 0; l < M; ++l) {
        covariance[j][l] =
            stationary[j][l] + turn[j] * conj(turn[l]) * (covariance[j][l] - stationary[j][l]);
        pseudo[j][l] *= turn[j] * turn[l];
        seen[j] += w * (covariance[j][l] + pseudo[j][l]);
      }
      variance += w * seen[j].real();
    }
    errors[i] = 1 + std::max(variance, 0.0);
    const double inverse = 1 / errors[i];
    for (int j = 0; j < M; ++j) {
      const Complex gain = gains_(j, i) = seen[j] * inverse;
      for (int l = 0; l < M; ++l) {
        covariance[j][l] -= gain * conj(seen[l]) * (kParts<Scalar> / 2.0);
        if (!kIsComplex<Scalar>) pseudo[j][l] -= gain * seen[l] * 0.5;
      }
    }
    // On an even grid the gains settle. Any causal map has an exact likelihood, so they may be
    // held.
    if (is_even && weight_.size() == 0 && i && i % 32 == 0 &&
        (gains_.col(i) - gains_.col(i - 31)).abs2().sum() < 1e-20 * gains_.col(i).abs2().sum()) {
      gains_.conservativeResize(M, i + 1);
      errors.tail(n - i).setConstant(errors[i]);
      break;
    }
  }
  const Index settled = gains_.cols();
  this->log_determinant =
      errors.head(settled).log().sum() + (n - settled) * std::log(errors[n - 1]);
  this->scale.setConstant(n, 1 / std::sqrt(errors[n - 1]));
  this->scale.head(settled) = errors.head(settled).sqrt().inverse();
}

template <typename Scalar>
template <int M, int Columns>
void Resonator<Scalar>::run(Index first, Eigen::Ref<Mat<Scalar>> block, Scalar* state) const {
  std::array<States<M>, Columns> own;
  std::copy_n(reinterpret_cast<States<M>*>(state), Columns, own.begin());
  for (Index row = 0, i = first; row < block.rows(); ++row, ++i) {
    const Complex *turn = column(turns_, i), *gain = column(gains_, i);
    const double weight = weight_of(i), scale = this->scale[i];
    for (int c = 0; c < Columns; ++c) {
      Complex sum = 0;
      for (int j = 0; j < M; ++j) sum += own[c][j] *= turn[j];
      const Scalar error = block(row, c) - weight * as_sample<Scalar>(sum);
      block(row, c) = scale * error;
      for (int j = 0; j < M; ++j) own[c][j] += gain[j] * error;
    }
  }
  std::copy_n(own.begin(), Columns, reinterpret_cast<States<M>*>(state));
}

template <typename Scalar>
void Resonator<Scalar>::whiten(Index first, Eigen::Ref<Mat<Scalar>> block,
                               Mat<Scalar>& state) const {
  if (state.size() == 0) state.setZero(2 * turns_.rows() / kParts<Scalar>, block.cols());
  // Each sample waits on the one before, so a few columns go side by side.
  constexpr int kTogether = 4;
  Index c = 0;
  for (; !peak.is_steep && c + kTogether <= block.cols(); c += kTogether)
    run<1, kTogether>(first, block.middleCols(c, kTogether), &state(0, c));
  for (; c < block.cols(); ++c) {
    peak.is_steep ? run<kSteep, 1>(first, block.col(c), &state(0, c))
                  : run<1, 1>(first, block.col(c), &state(0, c));
  }
}

template <typename Scalar>
Vec<Scalar> Resonator<Scalar>::adjoint(Vec<Scalar> x) const {
  States<kSteep> later{};
  for (Index i = x.size() - 1; i >= 0; --i) {
    const Complex *turn = column(turns_, i), *gain = column(gains_, i);
    x[i] *= this->scale[i];
    for (Index j = 0; j < turns_.rows(); ++j) x[i] += as_sample<Scalar>(conj(gain[j]) * later[j]);
    for (Index j = 0; j < turns_.rows(); ++j)
      later[j] = conj(turn[j]) * (later[j] - weight_of(i) * x[i]);
  }
  return x;
}

template <typename Scalar>
double Resonator<Scalar>::response(double frequency) const {
  const auto side = [&](double gap) {
    if (period_) gap = phasor(gap / period_ / 2).imag() * period_ / kPi;
    const double x = abs2(gap / peak.width);
    return peak.height / (1 + (peak.is_steep ? x * x * x : x));
  };
  const bool mirrored = !kIsComplex<Scalar> && peak.frequency != 0;
  return 1 /
         (1 + side(frequency - peak.frequency) + (mirrored ? side(frequency + peak.frequency) : 0));
}

template class Resonator<double>;
template class Resonator<Complex>;

}  // namespace modelorder
