// Tells which builds of the core this processor can run. Importing another would crash.
#include <Python.h>

#include <string>

PyMODINIT_FUNC PyInit__cpu() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_cpu", {}, -1, {}, {}, {}, {}, {}};
  std::string runnable;  // fastest last
#ifdef MODELORDER_HAS_baseline
  runnable += " baseline";
#endif
#ifdef MODELORDER_HAS_avx2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) runnable += " avx2";
#endif
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "runnable", runnable.c_str())) Py_CLEAR(module);
  return module;
}
