#include "modelorder/rank/rows.hpp"

#include <algorithm>
#include <numeric>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"
#include "modelorder/rank/columns.hpp"

namespace modelorder::rank {
namespace {

// Standard errors before rows are filtered or reweighted, which clean rows then almost never are.
constexpr double kRowErrors = 4;
// Less correlation than this, or less variance of the sizes, widens the floor by a few per cent.
constexpr double kHarmlessCorrelation = 0.1, kHarmlessVariance = 0.05;
// The sample holds runs of adjacent rows: at least so many, or enough for so many entries.
constexpr Index kRun = 64, kLeastRuns = 8, kSampleEntries = 16384;
constexpr int kMostRefits = 6;
// A correlation has settled once it moves by less than this.
constexpr double kSettledCorrelation = 0.01;
// Above this, rows are differenced. That leaves a harmless correlation if they were no random walk,
// whereas a filter that falls just short of one leaves a factor.
constexpr double kLikeWalk = 0.9;
constexpr Index kMostLags = 20;
// In medians. A row near the mean must not be blown up.
constexpr Fitted kLeastRowSize{"rank.least_row_size", 0.1};
// In medians: a row this large is scaled before the others are measured, if it has this leverage.
constexpr Fitted kOutlierSize{"rank.outlier_size", 100};
constexpr double kOutlierLeverage = 0.25;
constexpr int kOutlierRounds = 4;
// Impulsive noise is large along every axis, and a pulsed source along one. So a row's largest
// coordinate counts for at most this many times the mean of the others, which Gaussian rows do not
// reach; unless it has that axis to itself, by its leverage or by its share of the squared excess.
constexpr double kLargestCoordinate = 25, kLoneLeverage = 0.8, kLoneShare = 0.95;
// Rows for each axis. With fewer, a large row nearly has an axis of its own already.
constexpr Index kRowsForPulses = 10;
constexpr Index kRowsAtOnce = 1024;

constexpr Step kSerialRows{"rank.serial_rows"};
constexpr Step kRowSizes{"rank.row_sizes"};

// Of the rows that are not at the mean.
double typical_size(Array sizes) {
  sizes.conservativeResize(std::remove(sizes.begin(), sizes.end(), 0.0) - sizes.begin());
  return sizes.size() ? median(sizes) : 1;
}

// Each row's leverage, and its largest squared coordinate and the axis of that.
struct Reach {
  Array whole, top;
  Indices axis;

  explicit Reach(Index rows) : whole(Array::Zero(rows)), top(whole), axis(rows) {}

  void add(Index first, const Matrix& squares) {
    for (Index k = 0; k < squares.cols(); ++k) {
      for (Index i = 0, row = first; i < squares.rows(); ++i, ++row) {
        whole[row] += squares(i, k);
        axis[row] = squares(i, k) > top[row] ? k : axis[row];
        top[row] = std::max(top[row], squares(i, k));
      }
    }
  }

  Array without_pulses(Index n_axes) const {
    const Array capped =
        whole.min((1 + kLargestCoordinate / std::max<Index>(n_axes - 1, 1)) * (whole - top));
    const Array squares = (whole - capped).square();
    Array fourth = Array::Zero(n_axes);
    for (Index i = 0; i < top.size(); ++i) fourth[axis[i]] += squares[i];
    return (whole > kLoneLeverage || squares > kLoneShare * fourth(axis)).select(whole, capped);
  }
};

template <typename Scalar>
class RowSample {
 public:
  RowSample(Context& context, Observations<Scalar>& data) : context_(context), data_(data) {
    const Index n = data.n_rows,
                runs = std::max(kLeastRuns, kSampleEntries / kRun / length(data.kept));
    is_whole_ = n <= runs * kRun || data.is_wide();
    run_ = is_whole_ ? n : kRun;
    count_ = is_whole_ ? n : runs * kRun;
    for (Index i = 0; i < count_; ++i)
      places_.push_back(is_whole_ ? i : i / kRun * (n - kRun) / (runs - 1) + i % kRun);
    // One outlying row is a component of its own, and a sample would miss it.
    if (!is_whole_) places_.push_back(data.farthest_row);
    whiten();
  }

  void transform(Scalar rho, const Array& weights) {
    data_.transform_rows(context_, rho, weights);
    whiten();
  }

