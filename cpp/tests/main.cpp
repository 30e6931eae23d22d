#include <cstdio>

#include "check.hpp"

namespace modelorder::tests {
namespace {

std::vector<std::pair<const char*, void (*)()>>& all_tests() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}
int n_checks = 0, n_failed = 0;

}  // namespace

std::mt19937_64 engine;

Test::Test(const char* name, void (*body)()) { all_tests().emplace_back(name, body); }

void check_small(const std::string& what, double error, double tolerance) {
  ++n_checks;
  if (std::abs(error) <= tolerance) return;
  ++n_failed;
  std::printf("  FAILED %s: %g is beyond %g\n", what.c_str(), error, tolerance);
}

}  // namespace modelorder::tests

int main() {
  using namespace modelorder::tests;
  for (const auto& [name, body] : all_tests()) {
    std::printf("%s\n", name);
    engine.seed();
    body();
  }
  std::printf("%d of %d checks failed\n", n_failed, n_checks);
  return n_failed > 0 || n_checks == 0;
}
