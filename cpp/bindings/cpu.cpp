// Tells which build of the core this processor can run. Importing the wrong one would crash.
#include <pybind11/pybind11.h>

PYBIND11_MODULE(_cpu, module) {
  module.attr("built") = MODELORDER_VARIANTS;
#if defined(__x86_64__)
  module.attr("has_avx2") = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  module.attr("has_avx2") = false;
#endif
}
