#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include "bridge.hpp"
#include "gil.hpp"

namespace py = pybind11;

namespace modelorder::bindings {

struct Call::Python {
  const py::kwargs& arguments;
  py::dict result{};

  // An argument that was not given is None.
  py::handle operator[](const char* name) const {
    PyObject* value = PyDict_GetItemString(arguments.ptr(), name);
    return value ? value : Py_None;
  }
};

namespace {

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
View<Scalar> view_of(const py::handle& given, Shape shape, bool may_share = false) {
  View<Scalar> view;
  const auto values = py::reinterpret_borrow<py::array>(given);
  if (!py::isinstance<py::array_t<Scalar>>(given) || values.ndim() != length(shape))
    throw py::type_error("the core was handed an array of the wrong type or shape");
  view.data = static_cast<const Scalar*>(values.data());
  for (Index axis = 0; axis < values.ndim(); ++axis) {
    const Index wanted = shape.begin()[axis], own = values.shape(axis);
    const bool serves_all = may_share && axis == 0 && values.ndim() == 2 && own == 1;
    if (wanted != kAny && wanted != own && !serves_all)
      throw std::invalid_argument("the core was handed arrays of unequal length");
    view.shape[axis] = wanted == kAny ? own : wanted;
    view.strides[axis] = serves_all ? 0 : values.strides(axis) / Index(sizeof(Scalar));
  }
  return view;
}

template <typename Scalar>
Vector numpy_eigen(Mat<Scalar>& matrix, bool vectors) {
  const WithGil acquire;
  const py::module_ linalg = py::module_::import("numpy.linalg");
  const py::object found = call(linalg.attr(vectors ? "eigh" : "eigvalsh"), borrow<Scalar>(matrix));
  if (!vectors) return view_of<double>(found, {kAny}).vector();
  const py::tuple both = found;
  matrix = view_of<Scalar>(both[1], {kAny, kAny}).matrix();
  return view_of<double>(both[0], {kAny}).vector();
}

void numpy_gram(MatRef<double> block, Matrix& sum) {
  const WithGil acquire;
  const py::array columns = borrow<double>(block);
  const py::array gram = call(columns.attr("T").attr("__matmul__"), columns);
  sum += Matrix::Map(static_cast<const double*>(gram.data()), sum.rows(), sum.cols());
}

const py::dtype& dtype_of(const Layout& layout) {
  // Never freed, as that could happen after the interpreter has gone. The GIL guards it.
  static auto& known = *new std::map<const Layout*, py::dtype>;
  if (const auto found = known.find(&layout); found != known.end()) return found->second;
  py::list names, types, offsets;
  for (const auto& [name, type, offset] : layout.fields) {
    names.append(name);
    types.append(type);
    offsets.append(offset);
  }
  return known.emplace(&layout, py::dtype(names, types, offsets, layout.size)).first->second;
}

}  // namespace

double Call::number(const char* name) const { return python_[name].cast<double>(); }

Index Call::integer(const char* name) const { return python_[name].cast<Index>(); }

bool Call::is(const char* name, const char* text) const {
  return python_[name].cast<std::string_view>() == text;
}

bool Call::is_complex(const char* name) const {
  return py::isinstance<py::array_t<Complex>>(python_[name]);
}

template <typename Scalar>
View<Scalar> Call::array(const char* name, Shape shape) const {
  if (python_[name].is_none()) throw py::type_error(std::string("the core needs ") + name);
  return view_of<Scalar>(python_[name], shape);
}

View<double> Call::optional(const char* name, Shape shape) const {
  return python_[name].is_none() ? View<double>() : view_of<double>(python_[name], shape, true);
}

View<double> Call::precision(Index rows, Index columns) const {
  const View<double> given = optional("precision", {rows, kAny});
  return given.shape[1] == 1 ? given : optional("precision", {rows, columns});
}

std::pair<const void*, Index> Call::records(const char* name, const Layout& layout) const {
  const py::array values = python_[name].cast<py::array>();
  if (!values.dtype().equal(dtype_of(layout)) || !(values.flags() & py::array::c_style))
    throw py::type_error("the core was handed records of the wrong type");
  return {values.data(), values.size()};
}

void Call::run(const std::function<void(Context&)>& body) const {
  const py::handle poll = python_["poll"], overrides = python_["overrides"];
  Context context(python_["workers"].is_none() ? 1 : integer("workers"), [&](Index done) {
    const WithGil acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!poll.is_none()) call(poll, py::int_(done));
  });
  context.primitives = {numpy_gram, numpy_eigen<double>, numpy_eigen<Complex>};
  if (!overrides.is_none()) {
    for (const auto& [name, value] : overrides.cast<py::dict>())
      context.overrides[name.cast<std::string>()] = value.cast<double>();
  }
  const WithoutGil release;
  body(context);
}

