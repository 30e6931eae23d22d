#include "modelorder/noise/autoregressive.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/noise/lattice.hpp"

namespace modelorder {
namespace {

// Across gaps, an order needs this share of the samples to have a full set of predecessors.
constexpr double kLeastComplete = 0.1;

// The filter that predicts sample i from the `count` before it, wherever they lie.
template <typename Scalar>
Vec<Scalar> filter_across_gaps(const Sampling& sampling, const Vec<Scalar>& covariances, Index i,
                               Index count) {
  Mat<Scalar> joint(count + 1, count + 1);
  for (Index a = 0; a <= count; ++a) {
    for (Index b = 0; b <= a; ++b) {
      const Index lag = sampling.position_of(i - count + a) - sampling.position_of(i - count + b);
      joint(a, b) = lag < covariances.size() ? covariances[lag] : Scalar(0);
    }
  }
  const Vec<Scalar> last = Vec<Scalar>::Unit(count + 1, count);
  return solve_adjoint<Scalar>(ridged_cholesky<Scalar>(joint), last).conjugate().reverse();
}

}  // namespace

template <typename Scalar>
Autoregressive<Scalar>::Autoregressive(const Sampling& sampling, VecRef<Scalar> reflection)
    : Noise<Scalar>(sampling) {
  const Index p = reflection.size(), n = sampling.size;
  this->n_parameters = p;
  Index longest = 0;
  for (Index i = 0; i < (sampling.history.empty() ? p : n); ++i) {
    if (i >= p && sampling.history[i] >= p) continue;
    irregular.push_back(i);
    const Index reach = sampling.position_of(i) - sampling.position_of(std::max<Index>(i - p, 0));
    longest = std::max(longest, reach);
  }
  Mat<Scalar>& filters = irregular_filters;
  filters.setZero(p + 1, length(irregular));
  filter = Vec<Scalar>::Unit(p + 1, 0);
  for (Index m = 0; m < p; ++m) {
    filters.col(m) = filter;
    filters.leftCols(m + 1) *= std::sqrt(1 - abs2(reflection[m]));
    step_up(filter, m + 1, reflection[m]);
  }
  if (longest >= p) {
    const Vec<Scalar> covariances = autocovariances<Scalar>(reflection, longest);
    for (Index column = 0; column < filters.cols(); ++column) {
      const Index i = irregular[column], count = std::min(i, p);
      if (sampling.history[i] == i) continue;
      filters.col(column).head(count + 1) = filter_across_gaps(sampling, covariances, i, count);
    }
  }
  this->log_determinant = -2 * filters.row(0).real().array().log().sum();
}

template <typename Scalar>
void Autoregressive<Scalar>::whiten(Index first, Eigen::Ref<Mat<Scalar>> block,
                                    Mat<Scalar>& state) const {
  Noise<Scalar>::whiten(first, block, state);
  const Index p = order();
  if (state.size() == 0) state.setZero(p, block.cols());
  Vec<Scalar> raw(p + std::min(kRunLength, block.rows()));
  for (Index row = 0; row < block.rows(); row += kRunLength) {
    const Index count = std::min(kRunLength, block.rows() - row), begin = first + row;
    const auto special = std::lower_bound(irregular.begin(), irregular.end(), begin);
    for (Index c = 0; c < block.cols(); ++c) {
      Scalar* __restrict out = &block(row, c);
      std::copy_n(&state(0, c), p, raw.data());
      std::copy_n(out, count, &raw[p]);
      std::copy_n(&raw[count], p, &state(0, c));
      for (Index j = 1; j <= p; ++j)
        Vec<Scalar>::Map(out, count) += filter[j] * raw.segment(p - j, count);
      for (auto i = special; i != irregular.end() && *i < begin + count; ++i) {
        Scalar sum = 0;
        for (Index j = 0; j <= p; ++j)
          sum += irregular_filters(j, i - irregular.begin()) * raw[p + *i - begin - j];
        out[*i - begin] = sum;
      }
    }
  }
}

template <typename Scalar>
double Autoregressive<Scalar>::response(double frequency) const {
  const Complex delay = phasor(-frequency);
  Complex sum = 0;
  for (Index j = order(); j >= 0; --j) sum = sum * delay + filter[j];
  return abs2(sum);
}

template <typename Scalar>
Vec<Scalar> Autoregressive<Scalar>::adjoint(const Vec<Scalar>& x) const {
  const Index n = x.size(), p = order();
  Vec<Scalar> result = Vec<Scalar>::Zero(n);
  for (Index begin = 0; begin < n; begin += kRunLength) {
    for (Index j = 0; j <= std::min(p, n - begin - 1); ++j) {
      const Index count = std::min(kRunLength, n - begin - j);
      result.segment(begin, count) += conj(filter[j]) * x.segment(begin + j, count);
    }
  }
  for (Index column = 0; column < length(irregular); ++column) {
    const Index i = irregular[column];
    for (Index j = 0; j <= std::min(p, i); ++j) {
      result[i - j] += conj(irregular_filters(j, column) - filter[j]) * x[i];
    }
  }
  return result;
}

template <typename Scalar>
Mat<Scalar> Autoregressive<Scalar>::coloured(Mat<Scalar> columns) const {
  for (Index i = 0, special = 0; i < columns.rows(); ++i) {
    const bool is_special = special < length(irregular) && irregular[special] == i;
    const Scalar* own = is_special ? &irregular_filters(0, special++) : filter.data();
    for (Index c = 0; c < columns.cols(); ++c) {
      for (Index j = 1; j <= std::min(order(), i); ++j) columns(i, c) -= own[j] * columns(i - j, c);
      columns(i, c) /= std::real(own[0]);
    }
  }
  return columns;
}

template <typename Scalar>
Colour<Scalar> best_autoregression(Context& context, const Sampling& sampling,
                                   const Vec<Scalar>& residual, Index highest,
                                   const NoiseScore& score) {
  const Index n = sampling.size;
  Array complete = Array::Zero(highest + 1);
  for (const Index run : sampling.history) complete.head(std::min(run, highest) + 1) += 1;
  while (complete[0] && highest > 1 && complete[highest] < kLeastComplete * n) --highest;

  Vec<Scalar> weighted;
  if (sampling.weight.size()) weighted = residual.array() * sampling.weight;
  const Lattice<Scalar> lattice =
      burg<Scalar>(context, weighted.size() ? weighted : residual, highest, sampling.history);
  Index order = 1;
  double least = kInfinity, energy = lattice.energy[0];
  for (Index p = 1; p <= highest; ++p) {
    if (complete[0]) energy *= std::pow(1 - abs2(lattice.reflection[p - 1]), complete[p] / n);
    const double value =
        complete[0] ? score(energy, 0, p) : score(lattice.energy[p], lattice.log_determinant[p], p);
    if (value < least) std::tie(least, order) = std::pair(value, p);
  }
  const NoisePtr<Scalar> noise =
      std::make_shared<Autoregressive<Scalar>>(sampling, lattice.reflection.head(order));
  if (!complete[0]) return {noise, least};
  const double exact = noise->whitened(residual).squaredNorm();
  return {noise, score(exact, noise->log_determinant, order)};
}

template class Autoregressive<double>;
template class Autoregressive<Complex>;
MODELORDER_REAL_AND_COMPLEX(best_autoregression);

}  // namespace modelorder
