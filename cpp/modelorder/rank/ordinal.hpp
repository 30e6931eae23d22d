// Rating items and other columns of a few values. Pearson's correlations of skewed items show
// factors of difficulty, which the scale behind the ratings does not have.
#pragma once

#include "modelorder/rank/observations.hpp"

namespace modelorder::rank {

// Ratings as cuts of a normal variable.
struct Coding {
  Index column;
  std::vector<double> levels;  // ascending
  Array scores;                // the mean of that variable in each, at unit variance
  Array hermite;               // their coefficients on the orthonormal Hermite polynomials, from 1
  double mean, deviation;      // of the ratings
};

// Of the `kept` columns that are ordinal, if there are several, and rows enough. NaN is no level.
std::vector<Coding> codings(const Table<double>& table, const Indices& kept);

// The table with each rating replaced by its score, in the column's own units.
Matrix normal_scores(const Table<double>& table, const std::vector<Coding>& all);

// Replaces the correlations of normal scores by polychoric ones, attenuated again to the scores'
// size. Those keep the latent factors, and a sampling error near 1 / sqrt(N) in every cell.
void make_polychoric(Context& context, Observations<double>& scores,
                     const std::vector<Coding>& all);

}  // namespace modelorder::rank
