#include "modelorder/sinusoids/noise.hpp"

#include <array>

#include "modelorder/lattice.hpp"
#include "modelorder/linalg.hpp"
#include "modelorder/special.hpp"

namespace modelorder::sinusoids {
namespace {

// Across gaps, an order needs this share of the samples to have a full set of predecessors.
constexpr double kLeastComplete = 0.1;
constexpr Index kSteep = 4;
constexpr Index kFilterRun = 256;

// The relaxation models: correlation times from half a step to the record, by white shares.
constexpr Index kTimes = 8;
using PerTime = Eigen::Array<double, kTimes, 1>;
constexpr std::array<double, 6> kWhiteShares = {1e-9, 0.01, 0.1, 0.5, 2, 10};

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

template <typename Scalar>
NoisePtr<Scalar> autoregression(const Sampling& sampling, VecRef<Scalar> reflection) {
  const Index p = reflection.size(), n = sampling.size();
  auto noise = std::make_shared<Noise<Scalar>>();
  noise->n_parameters = p;
  Index longest = 0;
  for (Index i = 0; i < (sampling.history.empty() ? p : n); ++i) {
    if (i >= p && sampling.history[i] >= p) continue;
    noise->irregular.push_back(i);
    const Index reach = sampling.position_of(i) - sampling.position_of(std::max<Index>(i - p, 0));
    longest = std::max(longest, reach);
  }
  Mat<Scalar>& filters = noise->irregular_filters;
  filters.setZero(p + 1, length(noise->irregular));
  noise->filter = Vec<Scalar>::Unit(p + 1, 0);
  for (Index m = 0; m < p; ++m) {
    filters.col(m) = noise->filter;
    filters.leftCols(m + 1) *= std::sqrt(1 - abs2(reflection[m]));
    step_up(noise->filter, m + 1, reflection[m]);
  }
  if (longest >= p) {
    const Vec<Scalar> covariances = autocovariances<Scalar>(reflection, longest);
    for (Index column = 0; column < filters.cols(); ++column) {
      const Index i = noise->irregular[column], count = std::min(i, p);
      if (sampling.history[i] == i) continue;
      filters.col(column).head(count + 1) = filter_across_gaps(sampling, covariances, i, count);
    }
  }
  noise->log_determinant = -2 * filters.row(0).real().array().log().sum();
  return noise;
}

template <typename Scalar>
Colour<Scalar> best_autoregression(Context& context, const Sampling& sampling,
                                   const Vec<Scalar>& residual, Index highest,
                                   const NoiseCost& cost) {
  const Index n = sampling.size();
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
        complete[0] ? cost(energy, 0, p) : cost(lattice.energy[p], lattice.log_determinant[p], p);
    if (value < least) std::tie(least, order) = std::pair(value, p);
  }
  const NoisePtr<Scalar> noise = autoregression<Scalar>(sampling, lattice.reflection.head(order));
  if (!complete[0]) return {noise, least};
  const double exact = noise->whitened(sampling, residual).squaredNorm();
  return {noise, cost(exact, noise->log_determinant, order)};
}

// One step of the Kalman filter's variance. Returns the innovation's, and sets the gain.
template <typename Value>
Value advance_variance(Value& variance, Value& gain, const Value& memory, double white) {
  variance = 1 + memory * memory * (variance - 1);
  const Value total = variance + white;
  gain = variance / total;
  variance = gain * white;
  return total;
}

double sample_variance(const Sampling& sampling, Index i) {
  return sampling.weight.size() ? 1 / abs2(sampling.weight[i]) : 1;
}

double step_before(const Sampling& sampling, Index i) {
  return i ? sampling.u[i] - sampling.u[i - 1] : 0;
}

template <typename Scalar>
NoisePtr<Scalar> relaxation(const Sampling& sampling, double rate, double white) {
  const Index n = sampling.size();
  auto noise = std::make_shared<Noise<Scalar>>();
  noise->n_parameters = 1 + (white > kWhiteShares[0]);
  noise->memory = Array::NullaryExpr(n, [&](Index i) { return -rate * step_before(sampling, i); });
  noise->memory = noise->memory.exp();
  noise->gain.resize(n);
  noise->scale.resize(n);
  double variance = 1;
  for (Index i = 0; i < n; ++i) {
    noise->scale[i] = advance_variance(variance, noise->gain[i], noise->memory[i],
                                       white * sample_variance(sampling, i));
  }
  noise->log_determinant = noise->scale.log().sum();
  noise->scale = noise->scale.rsqrt();
  return noise;
}

// Runs every relaxation model at once, the correlation times side by side in SIMD lanes.
template <typename Scalar>
Colour<Scalar> best_relaxation(const Sampling& sampling, const Vec<Scalar>& residual,
                               const NoiseCost& cost) {
  const Index n = sampling.size();
  const double step = std::max(median(sampling.u.tail(n - 1) - sampling.u.head(n - 1)), 1e-3 / n);
  const PerTime rates = PerTime::LinSpaced(0, std::log(2 / step)).exp();
  struct Filter {
    PerTime variance = PerTime::Ones(), determinant = PerTime::Ones();
    PerTime energy = PerTime::Zero(), log_determinant = PerTime::Zero();
    PerTime state[2] = {PerTime::Zero(), PerTime::Zero()};
  };
  std::array<Filter, kWhiteShares.size()> filters;
  for (Index i = 0; i < n; ++i) {
    const PerTime memory = (-step_before(sampling, i) * rates).max(-40).exp();
    const double parts[] = {std::real(residual[i]), std::imag(residual[i])};
    const double own = sample_variance(sampling, i);
    for (Index w = 0; w < length(filters); ++w) {
      Filter& filter = filters[w];
      PerTime gain;
      const PerTime total = advance_variance(filter.variance, gain, memory, kWhiteShares[w] * own);
      for (Index part = 0; part < kParts<Scalar>; ++part) {
        const PerTime innovation = parts[part] - memory * filter.state[part];
        filter.state[part] = parts[part] + (gain - 1) * innovation;
        filter.energy += innovation.square() / total;
      }
      filter.determinant *= total;
      if (i % 16 < 15 && i < n - 1) continue;
      filter.log_determinant += filter.determinant.log();
      filter.determinant = 1;
    }
  }
  double least = kInfinity, rate = 1, white = 1;
  for (Index w = 0; w < length(filters); ++w) {
    for (Index j = 0; j < kTimes; ++j) {
      const double value = cost(filters[w].energy[j], filters[w].log_determinant[j], 1 + (w > 0));
      if (value < least)
        std::tie(least, rate, white) = std::tuple(value, rates[j], kWhiteShares[w]);
    }
  }
  return {relaxation<Scalar>(sampling, rate, white), least};
}

}  // namespace

