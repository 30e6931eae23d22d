// The default rule for nested models. A useless step lowers the residual energy by a ratio that is
// exactly Beta(nu/2, d/2), whatever the units; a real one by Beta(a, d/2). Order k says that step k
// is real, that later ones are useless, and that each earlier one is useless with chance `gap`.
#pragma once

#include "modelorder/base/context.hpp"

namespace modelorder::nested {

struct StepPrior {
  double shape;  // a for the first step
  double fade;   // a falls with this power of the energy left
  double gap;
};
inline constexpr Fitted kFade{"nested.fade", 0.25};

class StepRule {
 public:
  // Step j adds added[j] real parameters, perhaps none, and leaves left[j] degrees of freedom.
  StepRule(Array added, Array left, StepPrior prior);

  // ln of the evidence for each order against order 0, from ln of the energy that each leaves.
  // Orders past the end of `log_energies` are not scored.
  Vector log_evidence(const Array& log_energies) const;

 private:
  Array added_, left_, null_;
  StepPrior prior_;
};

// Raises energies to `floor`, and drops the orders after the first to reach it.
Array floored(const Array& energies, double floor);

}  // namespace modelorder::nested
