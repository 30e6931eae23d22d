#include "modelorder/base/special.hpp"
#include "modelorder/rank/bayesian.hpp"

namespace modelorder::rank {
namespace {

constexpr int kMostVariationalSweeps = 1000;
constexpr double kBoundTolerance = 1e-4;
// Shape and rate of the Gamma priors on the precisions.
constexpr double kShape = 1, kRate = 1;

// Sums logarithms through a running product.
class LogSum {
 public:
  void add(double value) {
    product_ *= value;
    if (product_ > 1e-100 && product_ < 1e100) return;
    total_ += std::log(product_);
    product_ = 1;
  }
  double value() const { return total_ + std::log(product_); }

 private:
  double total_ = 0, product_ = 1;
};

// q(U) is a matrix von Mises-Fisher law with singular values f and mean (eigenvectors) diag(g). Its
// log normaliser is taken in Laplace's form, in which y, e and M are as below. Calls report(F).
template <typename Report>
double maximise_bound(const Scaled& problem, double tolerance, const Report& report) {
  const Index m = problem.x.size();
  const double k = problem.weight, c = problem.c, h = c * problem.n, kn = k * problem.n;
  const double fixed = -kn * problem.log_unit + k * m +
                       (m + 1) * (kShape * std::log(kRate) - log_gamma(kShape)) +
                       m * log_gamma(kShape + k) + log_gamma(kShape + kn);
  Eigen::ArrayXXd work(m, 8);
  double *lambda = work.col(0).data(), *g = work.col(1).data(), *p = work.col(2).data(),
         *f = work.col(3).data();
  double *y = work.col(4).data(), *e = work.col(5).data(), *slope = work.col(6).data(),
         *pull = work.col(7).data();
  const double* x = problem.x.data();
  work.col(0) = problem.start();
  work.col(1) = 1;
  double noise = 1, bound = -kInfinity;
  for (int sweep = 0; sweep < kMostVariationalSweeps; ++sweep) {
    const double gain = 2 * k / noise;
    for (Index i = 0; i < m; ++i) {
      p[i] = lambda[i] / (lambda[i] + noise);
      f[i] = gain * x[i] * p[i] * g[i];
      const double r = std::sqrt(h * h + f[i] * f[i]), inverse = 1 / (r * (h + r));
      y[i] = f[i] * r * inverse;
      e[i] = 2 * h * r * inverse;
      slope[i] = 2 * h * y[i] * inverse;
      pull[i] = 0;
    }
    LogSum of_e, of_own, of_pairs, of_variances, of_rates;
    for (Index i = 0; i < m; ++i) {
      double sum = 0;
      for (Index j = 0; j < i; ++j) {
        const double both = e[i] + e[j] - e[i] * e[j], inverse = c / both;
        sum += y[j] * y[j] * inverse;
        pull[j] += y[i] * y[i] * inverse;
        of_pairs.add(both);
      }
      pull[i] += sum + y[i] * y[i] / (e[i] * (2 - e[i]));
      of_own.add(e[i] * (2 - e[i]));
      of_e.add(e[i]);
    }
    double divergence = c * of_pairs.value() + of_own.value() / 2 - h * of_e.value(),
           left = problem.n - m;
    for (Index i = 0; i < m; ++i) {
      const double delta = slope[i] * pull[i], w = p[i] * g[i], variance = p[i] * noise;
      const double rate = kRate + k * (variance + w * w * x[i]);
      g[i] = y[i] + delta;
      if (g[i] < 1e-100) g[i] = 0;  // a surplus component fades into the slow subnormal numbers
      divergence += f[i] * delta;
      left += x[i] * (abs2(g[i] - w) + e[i] - delta * (2 * y[i] + delta)) + variance;
      lambda[i] = rate * (1 / (kShape + k));
      of_variances.add(variance);
      of_rates.add(rate);
    }
    const double noise_rate = kRate + k * left, before = bound;
    bound = fixed + k * of_variances.value() - divergence - (kShape + k) * of_rates.value() -
            (kShape + kn) * std::log(noise_rate);
    noise = noise_rate / (kShape + kn);
    report(bound);
    if (m == 0 || !(std::abs(bound - before) >= tolerance)) break;
  }
  return bound;
}

}  // namespace

Scaled::Scaled(const Spectrum& spectrum, Index order)
    : n(spectrum.dimension),
      c(spectrum.c()),
      weight(c * spectrum.freedom),
      log_volume(0),
      n_parameters(spectrum.n_parameters(order)) {
  const double unit = spectrum.values.tail(spectrum.values.size() - order).sum() / (n - order);
  x = spectrum.values.head(order) / unit;
  log_unit = std::log(kPi * unit / c) + 2 * std::log(spectrum.unit);
  log_share = std::log(unit * n / spectrum.values.sum());
  for (Index k = 1; k <= order; ++k) log_volume += spectrum.log_volume_step(k);
}

Vector variational_bayes(Context& context, const Spectrum& spectrum, Index count) {
  Vector scores(count);
  for (Index m = 0; m < count; ++m) {
    context.checkpoint();
    scores[m] = -maximise_bound({spectrum, m}, kBoundTolerance, [&](double) {
      if (m > 100) context.checkpoint();
    });
  }
  return scores;
}

Vector variational_trace(const Spectrum& spectrum, Index order, double tolerance) {
  std::vector<double> bounds;
  maximise_bound({spectrum, order}, tolerance, [&](double bound) { bounds.push_back(bound); });
  return Vector::Map(bounds.data(), length(bounds));
}

}  // namespace modelorder::rank