template <typename Scalar>
void Noise<Scalar>::whiten(const Sampling& sampling, Index first, Eigen::Ref<Mat<Scalar>> block,
                           Vec<Scalar>& state) const {
  if (relaxes()) {
    for (Index row = 0, i = first; row < block.rows(); ++row, ++i) {
      for (Index c = 0; c < block.cols(); ++c) {
        const Scalar expected = memory[i] * state[c], innovation = block(row, c) - expected;
        state[c] = expected + gain[i] * innovation;
        block(row, c) = scale[i] * innovation;
      }
    }
    return;
  }
  const Index p = order(), start = first - std::min(p, first);
  if (sampling.weight.size())
    block.array().colwise() *= sampling.weight.segment(start, block.rows());
  if (p == 0) return;
  // From the end backward, so that a run is replaced only after the later ones have read it.
  Eigen::Matrix<Scalar, Eigen::Dynamic, 1, 0, kFilterRun> run;
  for (Index end = start + block.rows(); end > first; end -= kFilterRun) {
    const Index begin = std::max(first, end - kFilterRun),
                count = std::max<Index>(end - std::max(begin, p), 0);
    const auto special = std::lower_bound(irregular.begin(), irregular.end(), begin);
    for (Index c = 0; c < block.cols(); ++c) {
      run.setZero(end - begin);
      for (Index j = 0; count && j <= p; ++j) {
        run.tail(count) += filter[j] * block.col(c).segment(end - count - j - start, count);
      }
      for (auto i = special; i != irregular.end() && *i < end; ++i) {
        Scalar sum = 0;
        for (Index j = 0; j <= std::min(p, *i); ++j) {
          sum += irregular_filters(j, i - irregular.begin()) * block(*i - j - start, c);
        }
        run[*i - begin] = sum;
      }
      block.col(c).segment(begin - start, end - begin) = run;
    }
  }
}

template <typename Scalar>
Vec<Scalar> Noise<Scalar>::whitened(const Sampling& sampling, Vec<Scalar> x) const {
  Vec<Scalar> state = Vec<Scalar>::Zero(1);
  whiten(sampling, 0, x, state);
  return x;
}

template <typename Scalar>
double Noise<Scalar>::response(double frequency) const {
  const Complex delay = phasor(-frequency);
  Complex sum = 0;
  for (Index j = order(); j >= 0; --j) sum = sum * delay + filter[j];
  return abs2(sum);
}

template <typename Scalar>
Vec<Scalar> Noise<Scalar>::adjoint(const Vec<Scalar>& x) const {
  const Index n = x.size(), p = order();
  Vec<Scalar> result = Vec<Scalar>::Zero(n);
  for (Index begin = 0; begin < n; begin += kFilterRun) {
    for (Index j = 0; j <= std::min(p, n - begin - 1); ++j) {
      const Index count = std::min(kFilterRun, n - begin - j);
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
Colour<Scalar> best_colour(Context& context, const Sampling& sampling, const Vec<Scalar>& residual,
                           Index highest_order, const NoiseCost& cost) {
  Colour<Scalar> lagged = best_autoregression(context, sampling, residual, highest_order, cost);
  // The steep edge of a filter takes many lags.
  const Index further = std::min(kSteep * highest_order, sampling.size() / 8);
  if (highest_order > 1 && 4 * lagged.noise->order() > 3 * highest_order &&
      further > highest_order) {
    lagged = best_autoregression(context, sampling, residual, further, cost);
  }
  if (sampling.regular || (sampling.position.empty() && sampling.weight.size() == 0)) return lagged;
  // Relaxation makes neighbours alike. If they are not, by even a standard error, it cannot win.
  const Index n = sampling.size();
  const Vec<Scalar> weighted = Noise<Scalar>().whitened(sampling, residual);
  const double alike = std::real(weighted.head(n - 1).dot(weighted.tail(n - 1)));
  if (alike * std::sqrt(kParts<Scalar> * n) <= weighted.squaredNorm()) return lagged;
  const Colour<Scalar> relaxing = best_relaxation(sampling, residual, cost);
  return relaxing.cost < lagged.cost ? relaxing : lagged;
}

template struct Noise<double>;
template struct Noise<Complex>;
template Colour<double> best_colour(Context&, const Sampling&, const Vector&, Index,
                                    const NoiseCost&);
template Colour<Complex> best_colour(Context&, const Sampling&, const Vec<Complex>&, Index,
                                     const NoiseCost&);

}  // namespace modelorder::sinusoids
