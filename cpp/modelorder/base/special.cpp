#include "modelorder/base/special.hpp"

namespace modelorder {

double median(Array values) {
  double* middle = values.data() + values.size() / 2;
  std::nth_element(values.data(), middle, values.data() + values.size());
  return values.size() % 2 ? *middle : (*middle + *std::max_element(values.data(), middle)) / 2;
}

}  // namespace modelorder
