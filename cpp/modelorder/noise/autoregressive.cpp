#include "modelorder/noise/autoregressive.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/noise/lattice.hpp"

namespace modelorder {
namespace {

// A sample is predicted from those before a gap only while fewer than this many follow the gap. The
// cost of that grows with the cube of their number.
constexpr Index kAcrossGaps = 12;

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
    : steps_(sampling.steps) {
  const Index p = reflection.size(), n = sampling.size;
  this->n_parameters = kParts<Scalar> * p;
  this->penalty = p * lag_penalty<Scalar>(n);
  const Index across = std::min(p, kAcrossGaps);
  Index longest = 0;
  for (Index i = 0; i < (sampling.history.empty() ? p : n); ++i) {
    if (i >= p && sampling.history[i] >= p) continue;
    irregular.push_back(i);
    const Index reach =
        sampling.position_of(i) - sampling.position_of(std::max<Index>(i - across, 0));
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
  if (!sampling.history.empty()) {
    const Mat<Scalar> start_up = filters.leftCols(std::min(p, filters.cols()));
    const Vec<Scalar> covariances = autocovariances<Scalar>(reflection, std::max(longest, p));
    for (Index column = 0; column < filters.cols(); ++column) {
      const Index i = irregular[column], count = std::min(i, across), run = sampling.history[i];
      if (run == i) continue;
      filters.col(column) = start_up.col(run);
      if (run < across)
        filters.col(column).head(count + 1) = filter_across_gaps(sampling, covariances, i, count);
    }
  }
  this->log_determinant = -2 * filters.row(0).real().array().log().sum();
}

template <typename Scalar>
void Autoregressive<Scalar>::whiten(Index first, Eigen::Ref<Mat<Scalar>> block,
                                    Mat<Scalar>& state) const {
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
      // Four lags to a pass, since the passes wait on memory.
      const auto term = [&](Index j) { return filter[j] * raw.segment(p - j, count); };
      Index j = 1;
      for (; j + 3 <= p; j += 4)
        Vec<Scalar>::Map(out, count) += term(j) + term(j + 1) + term(j + 2) + term(j + 3);
      for (; j <= p; ++j) Vec<Scalar>::Map(out, count) += term(j);
      for (auto i = special; i != irregular.end() && *i < begin + count; ++i) {
        out[*i - begin] = irregular_filters.col(i - irregular.begin())
                              .cwiseProduct(raw.segment(*i - begin, p + 1).reverse())
                              .sum();
      }
    }
  }
}

template <typename Scalar>
double Autoregressive<Scalar>::response(double frequency) const {
  const Complex delay = phasor(-frequency / steps_);
  Complex sum = 0;
  for (Index j = order(); j >= 0; --j) sum = sum * delay + filter[j];
  return abs2(sum);
}

template <typename Scalar>
Vec<Scalar> Autoregressive<Scalar>::adjoint(Vec<Scalar> x) const {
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

template class Autoregressive<double>;
template class Autoregressive<Complex>;

}  // namespace modelorder