  // The correlation of adjacent rows' noise, or zero if the evidence is too weak. `is_first` asks
  // for more, since a filter is not yet in use.
  Scalar serial(bool is_first) const {
    const Vec<Scalar> each = correlations(1);
    const Index p = each.size(), minor = p - p / 2;
    const double bias = double(data_.center) / data_.n_rows;
    const Array w = ridge_weights(spectrum_);
    const Scalar overall = (each.array() * w).sum() / w.sum() + bias;
    const double error = 1 / std::sqrt(count_ * p);
    if (is_first && std::abs(overall) < kRowErrors * error + kHarmlessCorrelation) return 0;
    // Smooth signals over white noise need no filter, so the minor axes decide. With few rows,
    // though, those are the ones that happen to change fastest, and the whitening hides part of it
    // all.
    if (data_.n_rows >= 10 * p) {
      const Scalar own = each.tail(minor).mean() + bias;
      return std::abs(own) > (1 + is_first) / std::sqrt(count_ * minor) ? own : 0;
    }
    const double hidden = std::min(w.square().sum() / w.sum() * p / data_.n_rows, 0.7);
    return std::abs(overall) > error ? overall / (1 - hidden) : 0;
  }

  // Bartlett's count of the independent rows that these are worth.
  Index worth() const {
    double inflation = 1;
    for (Index lag = 1; lag <= std::min(kMostLags, data_.n_rows / 10); ++lag)
      inflation += 2 * abs2(median(correlations(lag).real()));
    return std::max<Index>(spectrum_.size(), data_.freedom / inflation);
  }

  bool has_outliers() {
    return despite_pulses([&] { return outlier_weights(leverages(rows_)).minCoeff() < 1; });
  }
  Array outlier_weights() const { return outlier_weights(all_leverages()); }
  Array all_sizes() const { return sizes(all_leverages()); }

  bool is_uneven() {
    return despite_pulses([&] {
      const Array values = sizes(leverages(rows_).head(count_));
      // Heavy tails in the columns excuse some of it, and are measured only if that is needed.
      const double gaussian = 2.0 / kParts<Scalar>;
      return are_uneven(context_, values, spectrum_, gaussian) &&
             are_uneven(context_, values, spectrum_, std::max(gaussian, spread_of_squares()));
    });
  }

 private:
  // A pulse need not lie along a principal axis. So a test that finds fault with the rows is made
  // again on the axes of the large rows alone, which later measures keep.
  template <typename Test>
  bool despite_pulses(const Test& finds_fault) {
    if (!finds_fault()) return false;
    if (turn_.size() || count_ < kRowsForPulses * rows_.cols()) return true;
    const Array energies = rows_.rowwise().squaredNorm();
    const Vector excess = (energies / (energies.mean() + kTiny) - 2).max(0).sqrt();
    const Mat<Scalar> large = excess.asDiagonal() * rows_;
    hermitian_eigen<Scalar>(context_, inner_product<Scalar>(large, large), &turn_);
    return finds_fault();
  }

  // The sampled rows on the principal axes of the correlations, whitened under a ridge.
  void whiten() {
    const Vector scales = data_.standardising();
    turn_.resize(0, 0);
    spectrum_ = data_.spectrum(context_, scales, &whitening_);
    const Array w = ridge_weights(spectrum_);
    if (data_.is_wide()) {
      rows_ = whitening_ * w.sqrt().matrix().asDiagonal();
      return;
    }
    whitening_ =
        scales.asDiagonal() * whitening_ * (w / spectrum_.array()).sqrt().matrix().asDiagonal();
    rows_ = product<Scalar>(data_.rows(places_), whitening_);
  }

  // Along each axis, between rows so far apart.
  Vec<Scalar> correlations(Index lag) const {
    Vec<Scalar> each(rows_.cols());
    for (Index k = 0; k < rows_.cols(); ++k) {
      const auto axis = rows_.col(k).head(count_);
      Scalar sum = 0;
      for (Index first = 0; first < count_; first += run_)
        sum += axis.segment(first, run_ - lag).dot(axis.segment(first + lag, run_ - lag));
      each[k] = sum / (axis.squaredNorm() * (run_ - lag) / run_ + kTiny);
    }
    return each;
  }

