// What a series family knows about each candidate. The criteria themselves are applied in Python.
#pragma once

#include "modelorder/base/types.hpp"

namespace modelorder {

struct Candidates {
  Vector log_likelihood;   // maximised; -inf for an order that is ruled out
  Vector n_parameters;     // real ones, those of the noise included
  Vector map_penalty;      // Djuric's closed form for the family
  Vector log_determinant;  // of the information matrix, for his eq. 14
  Vector scores;           // under the default rule
  Index n_samples = 0;
  bool exact = false;  // the last one scored leaves only rounding error

  void resize(Index n_orders) {
    log_likelihood.setConstant(n_orders, -kInfinity);
    scores.setConstant(n_orders, kInfinity);
    n_parameters = map_penalty = log_determinant = Vector::Zero(n_orders);
  }
};

}  // namespace modelorder
