// After any change to the features, `python -m calibration train` must regenerate the weights.
#include "modelorder/rank/posterior.hpp"

#include <cassert>
#include <numeric>
#include <stdexcept>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"

namespace modelorder::rank {
namespace {

// kInputs, kFirst and kSecond: the widths of the layers. kLow and kHigh: the range of each feature
// in training. kLayer1 to kLayer3: for each unit, its weights and then its bias. kCaution: see
// below.
#include "modelorder/rank/weights.inc"

constexpr Index kOfTable = 20, kOfSpectrum = 25;
// Nats. An impossible count is this far below the best, and one past the second is out of the race.
constexpr double kImpossible = 1e9, kOutOfReach = 12;

// Keeps the sign, and is logarithmic in large values.
double squashed(double x) { return std::copysign(std::log1p(std::abs(x)), x); }

// Describes the cut after each count k of one spectrum. Whatever lies beyond either end is zero.
void describe_cuts(const Context& context, const ScaledColumns& columns, const Axes& axes,
                   Eigen::Ref<Matrix> out) {
  const Index p = axes.values.size(), n = axes.shares.rows();
  const double longer = columns.longer();
  const Array values = axes.values / axes.values.mean(), logs = values.log();
  const Array left = Array::LinSpaced(p, p, 1), free = (left + (longer - p)).max(1);
  // The sampling gap at the top of a flat floor, and the gap after each component.
  const Array step = (-left.log() / 6).exp() / std::sqrt(longer);
  const Array drops = logs.head(p - 1) - logs.tail(p - 1);
  const Array gaps = (drops + 0.1 * step.tail(p - 1)).log();

  // values[i] goes to the count i + first.
  Index next = 0;
  const auto put = [&](const Array& feature, Index first) {
    for (Index k = std::max<Index>(first, 0); k < std::min(out.rows(), first + feature.size()); ++k)
      out(k, next) = feature[k - first];
    ++next;
  };
  for (const Index first : {2, 1, 0, -1}) put(gaps, first);
  put(Array::Constant(p + 1, gaps[0]), 0);
  put(logs, 1);

  // The tail: its mean gap near and far, and the height of its top over its median.
  for (const Index reach : {4, 12}) {
    put((Array::NullaryExpr(p,
                            [&](Index k) {
                              const Index end = std::min(k + reach, p - 1);
                              return (logs[k] - logs[end]) / std::max<Index>(end - k, 1);
                            }) +
         0.1 * step)
            .log(),
        0);
  }
  put((Array::NullaryExpr(p, [&](Index k) { return logs[k] - logs[(k + p) / 2]; }) + step).log(),
      0);

  // The rest as a flat floor: its variance, its spread, and Tracy-Widom distances from its edge.
  Array rest = values, squares = values.square();
  for (Index k = p - 2; k >= 0; --k) rest[k] += rest[k + 1], squares[k] += squares[k + 1];
  put((rest / p).log(), 0);
  put(((left * squares / rest.square() - 1).max(0) * free / left + 0.1).log(), 0);
  const Array edge =
      (values * left / rest / (1 + (left / free).sqrt()).square() - 1) *
      ((left * free * (left.sqrt() + free.sqrt()).square().square()).log() / 6).exp() / 2;
  for (const Index first : {1, 0}) put(edge.unaryExpr(&squashed), first);

  Array behind = -wishart_evidence(context, values, longer, columns.parts, columns.most_counted);
  behind = (behind - behind.minCoeff()).min(kImpossible);
  put((1 + behind).log(), 0);
  put(behind.min(kOutOfReach), 0);
  const Array gains = (behind.head(p - 1) - behind.tail(p - 1)).unaryExpr(&squashed);
  for (const Index first : {1, 0}) put(gains, first);

  // The steepest drop before the cut, with and without the first, and the steepest after it. Gaps
  // in a smooth tail shrink, so a late one says more; but the last eigenvalues fall away anyhow.
  const Array cliffs =
      (1 + 10 * drops * (Array::LinSpaced(p - 1, 1, p - 1).log() * (2.0 / 3)).exp()).log();
  Array earlier = cliffs, past_first = cliffs, later = Array::Zero(p);
  past_first[0] = 0;
  for (Index k = 1; k < p - 1; ++k) {
    earlier[k] = std::max(earlier[k], earlier[k - 1]);
    past_first[k] = std::max(past_first[k], past_first[k - 1]);
  }
  for (Index k = p - 2; k >= 0; --k)
    later[k] = std::max(later[k + 1], k + 1 <= 0.7 * p ? cliffs[k] : 0);
  put(earlier, 2);
  put(past_first, 2);
  put(later, 0);

  // How few columns carry each axis, and how unevenly the first k axes cover the columns. Past the
  // leading axes, they are taken to be like noise's.
  Array narrow = Array::Constant(p, 1 + 2.0 / columns.parts), uneven = Array::Zero(p);
  Array covered = Array::Zero(n);
  for (Index k = 0; k < p; ++k) {
    if (k < std::min(kLeadingAxes, axes.shares.cols())) {
      narrow[k] = n * axes.shares.col(k).squaredNorm();
      covered += axes.shares.col(k).array();
      uneven[k] = (covered * (double(n) / (k + 1)) - 1).square().mean();
    } else if (k) {
      uneven[k] = uneven[k - 1] * k / (k + 1);
    }
  }
  narrow = (narrow + 0.01).log();
  uneven = (uneven + 0.01).log();
  for (const Index first : {1, 0}) put(narrow, first);
  put(uneven, 1);
  for (const Index first : {2, 1}) put(uneven.tail(p - 1) - uneven.head(p - 1), first);
  assert(next == kOfSpectrum);
}

double deviation(const Array& values) {
  return std::sqrt((values - values.mean()).square().mean());
}

Matrix layer(const Matrix& inputs, const double* weights, Index width) {
  const auto all = Matrix::Map(weights, inputs.cols() + 1, width);
  return product<double>(inputs, all.topRows(inputs.cols())).rowwise() + all.row(inputs.cols());
}

// Nats for the count 0, which hold the false alarms in Gaussian noise of this shape near 0.7%.
double caution(const Matrix& features) {
  const double rows = std::min(features(0, 0), std::log(5000.0)),
               columns = std::min(features(0, 1), std::log(100.0));
  const double terms[] = {1,
                          rows,
                          columns,
                          rows * rows,
                          rows * columns,
                          columns * columns,
                          features(0, 2),
                          double(columns < 1),
                          double(columns < 1.2)};
  static_assert(sizeof terms == sizeof kCaution);
  return std::max(std::inner_product(std::begin(terms), std::end(terms), kCaution, 0.0), 0.0);
}

}  // namespace

Matrix features(Context& context, ScaledColumns& columns, const Floor& floor, double lost,
                double ordinal) {
  const double n = columns.energies.size(), parts = columns.parts;
  const Vector given = floor.given_scales.size() ? floor.given_scales : columns.standardising();
  const Axes* spectra[] = {&columns.axes(columns.standardising()), &columns.axes(floor.own_scales),
                           &columns.axes(given)};
  const Index p = floor.spectrum.size();
  Matrix all =
      Matrix::Zero(std::min(p + (lost > 0), columns.most_counted + 1), kOfTable + 3 * kOfSpectrum);

  const Array own = 2 * floor.own_scales.array().log();
  const double shares_spread = deviation(own + (columns.energies + kTiny).log()),
               noise_spread = deviation(own - 2 * given.array().log());
  all.leftCols<10>().rowwise() = Eigen::Matrix<double, 1, 10>{
      {std::log(columns.freedom), std::log(n), parts - 1, std::sqrt(lost),
       std::log(shares_spread + 0.02),
       std::log(noise_spread * std::sqrt(parts * columns.freedom / 2) + 0.1),
       squashed(floor.equal_log_odds), squashed(floor.odd_log_odds), std::log1p(floor.count),
       double(floor.count) / p}};
  all.col(19).setConstant(ordinal);
  for (Index k = 0; k < all.rows(); ++k) {
    const double behind = k < p ? std::min(-floor.log_probabilities[k], kImpossible) : kOutOfReach;
    all.block<1, 9>(k, 10) << std::log1p(k), std::log1p(p - k), k == 0, k == 1, k == p,
        squashed((parts * (n - k) * (n - k - 1) / 2 - k) / n), std::log1p(std::max(behind, 0.0)),
        std::min(behind, kOutOfReach), squashed(k - floor.count);
  }
  for (Index i = 0; i < 3; ++i)
    describe_cuts(context, columns, *spectra[i],
                  all.middleCols(kOfTable + i * kOfSpectrum, kOfSpectrum));
  return all;
}

Vector posterior_scores(const Matrix& features) {
  if (features.cols() != kInputs) throw std::logic_error("the weights are for other features");
  Matrix x = features;
  for (Index j = 0; j < kInputs; ++j) x.col(j) = x.col(j).cwiseMax(kLow[j]).cwiseMin(kHigh[j]);
  x = layer(x, kLayer1, kFirst).cwiseMax(0);
  x = layer(x, kLayer2, kSecond).cwiseMax(0);
  Array logits = layer(x, kLayer3, 1);
  logits[0] += caution(features);
  return log_sum(logits) - logits;
}

}  // namespace modelorder::rank
