// One call from Python: named arguments in, the GIL released, named arrays out. Only module.cpp
// sees pybind11, which is slow to compile.
#pragma once

#include <array>
#include <stdexcept>

#include "modelorder/base/candidates.hpp"
#include "modelorder/noise/stage.hpp"
#include "modelorder/series/trend.hpp"

namespace modelorder::bindings {

// In a shape: any length will do.
inline constexpr Index kAny = -1;
using Shape = std::initializer_list<Index>;

// An array that the caller keeps, with strides in elements. None gives one whose rows are empty.
template <typename Scalar>
struct View {
  // Of a 1-D array, and of one row of a 2-D array. Both must be contiguous.
  Eigen::Map<const Vec<Scalar>> vector() const { return contiguous(data, 0); }
  Eigen::Map<const Vec<Scalar>> row(Index i) const { return contiguous(data + i * strides[0], 1); }
  // Of a 2-D array, and of one layer of a 3-D array.
  Table<Scalar> matrix() const { return {data, shape[0], shape[1], {strides[1], strides[0]}}; }
  Table<Scalar> layer(Index i) const {
    return {data + i * strides[0], shape[1], shape[2], {strides[2], strides[1]}};
  }
  Eigen::Map<const Vec<Scalar>> contiguous(const Scalar* first, Index axis) const {
    if (shape[axis] > 1 && strides[axis] != 1)
      throw std::invalid_argument("rows must be contiguous");
    return {first, shape[axis]};
  }

  const Scalar* data = nullptr;
  std::array<Index, 3> shape{}, strides{};
};

// A C++ struct as a NumPy record: each field's name, type code and offset.
struct Layout {
  struct Field {
    const char *name, *type;
    std::size_t offset;
  };
  std::vector<Field> fields;
  std::size_t size;
};

class Call {
 public:
  struct Python;
  explicit Call(Python& python) : python_(python) {}

  double number(const char* name) const;
  Index integer(const char* name) const;
  bool flag(const char* name) const { return integer(name) != 0; }
  bool is(const char* name, const char* text) const;
  template <typename Enum>
  Enum choice(const char* name, std::initializer_list<std::pair<const char*, Enum>> all) const {
    for (const auto& [text, value] : all) {
      if (is(name, text)) return value;
    }
    throw std::invalid_argument(std::string("the core does not know this ") + name);
  }

  // An array of exactly this type and shape: nothing is cast, so no imaginary part can vanish.
  template <typename Scalar>
  View<Scalar> array(const char* name, Shape shape) const;
  // It may be absent or None. Of two axes, the first may have one row, which then serves all.
  View<double> optional(const char* name, Shape shape) const;
  // "precision", for each of `rows` and `columns`; one row or one column may serve all.
  View<double> precision(Index rows, Index columns = 1) const;
  // Calls body(Scalar()) for the type of this array.
  template <typename Body>
  void with_scalar(const char* name, const Body& body) const {
    is_complex(name) ? body(Complex()) : body(double());
  }
  // The bytes of a 1-D array of records, and their number.
  std::pair<const void*, Index> records(const char* name, const Layout& layout) const;

  // Runs without the GIL, in a context that has "workers" threads and "overrides", answers Ctrl-C,
  // tells "poll" of its progress, and borrows NumPy's LAPACK.
  void run(const std::function<void(Context&)>& body) const;
  // body(context, row) for each row.
  template <typename Body>
  auto each_row(Index count, const Body& body) const {
    std::vector<std::invoke_result_t<Body, Context&, Index>> results(count);
    run([&](Context& context) {
      context.parallel_for(count, [&](Index row) { results[row] = body(context, row); });
    });
    return results;
  }

  // A new array in the result, in C's order.
  template <typename Scalar>
  Scalar* allocate(const char* name, Shape shape);
  void* allocate(const char* name, Shape shape, const Layout& layout);

  // One member of each result, as an array with a leading axis of rows. Vectors and matrices are
  // padded to the largest with `fill`, and indices with -1.
  template <typename Result, typename Member, typename Owner>
  void put(const char* name, const std::vector<Result>& all, Member Owner::* member,
           double fill = kNan) {
    std::vector<const Member*> values;
    values.reserve(all.size());
    for (const Result& result : all) values.push_back(&(result.*member));
    stack(name, values, fill);
  }
  template <typename Result>
  void put_candidates(const std::vector<Result>& all) {
    put("log_likelihood", all, &Candidates::log_likelihood, -kInfinity);
    put("n_parameters", all, &Candidates::n_parameters, 0);
    put("map_penalty", all, &Candidates::map_penalty, 0);
    put("log_determinant", all, &Candidates::log_determinant, 0);
    put("scores", all, &Candidates::scores, kInfinity);
    put("n_samples", all, &Candidates::n_samples);
  }
  template <typename Result>
  void put_trend_domain(const std::vector<Result>& all) {
    put("middle", all, &TrendDomain::middle);
    put("half_span", all, &TrendDomain::half_span);
  }

 private:
  bool is_complex(const char* name) const;
  template <typename Member>
  void stack(const char* name, const std::vector<const Member*>& values, double fill);

  Python& python_;
};

inline NoiseChoice noise_choice(const Call& call) {
  return call.choice<NoiseChoice>("noise", {{"auto", NoiseChoice::kEither},
                                            {"white", NoiseChoice::kWhite},
                                            {"colored", NoiseChoice::kColored}});
}

// use(context, design, row of "y", its number) for each row. Rows with the same gaps and "sigma" as
// the first share its design; make(context, sampling) builds each.
template <typename Scalar, typename Make, typename Use>
auto with_designs(const Call& call, const View<Scalar>& y, const Make& make, const Use& use) {
  const View<double> sigma = call.optional("sigma", {y.shape[0], y.shape[1]});
  const auto gaps_of = [&](Index row) { return present_rows(as_column<Scalar>(y.row(row))); };
  using Design = std::invoke_result_t<Make, Context&, const Sampling&>;
  std::vector<std::invoke_result_t<Use, Context&, const Design&, VecRef<Scalar>, Index>> results(
      y.shape[0]);
  call.run([&](Context& context) {
    if (results.empty()) return;
    const Sampling first(y.shape[1], gaps_of(0), {kNone, sigma.row(0)});
    const Design shared = make(context, first);
    context.parallel_for(y.shape[0], [&](Index row) {
      if (row == 0 || (sigma.strides[0] == 0 && gaps_of(row) == first.source)) {
        results[row] = use(context, shared, y.row(row), row);
      } else {
        const Sampling own(y.shape[1], gaps_of(row), {kNone, sigma.row(row)});
        results[row] = use(context, make(context, own), y.row(row), row);
      }
    });
  });
  return results;
}

// What the module holds. A family's file adds to it, through the macros.
inline std::map<std::string, void (*)(Call&)> functions;
inline std::map<std::string, Index> constants;

#define MODELORDER_FUNCTION(name)                           \
  void name(Call&);                                         \
  const auto name##_entry = functions.emplace(#name, name); \
  void name(Call& call)
#define MODELORDER_CONSTANT(name, value) const auto name = constants.emplace(#name, value)

}  // namespace modelorder::bindings
