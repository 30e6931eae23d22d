// Times the core's hot loops without Python, beside this machine's arithmetic and memory limits.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "modelorder/autoregression/autoregression.hpp"
#include "modelorder/base/eigenvalues.hpp"
#include "modelorder/base/fft.hpp"
#include "modelorder/base/linalg.hpp"
#include "modelorder/base/random.hpp"
#include "modelorder/chirp/chirp.hpp"
#include "modelorder/noise/lattice.hpp"
#include "modelorder/polynomial/polynomial.hpp"
#include "modelorder/rank/bayesian.hpp"
#include "modelorder/rank/factors.hpp"
#include "modelorder/rank/rank.hpp"
#include "modelorder/sinusoids/sinusoids.hpp"

namespace modelorder {
namespace {

// Results are written here, so that the compiler cannot drop the work.
volatile double sink;

// The median of nine rounds of at least 20 ms.
double seconds(const std::function<double()>& job) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> rounds(9);
  for (double& round : rounds) {
    const Clock::time_point start = Clock::now();
    int calls = 0;
    for (; round < 0.02; ++calls) {
      sink = job();
      round = std::chrono::duration<double>(Clock::now() - start).count();
    }
    round /= calls;
  }
  std::sort(rounds.begin(), rounds.end());
  return rounds[4];
}

// Double-precision operations a second, from twelve independent chains in registers.
double peak_arithmetic() {
  using namespace Eigen::internal;
  using Register = packet_traits<double>::type;
  constexpr int kChains = 12, kSteps = 100000;
  return 2.0 * kChains * kSteps * kPacketWidth / seconds([] {
           const Register factor = pset1<Register>(0.5 + 1e-300 * sink), term = pset1<Register>(1);
           Register chains[kChains];
           for (int j = 0; j < kChains; ++j) chains[j] = pset1<Register>(j);
           for (int step = 0; step < kSteps; ++step) {
             for (Register& chain : chains) chain = pmadd(chain, factor, term);
           }
           double total = 0;
           for (const Register& chain : chains) total += predux(chain);
           return total;
         });
}

double peak_bandwidth() {
  const Vector large = Vector::Ones(1 << 25);
  return 8.0 * large.size() / seconds([&] { return large.sum(); });
}

class Bench {
 public:
  Bench() {
    std::printf("Limits of one core: %.0f GFLOP/s, %.0f GB/s.\n\n", arithmetic_ / 1e9,
                bandwidth_ / 1e9);
    std::printf("| job | microseconds | share of the nearer limit |\n| --- | --- | --- |\n");
  }

  // `operations` and `bytes` are the least that the job needs; zero where that depends on the data.
  void time(const char* name, double operations, double bytes, const std::function<double()>& job) {
    const double took = seconds(job), by_sums = operations / arithmetic_;
    const double by_memory = bytes / bandwidth_;
    std::printf("| %s | %.1f |", name, 1e6 * took);
    if (operations > 0) {
      std::printf(" %.0f%%, %s", 100 * std::max(by_sums, by_memory) / took,
                  by_sums > by_memory ? "arithmetic" : "memory");
    }
    std::printf(" |\n");
  }

  Matrix noise(Index rows, Index columns = 1) {
    return Matrix::NullaryExpr(rows, columns, [&] { return gaussian<double>(engine_); });
  }
  Matrix five_factors(Index rows, Index columns) {
    return product<double>(noise(rows, 5), noise(5, columns)) + noise(rows, columns);
  }

  Context context;

