// Refinement of hundreds of tones. Those far apart barely interact, so each block of neighbours
// takes its own Newton step: from the exact gradient, and a curvature summed over a few of the
// samples. A step for all costs O(k N), and is kept only if the exact residual falls.
#pragma once

#include "modelorder/sinusoids/refine.hpp"

namespace modelorder::sinusoids {

// Moves `some` of the model's tones, which lie away from zero and from the Nyquist frequency, and
// keeps `residual` up to date. Returns the number of times that a tone was summed over the record.
template <typename Scalar>
Index refine_blocks(Context& context, const Domain& domain, Model<Scalar>& model,
                    const Indices& some, Vec<Scalar>& residual, Effort effort);

// Sets the entries for `some` of the tones.
template <typename Scalar>
void block_statistics(const Domain& domain, const Model<Scalar>& model, const Indices& some,
                      std::vector<ToneStatistics>& statistics);

}  // namespace modelorder::sinusoids
