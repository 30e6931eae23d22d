// The published rules that need only the eigenvalues of the sample covariance.
#pragma once

#include <cstdint>

#include "modelorder/base/context.hpp"
#include "modelorder/base/types.hpp"

namespace modelorder::rank {

// A smaller gap between logarithms of eigenvalues is a tie, which no order splits.
inline constexpr double kTie = 1e-10;

struct Spectrum {
  // Descending and positive, of the covariance with divisor `freedom`, in units of `unit` squared.
  // There are min(freedom, dimension); the rest are zero.
  Vector values;
  Index dimension, n_rows, freedom;
  Index parts;  // real numbers in a sample
  double unit;

  double c() const { return parts / 2.0; }
  // The mean of the eigenvalues after the first k, for k = 0 ... count - 1.
  Vector tail_means(Index count) const;
  // Free real parameters of the factor model (Tu and Xu 2010, Table 1; Wax and Kailath 1985).
  double n_parameters(Index k) const {
    return parts == 1 ? dimension * k + 1 - k * (k - 1) / 2.0 : k * (2.0 * dimension - k) + 1;
  }
  // ln of the volume that the k-th orthonormal column adds to the Stiefel manifold.
  double log_volume_step(Index k) const;
};

// sum over j > i of ln(values[i] - values[j]).
double log_repulsion(const Vector& values, Index i);

// The eigenvalues that p x `longer` white noise is expected to have, descending and of mean about
// one: the quantiles of the Marchenko-Pastur law.
Vector noise_quantiles(Index p, double longer);

// What to multiply each of the first `signals` components by, for the least squared error in white
// noise (Gavish and Donoho 2017). It is zero for one within the noise.
Vector shrinkage(const Vector& values, double longer, Index signals);

// Each returns orders 0 ... count - 1, where count is at most the number of eigenvalues.

// The maximised log-likelihood of the factor model in white noise, in closed form.
Vector log_likelihoods(const Spectrum& spectrum, Index count);
Vector parameter_counts(const Spectrum& spectrum, Index count);
// Minka's Laplace approximation of -ln p(data | order) (2000, eq. 30).
Vector minka(const Spectrum& spectrum, Index count);

// Entry k of a test's statistic is about component k + 1, and is positive if that is a signal.
// Kritchman and Nadler (2008), at the 0.5% level, in Tracy-Widom units.
Vector tracy_widom(const Spectrum& spectrum, Index count);
// Gavish and Donoho (2014), for unknown noise: ln of the singular value over its threshold.
Vector gavish_donoho(const Spectrum& spectrum, Index count);
// Ahn and Horenstein (2013): l_k / l_(k+1), with their mock eigenvalue for k = 0. Highest wins.
Vector eigenvalue_ratios(const Spectrum& spectrum, Index count);

// Braeken and van Assen (2017), on correlations: the eigenvalue less its reference.
Vector empirical_kaiser(const Spectrum& spectrum, Index count);
// Onatski (2010): the widest gap between eigenvalues from this one on, less his threshold.
Vector edge_distribution(const Spectrum& spectrum, Index count);

// Velicer (1976): the mean square of the partial correlations that are left by each number of
// principal components of the correlations. Columns of zero variance are left out. Lowest wins.
template <typename Scalar>
Vector mean_partial_correlations(Context& context, const Table<Scalar>& covariance, Index count);

// For Horn's parallel analysis: the 95th percentile of each eigenvalue of the correlation matrix
// of pure noise, over 100 draws.
template <typename Scalar>
Vector noise_percentiles(Context& context, Index freedom, Index dimension, std::uint64_t seed);

}  // namespace modelorder::rank