 private:
  double arithmetic_ = peak_arithmetic(), bandwidth_ = peak_bandwidth();
  std::mt19937_64 engine_;
};

void linear_kernels(Bench& bench) {
  const double n = 1e6;
  const Matrix y = bench.noise(n);
  const Vector x = Vector::LinSpaced(n, 0, 1);
  const Sampling even(n);
  const polynomial::Design<double> design(bench.context, x, even, 15, false);
  bench.time("projection residuals, N=1e6, degree 15", 4 * 16 * n, 16 * n,
             [&] { return design.factored->project(bench.context, y.col(0)).coordinates[0]; });
  bench.time("lag products, N=1e6, 100 lags", 2 * 101 * n, 8 * n,
             [&] { return lag_products<double>(bench.context, y.col(0), 100)[0]; });
  autoregression::Options lags;
  lags.max_lag = 100;
  bench.time("autoregression, N=1e6, 100 lags", 2 * 101 * n, 8 * n, [&] {
    return autoregression::select<double>(bench.context, as_table(y), {}, lags).scores[0];
  });
  const Matrix table = bench.noise(1024, 64), columns = bench.noise(400, 200);
  bench.time("Gram matrix, 1024 x 64", 1024 * 64 * 65, 8 * table.size(), [&] {
    Matrix sum = Matrix::Zero(64, 64);
    add_gram(table, sum);
    return sum(0, 0);
  });
  const Matrix gram = inner_product<double>(columns, columns);
  bench.time("log-determinant, 200 x 200", 200 * 200 * 200 / 3.0, 8 * gram.size(),
             [&] { return log_determinant(ridged_cholesky<double>(gram)); });
}

void searches(Bench& bench) {
  // Single precision does two operations in the time of one.
  const LaneTransform transform(512);
  ComplexLanes lanes(512, {FloatLanes::Zero(), FloatLanes::Zero()});
  bench.time("8 Fourier transforms of 512 points", kFloatLanes * 5 * 512 * 9 / 2.0, 0, [&] {
    transform(lanes);
    return lanes[0].re[0];
  });
  const Array t = Array::LinSpaced(4096, 0, 4095);
  Vector y = bench.noise(4096);
  for (int j = 1; j <= 10; ++j) y.array() += (0.28 * j * t + j * j).cos();
  bench.time("sinusoids, default rule, N=4096, 10 tones", 0, 0,
             [&] { return sinusoids::select<double>(bench.context, y, {}, {}).order; });
  bench.time("sinusoids, maximum likelihood at each order", 0, 0, [&] {
    return sinusoids::fit_orders<double>(bench.context, y, {}, {}, {20, true}).log_likelihood[0];
  });
  const Array s = Array::LinSpaced(256, -127.5, 127.5);
  const Vec<Complex> background = bench.noise(256) + Complex(0, 1) * bench.noise(256);
  const Vec<Complex> sweep = background.array() + 2 * (Complex(0, 1) * (s + 0.003 * s * s)).exp();
  bench.time("chirp, N=256", 0, 0,
             [&] { return chirp::select<Complex>(bench.context, sweep, {}).scores[0]; });
  bench.time("chirp, N=256, noise alone", 0, 0,
             [&] { return chirp::select<Complex>(bench.context, background, {}).scores[0]; });
}

void rank_rules(Bench& bench) {
  using namespace rank;
  const Matrix table = bench.five_factors(100, 15), tall = bench.five_factors(1000000, 20);
  const Input<double> input{as_table(table)}, large{as_table(tall)};
  Summary<double> summary;
  bench.time("covariance and eigenvalues, 1e6 x 20", 1e6 * 20 * 21, 8 * tall.size(), [&] {
    summarise(bench.context, &large, 1, false, true, &summary);
    return summary.values[0];
  });
  bench.time("rank, default rule, 100 x 15", 0, 0,
             [&] { return select(bench.context, input).scores[0]; });
  summarise(bench.context, &input, 1, false, true, &summary);
  const Spectrum spectrum{summary.values, 15, 100, 99, 1, summary.unit};
  bench.time("Minka, orders 0 to 9", 0, 0, [&] { return minka(spectrum, 10)[5]; });
  bench.time("EM, orders 0 to 5", 0, 0, [&] {
    return fit_factors(bench.context, as_table(summary.covariance), 5, false).discrepancies[5];
  });
  bench.time("VBEM, orders 0 to 9", 0, 0,
             [&] { return variational_bayes(bench.context, spectrum, 10)[5]; });
  const Harmony harmony{Priors::kLearnt, Form::kRepaired};
  bench.time("BYY by block updates, orders 0 to 9", 0, 0,
             [&] { return byy(bench.context, spectrum, 10, harmony)[5]; });
  bench.time("BYY by gradient, orders 0 to 5", 0, 0,
             [&] { return byy_by_gradient<double>(bench.context, spectrum, 6, harmony)[5]; });
}

}  // namespace
}  // namespace modelorder

int main() {
  modelorder::Bench bench;
  modelorder::linear_kernels(bench);
  modelorder::searches(bench);
  modelorder::rank_rules(bench);
}
