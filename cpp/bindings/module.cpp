#include "bridge.hpp"

namespace modelorder::bindings {
namespace {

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

// Python code may give up the GIL, and so meet the interpreter's exit.
py::object call(const py::handle& function, const py::handle& argument) {
  PyObject* result = or_parked([&] { return PyObject_CallOneArg(function.ptr(), argument.ptr()); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

// A NumPy view of the core's memory, valid until the call that it is made for returns.
template <typename Scalar>
py::array borrow(const MatRef<Scalar>& matrix) {
  const Index size = sizeof(Scalar);
  return py::array_t<Scalar>({matrix.rows(), matrix.cols()}, {size, size * matrix.outerStride()},
                             matrix.data(), py::none());
}

template <typename Scalar>
Vector numpy_eigen(Mat<Scalar>& matrix, bool vectors) {
  const WithGil acquire;
  const py::module_ linalg = py::module_::import("numpy.linalg");
  if (!vectors) return to_vector(call(linalg.attr("eigvalsh"), borrow<Scalar>(matrix)));
  const py::tuple both = call(linalg.attr("eigh"), borrow<Scalar>(matrix));
  matrix = View<Scalar>(both[1], 2).matrix();
  return to_vector(both[0].cast<py::array>());
}

void numpy_gram(MatRef<double> block, Matrix& sum) {
  const WithGil acquire;
  const py::array columns = borrow<double>(block);
  const py::array gram = call(columns.attr("T").attr("__matmul__"), columns);
  sum += Matrix::Map(static_cast<const double*>(gram.data()), sum.rows(), sum.cols());
}

}  // namespace

void lend_numpy(Context& context) {
  context.primitives = {numpy_gram, numpy_eigen<double>, numpy_eigen<Complex>};
}

std::function<void(Index)> python_poll(const Run& run) {
  return [&progress = run.second](Index done) {
    const WithGil acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!progress.is_none()) call(progress, py::int_(done));
  };
}

}  // namespace modelorder::bindings

PYBIND11_MODULE(MODELORDER_MODULE, module) {
  using namespace modelorder::bindings;
  bind_sinusoids(module);
  bind_rank(module);
  bind_linear(module);
  bind_chirp(module);
}