  double spread_of_squares() const {
    double sum = 0;
    const auto add = [&](const Eigen::ArrayXXd& squares) {
      sum += (squares.square().rowwise().mean() / (squares.rowwise().mean().square() + kTiny))
                 .max(1)
                 .sum();
    };
    if (data_.is_wide()) {
      const Vector scales = data_.standardising();
      data_.each_column_block(context_, [&](Index first, Mat<Scalar>& block) {
        add((scales.segment(first, block.rows()).asDiagonal() * block).cwiseAbs2());
      });
    } else {
      add((data_.rows(places_).topRows(count_) * data_.standardising().asDiagonal())
              .cwiseAbs2()
              .transpose());
    }
    return sum / length(data_.kept) - 1;
  }

  Matrix squares(const Mat<Scalar>& rows) const {
    return turn_.size() ? Matrix(product<Scalar>(rows, turn_).cwiseAbs2()) : rows.cwiseAbs2();
  }

  Array leverages(const Mat<Scalar>& rows) const {
    Reach reach(rows.rows());
    reach.add(0, squares(rows));
    return reach.without_pulses(rows.cols());
  }

  Array all_leverages() const {
    if (is_whole_) return leverages(rows_);
    Reach reach(data_.n_rows);
    for (Index first = 0; first < data_.n_rows; first += kRowsAtOnce) {
      context_.checkpoint();
      Indices places(std::min(kRowsAtOnce, data_.n_rows - first));
      std::iota(places.begin(), places.end(), first);
      reach.add(first, squares(product<Scalar>(data_.rows(places), whitening_)));
    }
    return reach.without_pulses(rows_.cols());
  }

  Array sizes(const Array& leverages) const {
    return left_out_sizes(leverages, double(data_.center) / data_.n_rows);
  }

  Array outlier_weights(const Array& leverages) const {
    Array values = sizes(leverages);
    values /= typical_size(values);
    return (values > context_.value(kOutlierSize) && leverages > kOutlierLeverage)
        .select(values.rsqrt(), 1);
  }

  Context& context_;
  Observations<Scalar>& data_;
  bool is_whole_;
  Index run_, count_;
  Indices places_;  // `count_` rows in runs, and then the farthest
  Vector spectrum_;
  Mat<Scalar> whitening_, rows_, turn_;
};

}  // namespace

Array left_out_sizes(const Array& leverages, double intercept) {
  return leverages / (1 - intercept - leverages).max(1e-12);
}

bool are_uneven(const Context& context, const Array& sizes, const Vector& spectrum, double spread) {
  const Array w = ridge_weights(spectrum);
  const double expected = spread * w.square().sum() / abs2(w.sum());
  return context.takes(kRowSizes) &&
         (sizes / (sizes.mean() + kTiny) - 1).square().mean() >
             expected * (1 + kRowErrors * std::sqrt((2 + 6 * expected) / sizes.size())) +
                 kHarmlessVariance;
}

Array evening_weights(const Context& context, const Array& sizes) {
  return (sizes / typical_size(sizes)).max(context.value(kLeastRowSize)).rsqrt();
}

template <typename Scalar>
RowFit mend_rows(Context& context, Observations<Scalar>& data, bool may_weigh) {
  RowSample<Scalar> sample(context, data);
  Array weights;
  const auto weigh = [&](const Array& more) { weights = weights.size() ? weights * more : more; };
  // Outlying rows distort the measure of all the others, so they are dealt with first.
  for (int round = 0;
       may_weigh && context.takes(kRowSizes) && round < kOutlierRounds && sample.has_outliers();
       ++round) {
    const Array more = sample.outlier_weights();
    if (more.minCoeff() == 1) break;
    weigh(more);
    sample.transform(0, weights);
  }
  Scalar rho = 0;
  for (int refits = 0; refits < kMostRefits && context.takes(kSerialRows); ++refits) {
    const Scalar left = sample.serial(refits == 0);
    const double size = std::abs(rho + left);
    const Scalar next = (rho + left) * (size > kLikeWalk ? (1 - 0.1 / data.n_rows) / size : 1);
    if (std::abs(next - rho) < kSettledCorrelation) break;
    // The filter carries an outlier into the next row.
    for (Index i = weights.size() - 1; refits == 0 && i > 0; --i)
      weights[i] = std::min(weights[i], weights[i - 1]);
    sample.transform(rho = next, weights);
  }
  const Index worth = rho == 0.0 ? data.freedom : sample.worth();
  if (may_weigh && sample.is_uneven()) {
    weigh(evening_weights(context, sample.all_sizes()));
    data.transform_rows(context, rho, weights);
  }
  data.freedom = worth;
  return {std::abs(rho), weights};
}

MODELORDER_REAL_AND_COMPLEX(mend_rows);

}  // namespace modelorder::rank
