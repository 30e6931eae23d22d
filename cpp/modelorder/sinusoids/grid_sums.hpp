// The sums of model.hpp on a regular sampling, without forming the columns.
#pragma once

#include "modelorder/sinusoids/model.hpp"

namespace modelorder::sinusoids {

// With n = b B + j, a waveform is the product of a table over j and one over b. So a pass over
// the record is a matrix product, and no phase drifts.
template <typename Scalar>
class WaveTables {
 public:
  WaveTables(const Sampling& sampling, const Tones& tones);

  // The sum of the tones at each sample.
  Vec<Scalar> synthesise(Context& context) const;
  // The products of x with the tones' 4 k columns.
  Vector correlate(Context& context, const Vec<Scalar>& x) const;

 private:
  const Sampling& sampling_;
  const Tones& tones_;
  Index width_, blocks_;
  Matrix within_;       // e, i e for each tone, then j e, i j e
  Matrix real_, imag_;  // e at the start of each block, a column for each tone
};

// The Gram matrix of the whitened columns.
template <typename Scalar>
Matrix closed_form_gram(Context& context, const Sampling& sampling, const Model<Scalar>& model);

}  // namespace modelorder::sinusoids
