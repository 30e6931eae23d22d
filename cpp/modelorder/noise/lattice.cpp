#include "modelorder/noise/lattice.hpp"

#include <optional>

namespace modelorder {
namespace {

// Lag products square the condition number. Once the error energy falls below this share of the
// record's, they have fewer than eight digits left.
constexpr double kProductsReach = 1e-7;
// Keeps a perfectly predictable record just inside the stable filters.
constexpr double kLargestReflection = 1 - 1e-14;
constexpr Index kCacheBlock = 2048;

// Collects the orders as Burg's recursion produces them.
template <typename Scalar>
class Recursion {
 public:
  Recursion(Index max_order, double energy)
      : lattice{Vec<Scalar>(max_order), Vector(max_order + 1), Vector::Zero(max_order + 1)} {
    lattice.energy[0] = energy;
  }

  // f and b are the forward and backward errors one order below; `first` is the forward error
  // that this order can no longer form.
  Scalar step(Index order, Scalar fb, double ff, double bb, Scalar first) {
    Scalar k = -2.0 * fb / (ff + bb + kTiny);
    if (abs2(k) > abs2(kLargestReflection)) k *= kLargestReflection / std::abs(k);
    const double kept = 1 - abs2(k);
    start_up_ = (start_up_ + abs2(first)) * kept;
    const double forward = ff + abs2(k) * bb + 2 * std::real(conj(k) * fb);
    lattice.reflection[order - 1] = k;
    lattice.energy[order] = start_up_ + std::max(forward, kEpsilon * ff);
    lattice.log_determinant[order] = lattice.log_determinant[order - 1] - order * std::log(kept);
    return k;
  }

  Lattice<Scalar> lattice;

