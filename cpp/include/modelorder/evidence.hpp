// What a series family knows about each order. The criteria themselves are applied in Python.
#pragma once

#include "modelorder/types.hpp"

namespace modelorder {

struct Evidence {
  Vector log_likelihood;   // maximised; -inf for an order that is ruled out
  Vector n_parameters;     // real ones, those of the noise included
  Vector map_penalty;      // Djuric's closed form for the family
  Vector log_determinant;  // of the information matrix, for his eq. 14
  Vector scores;           // under the default rule
  Index n_samples = 0;

  void resize(Index n_orders) {
    log_likelihood.setConstant(n_orders, -kInfinity);
    scores.setConstant(n_orders, kInfinity);
    n_parameters = map_penalty = log_determinant = Vector::Zero(n_orders);
  }
};

// The relative rounding error of the type that each column came in.
struct Precision {
  Vector each{};  // one entry may serve all, and none means double precision

  double operator[](Index column) const {
    return each.size() ? each[std::min(column, each.size() - 1)] : kEpsilon;
  }
  double coarsest() const { return each.size() ? each.maxCoeff() : kEpsilon; }
};

// A residual this small beside the data, in norm, is rounding error. `precision` is that of the
// type that the data came in.
inline double rounding_share(double precision) { return std::max(32 * kEpsilon, precision); }

}  // namespace modelorder
