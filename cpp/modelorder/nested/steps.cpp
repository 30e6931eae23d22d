#include "modelorder/nested/steps.hpp"

#include "modelorder/base/special.hpp"

namespace modelorder::nested {

StepRule::StepRule(Array added, Array left, StepPrior prior)
    : added_(std::move(added)), left_(std::move(left)), null_(added_.size()), prior_(prior) {
  for (Index j = 0; j < null_.size(); ++j) null_[j] = log_gamma_ratio(left_[j] / 2, added_[j] / 2);
}

Vector StepRule::log_evidence(const Array& log_energies) const {
  const double useless = std::log(prior_.gap), real = std::log1p(-prior_.gap);
  Vector evidence = Vector::Constant(log_energies.size(), -kInfinity);
  evidence[0] = 0;
  double earlier = 0;
  for (Index j = 0; j + 1 < log_energies.size(); ++j) {
    if (added_[j] == 0) continue;
    const double a = std::min(
        prior_.shape * std::exp(prior_.fade * (log_energies[j] - log_energies[0])), left_[j] / 4);
    const double factor = (left_[j] / 2 - a) * (log_energies[j] - log_energies[j + 1]) - null_[j] +
                          log_gamma_ratio(a, added_[j] / 2);
    evidence[j + 1] = earlier + factor;
    earlier += log_add(useless, real + factor);
  }
  return evidence;
}

Array floored(const Array& energies, double floor) {
  floor = std::max(floor, kTiny);
  Index count = 1;
  while (count < energies.size() && energies[count - 1] > floor) ++count;
  return energies.head(count).max(floor);
}

}  // namespace modelorder::nested
