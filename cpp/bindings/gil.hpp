// Giving up and retaking the GIL, safely even while the interpreter exits.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace modelorder::bindings {

// Python ends a daemon thread that asks for the GIL while the interpreter exits, by unwinding its
// stack. That would abort in the first destructor that it met, so the thread is parked instead.
template <typename Call>
auto or_parked(const Call& call) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  const auto result = call();
  guard.returned = true;
  return result;
}

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil() {
    or_parked([&] { return PyEval_RestoreThread(state_), true; });
  }

 private:
  PyThreadState* state_;
};

class WithGil {
 public:
  WithGil()
      : state_(or_parked([] {
          while (!Py_IsInitialized()) std::this_thread::sleep_for(std::chrono::hours(1));
          return PyGILState_Ensure();
        })) {}
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

}  // namespace modelorder::bindings