template <typename Scalar>
Scalar* Call::allocate(const char* name, Shape shape) {
  py::array_t<Scalar> values(shape);
  python_.result[name] = values;
  return values.mutable_data();
}

void* Call::allocate(const char* name, Shape shape, const Layout& layout) {
  py::array values(dtype_of(layout), shape);
  python_.result[name] = values;
  return values.mutable_data();
}

template <typename Member>
void Call::stack(const char* name, const std::vector<const Member*>& values, double fill) {
  const Index count = length(values);
  if constexpr (std::is_arithmetic_v<Member>) {
    Member* out = allocate<Member>(name, {count});
    for (const Member* value : values) *out++ = *value;
  } else if constexpr (std::is_same_v<Member, Indices>) {
    Index longest = 0;
    for (const Member* value : values) longest = std::max(longest, length(*value));
    Index* out = allocate<Index>(name, {count, longest});
    for (const Member* value : values)
      out = std::fill_n(std::copy(value->begin(), value->end(), out), longest - length(*value), -1);
  } else {
    using Scalar = typename Member::Scalar;
    Index rows = 0, columns = Member::IsVectorAtCompileTime;
    for (const Member* value : values) {
      rows = std::max(rows, value->rows());
      columns = std::max(columns, value->cols());
    }
    Scalar* out = Member::IsVectorAtCompileTime ? allocate<Scalar>(name, {count, rows})
                                                : allocate<Scalar>(name, {count, rows, columns});
    for (const Member* value : values) {
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j)
          *out++ = i < value->rows() && j < value->cols() ? value->coeff(i, j) : Scalar(fill);
      }
    }
  }
}

template View<double> Call::array(const char*, Shape) const;
template View<Complex> Call::array(const char*, Shape) const;
template View<Index> Call::array(const char*, Shape) const;
template double* Call::allocate(const char*, Shape);
template Complex* Call::allocate(const char*, Shape);
template Index* Call::allocate(const char*, Shape);
template void Call::stack(const char*, const std::vector<const bool*>&, double);
template void Call::stack(const char*, const std::vector<const Index*>&, double);
template void Call::stack(const char*, const std::vector<const double*>&, double);
template void Call::stack(const char*, const std::vector<const Indices*>&, double);
template void Call::stack(const char*, const std::vector<const Vector*>&, double);
template void Call::stack(const char*, const std::vector<const Matrix*>&, double);
template void Call::stack(const char*, const std::vector<const Vec<Complex>*>&, double);
template void Call::stack(const char*, const std::vector<const Mat<Complex>*>&, double);

}  // namespace modelorder::bindings

PYBIND11_MODULE(MODELORDER_MODULE, module) {
  using namespace modelorder::bindings;
  for (const auto& [name, value] : constants) module.attr(name.c_str()) = value;
  for (const auto& [name, function] : functions) {
    module.def(name.c_str(), [function = function](const py::kwargs& arguments) {
      Call::Python python{arguments};
      Call call(python);
      function(call);
      return python.result;
    });
  }
}
