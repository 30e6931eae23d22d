#include <stdexcept>

#include "modelorder/base/fft.hpp"
#include "modelorder/chirp/grid.hpp"

namespace modelorder::chirp {
namespace {

// Points of Fourier transform that a default search may cost: the whole cubic cell at 32 samples.
constexpr double kBudget = 1.3e7;
// Bounds are a request, and get more. A window below this share of the usual one sees too little.
constexpr double kBoundedBudget = 40 * kBudget;
constexpr double kLeastWindow = 0.5;
// With this much padding a peak between two bins keeps sinc^2(1 / 3.2), or 72%, of its power.
constexpr double kPadding = 1.6;
// On whole-number times these changes of alpha and beta leave the waveform as it is.
constexpr double kAlphaPeriod = kPi, kBetaPeriod = kPi / 3;

double width(const Interval& interval) { return std::max(interval.second - interval.first, 0.0); }

}  // namespace

Index Region::transform_size(Index length) { return next_power_of_two(kPadding * length); }

Region::Region(Index n_samples, bool is_real, Index degree, const Options& options)
    : degree(degree),
      window(n_samples),
      options_(options),
      is_real_(is_real),
      has_bounds_(is_bounded(0) || is_bounded(1) || is_bounded(2)),
      half_(n_samples / 2.0),
      band_(is_real ? kPi : 2 * kPi) {
  if (degree == 1) return;
  // Most of the work belongs to the cubic search. A real record's is halved by symmetry, which
  // must not buy it a wider one: its aliases are the same.
  const double budget = (has_bounds_ ? kBoundedBudget : kBudget) / (degree == 2 ? 6 : 1);
  whole_cell = true;
  whole_cell =
      cost(n_samples) * (is_real && !has_bounds_ ? 2 : 1) <= budget / (has_bounds_ ? 40 : 1);
  const double least = kLeastWindow * std::min(2 * half_, 16 * std::sqrt(2 * half_));
  while (cost(window) > budget) {
    window -= 2 * (window / 40 + 1);
    if (window < least) {
      throw std::invalid_argument(
          "bounds cover too many sweeps to search in a record this long; narrow those on the "
          "quadratic and cubic terms, or pass a shorter record.");
    }
  }
}

bool Region::is_bounded(Index row) const {
  return row < std::min(degree, options_.bounds.rows()) && !std::isnan(options_.bounds(row, 0));
}

Interval Region::bound(Index row, double offset, double period) const {
  const double low = options_.bounds(row, 0) + offset;
  return {low, std::min(options_.bounds(row, 1) + offset, low + period)};
}

// A real waveform is unchanged by negating its phase, so its top coefficient need not be negative.
Interval Region::betas() const {
  if (degree < 3) return {0, 0};
  if (is_bounded(2)) return bound(2, 0, kBetaPeriod);
  const double limit = whole_cell ? kBetaPeriod / 2 : band_ / (3 * half_ * half_);
  return {is_real_ && !has_bounds_ ? 0 : -limit, limit};
}

Interval Region::alphas(double beta) const {
  if (degree < 2) return {0, 0};
  if (is_bounded(1)) return bound(1, 3 * beta * (options_.shift + middle), kAlphaPeriod);
  // The frequency a s + b s^2, for s from -1 to 1, must range over no more than the band.
  const double b = is_bounded(2) ? 0 : 3 * std::abs(beta) * half_ * half_;
  const double a = 4 * b <= band_ ? band_ / 2 : std::max(2 * (std::sqrt(b * band_) - b), 0.0);
  const double limit = whole_cell ? kAlphaPeriod / 2 : a / (2 * half_);
  const double offset = 3 * beta * middle;
  return {degree == 2 && is_real_ && !has_bounds_ ? 0 : offset - limit, offset + limit};
}

Interval Region::omegas(double alpha, double beta) const {
  const double s = options_.shift + middle;
  if (is_bounded(0)) return bound(0, 2 * alpha * s - 3 * beta * s * s, 2 * kPi);
  return {degree == 1 && is_real_ ? 0 : -kPi, kPi};
}

double Region::volume() const {
  const double of_omega = width(omegas(0, 0));
  if (degree < 3) return of_omega * (degree == 2 ? width(alphas(0)) : 1);
  constexpr int kPoints = 16;
  double total = 0;
  for (int i = 0; i < kPoints; ++i)
    total += width(alphas(betas().first + width(betas()) * (i + 0.5) / kPoints));
  return of_omega * width(betas()) * total / kPoints;
}

double Region::cost(Index length) const {
  const double of_beta = width(betas());
  const double of_alpha = volume() / width(omegas(0, 0)) / (degree == 3 ? of_beta : 1);
  return (of_alpha / alpha_step(length) + 1) * (of_beta / beta_step(length) + 1) *
         transform_size(length);
}

}  // namespace modelorder::chirp
