#include "modelorder/rank/rows.hpp"

#include <algorithm>
#include <numeric>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"

namespace modelorder::rank {
namespace {

// Standard errors before rows are filtered or reweighted, which clean rows then almost never are;
// and before noise is taken to follow the signal, where a false alarm costs less.
constexpr double kRowErrors = 4;
constexpr double kShotErrors = 3;
// Leading components that may drive shot noise. More would dilute the test.
constexpr Index kShotScores = 5;
// The sample holds this many pairs of adjacent rows, or enough for this many entries.
constexpr Index kLeastPairs = 256;
constexpr Index kSampleEntries = 8192;
constexpr int kMostRefits = 4;
// A correlation has settled once it moves by less than this; it stays short of a random walk's.
constexpr double kSettledCorrelation = 0.01;
constexpr double kMostCorrelation = 0.99;
// In medians. A row near the mean must not be blown up.
constexpr Fitted kLeastRowSize{"rank.least_row_size", 0.1};
// In medians: a row this large is scaled before the others are measured.
constexpr Fitted kOutlierSize{"rank.outlier_size", 100};
constexpr int kOutlierRounds = 2;
constexpr Index kRowsAtOnce = 1024;

constexpr Step kSerialRows{"rank.serial_rows"};
constexpr Step kRowSizes{"rank.row_sizes"};

template <typename Scalar>
class RowChecks {
 public:
  RowChecks(Context& context, Observations<Scalar>& data) : context_(context), data_(data) {
    const Index n = data.n_rows, pairs = std::max(kLeastPairs, kSampleEntries / length(data.kept));
    whole_ = n <= 2 * pairs || data.is_wide();
    places_.resize(whole_ ? n : 2 * pairs);
    for (Index i = 0; i < length(places_); ++i) {
      places_[i] = whole_ ? i : i % pairs * (n - 2) / (pairs - 1) + i / pairs;
    }
    n_pairs_ = whole_ ? n - 1 : pairs;
    // One outlying row is a component of its own, and a sample would miss it.
    if (!whole_) places_.push_back(data.farthest_row);
  }

  // The sampled rows on the principal axes of the columns in these scales. Sets the eigenvalues.
  Mat<Scalar> coordinates(const Vector& scales, bool transformed) {
    spectrum_ = data_.spectrum(context_, scales, &axes_);
    if (!data_.is_wide()) {
      axes_ = scales.asDiagonal() * axes_;
      return product<Scalar>(data_.rows(places_, transformed), axes_);
    }
    const Mat<Scalar> scores = axes_ * spectrum_.cwiseSqrt().asDiagonal();
    return transformed ? scores : data_.untransformed(scores);
  }

  // The correlation of adjacent rows beyond the first `major` columns; 0 unless it is significant.
  Scalar serial(Mat<Scalar> rows, Index major) const {
    if (!context_.takes(kSerialRows)) return 0;
    const double n = data_.n_rows;
    if (data_.center) rows.rowwise() -= rows.colwise().mean();
    const auto earlier = rows.block(0, major, n_pairs_, rows.cols() - major);
    const auto later = rows.block(whole_ ? 1 : n_pairs_, major, n_pairs_, rows.cols() - major);
    Scalar r = 2.0 * earlier.conjugate().cwiseProduct(later).sum() /
               (earlier.squaredNorm() + later.squaredNorm() + kTiny);
    if (data_.center) r += (1.0 + 3.0 * r) / n;
    // Removing smooth time courses shifts r by up to major / n, which a wide table would resolve.
    if (std::abs(r) - data_.is_wide() * major / n <
        kRowErrors / std::sqrt(n_pairs_ * (data_.dimension - major)))
      return 0;
    return r * (kMostCorrelation / std::max(std::abs(r), kMostCorrelation));
  }

  Scalar serial_as_given() const {
    return serial(data_.rows(places_, false) * data_.standardising().asDiagonal(), 0);
  }

  // Whether a row's power beyond the first `count` axes follows its leading scores.
  bool is_shot(const Mat<Scalar>& rows, Scalar rho, Index count) const {
    Mat<Scalar> filtered =
        rows.middleRows(whole_ ? 1 : n_pairs_, n_pairs_) - rho * rows.topRows(n_pairs_);
    if (!whole_ && rho == 0.0) filtered = rows.topRows(2 * n_pairs_);
    const Index m = filtered.rows(), k = std::min(count, kShotScores);
    if (k == 0 || m < count + 3) return false;
    Vector power =
        (filtered.rightCols(rows.cols() - count).rowwise().squaredNorm().array() + kTiny).log();
    power.array() -= power.mean();
    const Mat<Scalar> scores =
        filtered.leftCols(k).rowwise() - filtered.leftCols(k).colwise().mean();
    const Mat<Scalar> fitted =
        solve_lower<Scalar>(ridged_cholesky<Scalar>(inner_product<Scalar>(scores, scores)),
                            inner_product<Scalar>(scores, power.cast<Scalar>()));
    const double explained = fitted.squaredNorm() / (power.squaredNorm() + 1e-12 * m);
    // Bartlett's chi-square, made normal by Wilson and Hilferty's cube root.
    const double chi_square = -(m - 1 - k / 2.0) * std::log1p(-std::min(explained, 1 - 1e-12));
    return std::cbrt(chi_square / k) > 1 - 2.0 / (9 * k) + kShotErrors * std::sqrt(2.0 / (9 * k));
  }

