// Threads, interruption, progress and calibration's overrides, for one call into the core.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "modelorder/base/types.hpp"

namespace modelorder {

// Faster routines for large matrices, supplied by the host. An empty member means Eigen.
struct Primitives {
  // Adds block' block to `sum`.
  std::function<void(MatRef<double> block, Matrix& sum)> add_gram;
  // Ascending eigenvalues of a Hermitian matrix, which its eigenvectors replace if asked for.
  std::function<Vector(Matrix& matrix, bool vectors)> real_eigen;
  std::function<Vector(Mat<Complex>& matrix, bool vectors)> complex_eigen;
};

// A constant that `python -m calibration fit` regenerates, and a step of a rule that
// `python -m calibration ablate` switches off. Both commands find them by these declarations.
struct Fitted {
  const char* name;
  double value;
};
struct Step {
  const char* name;
};

class Context {
 public:
  // `poll` runs on the constructing thread about every 50 ms, with the number of finished items
  // of the outermost loop. It may throw to abandon the call.
  explicit Context(int workers = 1, std::function<void(Index)> poll = {});

  // Long computations call this between steps; it throws once the call has been abandoned.
  void checkpoint();

  // Outside a loop of several items, `poll` is given this count instead.
  void report(Index count) {
    if (!looping_) finished_ = count;
  }

  // Runs body(0) ... body(count - 1), in no fixed order. Threads start only once the work has
  // proved long enough to repay them. A loop inside a loop of several items runs serially.
  void parallel_for(Index count, const std::function<void(Index)>& body);

  double value(Fitted constant) const {
    const auto other = overrides.find(constant.name);
    return other == overrides.end() ? constant.value : other->second;
  }
  bool takes(Step step) const { return value({step.name, 1}) != 0; }

  Primitives primitives;
  std::map<std::string, double, std::less<>> overrides;

 private:
  using Clock = std::chrono::steady_clock;

  int workers_;
  std::function<void(Index)> poll_;
  std::thread::id owner_;
  Clock::time_point last_poll_;
  std::atomic<bool> looping_{false};
  std::atomic<bool> abandoned_{false};
  std::atomic<Index> finished_{0};
};

}  // namespace modelorder
