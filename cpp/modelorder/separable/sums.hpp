// Least squares for components that are linear in their amplitudes, in any noise.
#pragma once

#include "modelorder/noise/noise.hpp"

namespace modelorder {

// Products of whitened columns, one for each real coefficient or derivative.
struct NormalEquations {
  Matrix gram;
  Vector gradient;  // the columns' products with the whitened residual
  double rss = 0;
};

// The model is the leading columns times `coefficients`. The rest span its other derivatives.
template <typename Scalar>
struct Components {
  Vector coefficients;
  Columns<Scalar> columns;
};

// Over `columns.rows` samples from `start` on, in O(N K^2) time. Memory does not grow with N.
template <typename Scalar>
NormalEquations streamed_sums(Context& context, const Record<Scalar>& record,
                              const Noise<Scalar>& noise, const Components<Scalar>& model,
                              Index start = 0);

// Complex columns as real ones of twice the height, which have the same real inner products.
template <typename Scalar>
Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> as_real(const MatRef<Scalar>& columns) {
  return {reinterpret_cast<const double*>(columns.data()), kParts<Scalar> * columns.rows(),
          columns.cols(), Eigen::OuterStride<>(kParts<Scalar> * columns.outerStride())};
}

// Two columns become e and i e for the waveform e, or their real parts.
template <typename Scalar>
void fill_wave(const Run<double>& real, const Run<double>& imag, Scalar* first, Scalar* second) {
  for (Index i = 0; i < real.size(); ++i) {
    first[i] = as_sample<Scalar>({real[i], imag[i]});
    second[i] = as_sample<Scalar>({-imag[i], real[i]});
  }
}

}  // namespace modelorder