  // Whether the rows' sizes vary more than Gaussian rows' do.
  bool are_uneven(const Mat<Scalar>& rows) const {
    if (!context_.takes(kRowSizes)) return false;
    Array values = sizes(rows);
    values /= values.mean() + kTiny;
    const Array shares = spectrum_.array() / (spectrum_.array() + median(spectrum_));
    const double expected = 2.0 / kParts<Scalar> * shares.square().sum() / abs2(shares.sum());
    return (values - 1).square().mean() >
           expected * (1 + kRowErrors * std::sqrt((2 + 6 * expected) / values.size()));
  }

  // Filters the rows, then brings them to a common size if they vary. Returns the weights.
  Array mend(Scalar rho) {
    Array weights;
    for (int round = 0;; ++round) {
      data_.transform_rows(context_, rho, weights);
      const Mat<Scalar> sample = coordinates(data_.standardising(), true);
      if (!are_uneven(sample)) return weights;
      const Array values = relative_sizes(sample);
      if (round == 0) weights.setOnes(data_.n_rows);
      // Outlying rows distort the measure of all the others, so they are dealt with first.
      if (round >= kOutlierRounds || values.maxCoeff() < context_.value(kOutlierSize)) {
        data_.transform_rows(context_, rho,
                             weights *= values.max(context_.value(kLeastRowSize)).rsqrt());
        return weights;
      }
      weights *= (values > context_.value(kOutlierSize) / 2).select(values.rsqrt(), 1);
    }
  }

 private:
  // The size of every row, in medians.
  Array relative_sizes(const Mat<Scalar>& sample) const {
    Array values = whole_ ? sizes(sample) : Array(data_.n_rows);
    for (Index first = 0; !whole_ && first < data_.n_rows; first += kRowsAtOnce) {
      context_.checkpoint();
      Indices places(std::min(kRowsAtOnce, data_.n_rows - first));
      std::iota(places.begin(), places.end(), first);
      values.segment(first, length(places)) =
          sizes(product<Scalar>(data_.rows(places, true), axes_));
    }
    Array positive = values;
    positive.conservativeResize(
        std::remove(positive.data(), positive.data() + positive.size(), 0.0) - positive.data());
    return values / median(positive);
  }

  // Each row's Mahalanobis size when left out, under a ridge at the noise level.
  Array sizes(const Mat<Scalar>& rows) const {
    const Array leverages = product<double>(
        rows.cwiseAbs2(), (spectrum_.array() + median(spectrum_)).inverse().matrix());
    return leverages / (1 - double(data_.center) / data_.n_rows - leverages).max(1e-12);
  }

  Context& context_;
  Observations<Scalar>& data_;
  bool whole_;
  Indices places_;  // all rows, or else the first of each pair, then the second, then the farthest
  Index n_pairs_;
  Vector spectrum_;
  Mat<Scalar> axes_;
};

}  // namespace

template <typename Scalar>
RowFit fit_rows(Context& context, Observations<Scalar>& data, ColumnNoise choice) {
  RowChecks<Scalar> checks(context, data);
  RowFit fit;
  Scalar rho = 0;
  for (int refits = 0;; ++refits) {
    fit.floor = fit_floor(context, data, choice);
    const Mat<Scalar> rows = checks.coordinates(fit.floor.scales, false);
    fit.verdict = decide(context, fit.floor, checks.is_shot(rows, rho, fit.floor.count));
    // Before filtering, the minor axes are the slow noise itself, so they stay in the residual.
    const Index major = std::min(refits ? fit.floor.count : fit.verdict.order, rows.cols() / 2);
    Scalar proposal = checks.serial(rows, major);
    if (refits == 0 && proposal == 0.0 && !checks.are_uneven(rows)) break;
    if (refits == kMostRefits || (refits && std::abs(proposal - rho) < kSettledCorrelation)) break;
    // The first fit has absorbed slow noise, so the correlation is approached from above.
    if (refits == 0 && proposal != 0.0 && !data.is_wide()) {
      if (const Scalar whole = checks.serial_as_given(); whole != 0.0) proposal = whole;
    }
    rho = proposal;
    fit.weights = checks.mend(rho);
  }
  return fit;
}

MODELORDER_REAL_AND_COMPLEX(fit_rows);

}  // namespace modelorder::rank
