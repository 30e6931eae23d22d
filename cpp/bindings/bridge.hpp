// What all the bindings share: arrays in, the GIL released, arrays out.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "modelorder/evidence.hpp"
#include "modelorder/parallel.hpp"

namespace modelorder::bindings {

namespace py = pybind11;
using namespace pybind11::literals;

// The number of threads, and None or a function that takes the number of rows done.
using Run = std::pair<int, py::object>;

// Calls body(Scalar()) for the array's own type. Nothing is cast, so no imaginary part can vanish.
template <typename Body>
auto with_scalar(const py::array& values, const Body& body) {
  if (py::isinstance<py::array_t<Complex>>(values)) return body(Complex());
  return body(double());
}

// An array of exactly this type and number of axes, with strides in elements.
template <typename Scalar>
class View {
 public:
  View(const py::array& values, Index n_axes) {
    if (!py::isinstance<py::array_t<Scalar>>(values) || values.ndim() != n_axes) {
      throw py::type_error("the core was handed an array of the wrong type or shape");
    }
    data_ = static_cast<const Scalar*>(values.data());
    for (Index axis = 0; axis < n_axes; ++axis) {
      shape[axis] = values.shape(axis);
      strides_[axis] = values.strides(axis) / Index(sizeof(Scalar));
    }
  }

  // Of a 1-D array, and of one row of a 2-D array. Both must be contiguous.
  Eigen::Map<const Vec<Scalar>> vector() const { return contiguous(data_, 0); }
  Eigen::Map<const Vec<Scalar>> row(Index i) const {
    return contiguous(data_ + i * strides_[0], 1);
  }
  // Of a 2-D array, and of one layer of a 3-D array.
  Table<Scalar> matrix() const { return {data_, shape[0], shape[1], {strides_[1], strides_[0]}}; }
  Table<Scalar> layer(Index i) const {
    return {data_ + i * strides_[0], shape[1], shape[2], {strides_[2], strides_[1]}};
  }

  Index shape[3] = {};

 private:
  Eigen::Map<const Vec<Scalar>> contiguous(const Scalar* first, Index axis) const {
    if (shape[axis] > 1 && strides_[axis] != 1)
      throw std::invalid_argument("rows must be contiguous");
    return {first, shape[axis]};
  }

  const Scalar* data_;
  Index strides_[3] = {};
};

// A copy of a 1-D array; None gives an empty one.
inline Vector to_vector(const std::optional<py::array>& values) {
  return values ? Vector(View<double>(*values, 1).vector()) : Vector();
}

inline void check_length(Index found, Index wanted) {
  if (found != wanted) throw std::invalid_argument("the core was handed arrays of unequal length");
}

// A number for each of `count` things, from an array that may hold one for all.
inline Vector one_each(const py::array& values, Index count) {
  const Vector given = to_vector(values);
  if (given.size() == 1) return Vector::Constant(count, given[0]);
  check_length(given.size(), count);
  return given;
}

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

// A context that answers Ctrl-C, reports progress, and lends NumPy's LAPACK to the core.
void lend_numpy(Context& context);
std::function<void(Index)> python_poll(const Run& run);

// Runs body(context) without the GIL.
template <typename Body>
auto released(const Run& run, const Body& body) {
  Context context(run.first, python_poll(run));
  lend_numpy(context);
  const WithoutGil release;
  return body(context);
}

// body(context, row) for each row, without the GIL.
template <typename Body>
auto each_row(const Run& run, Index count, const Body& body) {
  std::vector<std::invoke_result_t<Body, Context&, Index>> results(count);
  released(run, [&](Context& context) {
    context.parallel_for(count, [&](Index row) { results[row] = body(context, row); });
  });
  return results;
}

// One member of each result as an array with a leading axis of rows. Vectors and matrices are
// padded to the largest with `fill`.
template <typename Result, typename Member, typename Owner>
py::array stack(const std::vector<Result>& results, Member Owner::* member, double fill = kNan) {
  const Index count = length(results);
  if constexpr (std::is_arithmetic_v<Member> || std::is_same_v<Member, Complex>) {
    py::array_t<Member> values(count);
    Member* out = values.mutable_data();
    for (const Result& result : results) *out++ = result.*member;
    return values;
  } else if constexpr (std::is_same_v<Member, Indices>) {
    Index longest = 0;
    for (const Result& result : results) longest = std::max(longest, length(result.*member));
    py::array_t<Index> values({count, longest});
    Index* out = values.mutable_data();
    std::fill_n(out, values.size(), -1);
    for (const Result& result : results) {
      std::copy((result.*member).begin(), (result.*member).end(), out);
      out += longest;
    }
    return values;
  } else {
    using Scalar = typename Member::Scalar;
    Index rows = 0, columns = Member::IsVectorAtCompileTime;
    for (const Result& result : results) {
      rows = std::max(rows, (result.*member).rows());
      columns = std::max(columns, (result.*member).cols());
    }
    py::array_t<Scalar> values = Member::IsVectorAtCompileTime
                                     ? py::array_t<Scalar>({count, rows})
                                     : py::array_t<Scalar>({count, rows, columns});
    Scalar* out = values.mutable_data();
    for (const Result& result : results) {
      const Member& value = result.*member;
      if (value.size() < rows * columns) std::fill_n(out, rows * columns, Scalar(fill));
      Mat<Scalar>::Map(out, columns, rows).topLeftCorner(value.cols(), value.rows()) =
          value.transpose();
      out += rows * columns;
    }
    return values;
  }
}

template <typename Result>
py::dict stack_evidence(const std::vector<Result>& all) {
  return py::dict("log_likelihood"_a = stack(all, &Evidence::log_likelihood, -kInfinity),
                  "n_parameters"_a = stack(all, &Evidence::n_parameters, 0),
                  "map_penalty"_a = stack(all, &Evidence::map_penalty, 0),
                  "log_determinant"_a = stack(all, &Evidence::log_determinant, 0),
                  "scores"_a = stack(all, &Evidence::scores, kInfinity),
                  "n_samples"_a = stack(all, &Evidence::n_samples));
}

void bind_sinusoids(py::module_& module);
void bind_rank(py::module_& module);
void bind_linear(py::module_& module);
void bind_chirp(py::module_& module);

}  // namespace modelorder::bindings