 private:
  double start_up_ = 0;
};

template <typename Scalar>
void advance(Scalar* __restrict forward, Scalar* __restrict backward, Index count, Scalar k) {
  for (Index i = 0; i < count; ++i) {
    const Scalar f = forward[i], b = backward[i];
    forward[i] = f + k * b;
    backward[i] = b + conj(k) * f;
  }
}

// At order m, forward[t] pairs with backward[t - m]: the backward errors never move in memory.
template <typename Scalar>
Lattice<Scalar> direct_burg(Context& context, VecRef<Scalar> x, Index max_order,
                            const Indices& history) {
  Recursion<Scalar> recursion(max_order, x.squaredNorm());
  Vec<Scalar> forward = x, backward = x;
  for (Index m = 1; m <= max_order; ++m) {
    context.checkpoint();
    const Index count = std::max<Index>(x.size() - m, 0);
    for (Index t = m; t < length(history); ++t) {
      if (history[t] < m) forward[t] = backward[t - m] = 0;
    }
    const Scalar k = recursion.step(
        m, backward.head(count).dot(forward.tail(count)), forward.tail(count).squaredNorm(),
        backward.head(count).squaredNorm(), m <= x.size() ? forward[m - 1] : Scalar(0));
    advance(forward.tail(count).data(), backward.data(), count, k);
  }
  return std::move(recursion.lattice);
}

// Sums over the record padded with zeros follow from the lag products. Burg's are those less the
// terms that touch the padding, which a short lattice over the two ends supplies.
template <typename Scalar>
std::optional<Lattice<Scalar>> burg_from_products(Context& context, VecRef<Scalar> x, Index p) {
  const Vec<Scalar> products = lag_products<Scalar>(context, x, p);
  const double energy = std::real(products[0]);
  Recursion<Scalar> recursion(p, energy);
  // crossed[p + l] is the product of the forward error with x delayed by l.
  Vec<Scalar> crossed(2 * p + 1), filter = Vec<Scalar>::Unit(p + 1, 0), forward(3 * p);
  crossed << products.tail(p).reverse().conjugate(), products;
  forward << x.tail(p), Vec<Scalar>::Zero(p), x.head(p);
  Vec<Scalar> backward = forward;
  for (Index m = 1; m <= p; ++m) {
    double ff = std::real(filter.head(m).dot(crossed.segment(p, m))), bb = ff;
    Scalar fb = filter.head(m).reverse().cwiseProduct(crossed.segment(p + 1, m)).sum();
    for (const Index edge : {p, 2 * p}) {
      ff -= forward.segment(edge, m).squaredNorm();
      bb -= backward.segment(edge - m, m).squaredNorm();
      fb -= backward.segment(edge - m, m).dot(forward.segment(edge, m));
    }
    const Scalar k = recursion.step(m, fb, ff, bb, forward[2 * p + m - 1]);
    step_up(filter, m, k);
    if (!(recursion.lattice.energy[m] > kProductsReach * energy * filter.squaredNorm())) return {};
    advance(forward.data() + m, backward.data(), 3 * p - m, k);
    for (Index i = m, j = 2 * p; i <= j; ++i, --j) {
      const Scalar low = crossed[i], high = crossed[j];
      crossed[i] = low + k * conj(high);
      crossed[j] = high + k * conj(low);
    }
  }
  return std::move(recursion.lattice);
}

}  // namespace

template <typename Scalar>
Vec<Scalar> lag_products(Context& context, VecRef<Scalar> x, Index max_lag) {
  Vec<Scalar> products = Vec<Scalar>::Zero(max_lag + 1);
  for (Index block = 0; block < x.size(); block += kCacheBlock) {
    context.checkpoint();
    const Index end = std::min(block + kCacheBlock, x.size());
    for (Index lag = 0; lag <= std::min(max_lag, end - 1); ++lag) {
      const Index first = std::max(block, lag);
      products[lag] += x.segment(first - lag, end - first).dot(x.segment(first, end - first));
    }
  }
  return products;
}

template <typename Scalar>
Lattice<Scalar> burg(Context& context, VecRef<Scalar> x, Index max_order, const Indices& history) {
  if (history.empty() && x.size() > 16 * max_order) {
    if (auto lattice = burg_from_products<Scalar>(context, x, max_order))
      return *std::move(lattice);
  }
  return direct_burg<Scalar>(context, x, max_order, history);
}

template <typename Scalar>
Vec<Scalar> levinson(VecRef<Scalar> covariances) {
  const Index p = covariances.size() - 1;
  Vec<Scalar> reflection(p), filter = Vec<Scalar>::Unit(p + 1, 0);
  double variance = std::real(covariances[0]) + kTiny;
  for (Index m = 1; m <= p; ++m) {
    Scalar k = -filter.head(m).cwiseProduct(covariances.segment(1, m).reverse()).sum() / variance;
    if (std::abs(k) > kLargestReflection) k *= kLargestReflection / std::abs(k);
    reflection[m - 1] = k;
    step_up(filter, m, k);
    variance = variance * (1 - abs2(k)) + kTiny;
  }
  return reflection;
}

template <typename Scalar>
Vec<Scalar> autocovariances(VecRef<Scalar> reflection, Index max_lag) {
  const Index p = reflection.size();
  Vec<Scalar> values(max_lag + 1), filter = Vec<Scalar>::Unit(p + 1, 0);
  values[0] = 1 / (1 - reflection.array().abs2()).prod();
  for (Index lag = 1; lag <= max_lag; ++lag) {
    const Index m = std::min(lag, p);
    if (lag <= p) step_up(filter, lag, reflection[lag - 1]);
    values[lag] = -filter.segment(1, m).cwiseProduct(values.segment(lag - m, m).reverse()).sum();
    if (abs2(values[lag]) < kTiny) values[lag] = 0;  // subnormal numbers are slow
  }
  return values;
}

MODELORDER_REAL_AND_COMPLEX(lag_products);
MODELORDER_REAL_AND_COMPLEX(burg);
MODELORDER_REAL_AND_COMPLEX(levinson);
MODELORDER_REAL_AND_COMPLEX(autocovariances);

}  // namespace modelorder
