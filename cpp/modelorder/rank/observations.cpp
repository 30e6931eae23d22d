#include "modelorder/rank/observations.hpp"

#include <numeric>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/simd.hpp"

namespace modelorder::rank {
namespace {

// Sums of squares within this range have neither overflowed nor lost digits to underflow.
constexpr double kSafeEnergy = 1e100;

// Adds up the Gram matrix of blocks of rows, with the host's BLAS where that is the faster.
template <typename Scalar>
class GramSum {
 public:
  GramSum(Context& context, Index n_rows, Index n_columns)
      : context_(context),
        width_(kParts<Scalar> * n_columns),
        by_host_(context.primitives.add_gram && width_ >= 100 && n_rows * width_ * width_ >= 2e6),
        sum_(Matrix::Zero(width_, width_)) {}

  // Enough rows to amortise a call, few enough for the cache, and no power of two.
  Index block_rows() const { return by_host_ ? std::max<Index>(65536 / width_, 1000) | 8 : 200; }

  void add(MatRef<Scalar> block, const Scalar* upcoming = nullptr) {
    if constexpr (kIsComplex<Scalar>) {
      parts_.resize(block.rows(), width_);
      parts_ << block.real(), block.imag();
      add_real(parts_, upcoming);
    } else {
      add_real(block, upcoming);
    }
  }

  Mat<Scalar> result() {
    mirror(sum_);
    if constexpr (kIsComplex<Scalar>) {
      const Index n = width_ / 2;
      return sum_.topLeftCorner(n, n) + sum_.bottomRightCorner(n, n) +
             Complex(0, 1) * (sum_.topRightCorner(n, n) - sum_.bottomLeftCorner(n, n));
    } else {
      return std::move(sum_);
    }
  }

 private:
  void add_real(MatRef<double> block, const void* upcoming) {
    if (by_host_) return context_.primitives.add_gram(block, sum_);
    add_gram(block, sum_, upcoming, upcoming ? block.size() * sizeof(double) : 0);
  }

  Context& context_;
  Index width_;
  bool by_host_;
  Matrix sum_, parts_;
};

// block = table's entries from `row` on, times `scale`, less `shift` for each column.
template <typename Scalar>
void copy_block(const Table<Scalar>& table, Index row, double scale, const Scalar* shift,
                Eigen::Ref<Mat<Scalar>> block) {
  const Index down = table.innerStride(), across = table.outerStride(), count = block.rows();
  const Scalar* corner = table.data() + row * down;
  Index done = 0;
  if constexpr (!kIsComplex<Scalar>) {
    // Rows that lie along memory are turned a square at a time.
    constexpr Index k = kDoubleLanes;
    using Tile = Eigen::Matrix<double, k, k>;
    for (; across == 1 && block.cols() >= k && done + k <= count; done += k) {
      for (Index next = 0; next < block.cols(); next += k) {
        const Index j = std::min(next, block.cols() - k);
        Tile tile = Eigen::Map<const Tile, 0, Eigen::OuterStride<>>(corner + done * down + j,
                                                                    Eigen::OuterStride<>(down));
        tile = (tile * scale).colwise() - DoubleLanes::Map(shift + j).matrix();
        tile.transposeInPlace();
        block.template block<k, k>(done, j) = tile;
      }
    }
  }
  for (Index j = 0; j < block.cols(); ++j) {
    const Scalar *from = corner + j * across, level = shift[j];
    Scalar* __restrict to = &block(0, j);
    if (down == 1) {
      for (Index i = done; i < count; ++i) to[i] = from[i] * scale - level;
    } else {
      for (Index i = done; i < count; ++i) to[i] = from[i * down] * scale - level;
    }
  }
}

}  // namespace

template <typename Scalar>
Observations<Scalar>::Observations(Context& context, const Table<Scalar>& table, bool center,
                                   Extra extra)
    : center(center),
      n_rows(table.rows()),
      freedom(n_rows - center),
      kept(table.cols()),
      dimension(table.cols()),
      table_(table),
      is_wide_(table.cols() > table.rows() && extra != Extra::kScatter) {
  std::iota(kept.begin(), kept.end(), 0);
  // Sums about the first row lose no digits to an offset, and need no pass of their own.
  const auto start = [&] {
    mean = center ? Vec<Scalar>(table.row(0).transpose()) : Vec<Scalar>::Zero(table.cols());
    summarise(context, extra == Extra::kFarthestRow);
  };
  start();
  const double largest = energies.maxCoeff();
  if (energies.allFinite() && largest < kSafeEnergy && largest > 1 / kSafeEnergy) return;
  is_finite = table.allFinite();
  if (!is_finite) return;
  unit = unit_for(largest_part(table));
  start();
}

template <typename Scalar>
Observations<Scalar>::Observations(const Table<Scalar>& covariance, Index n_rows, bool center,
                                   double own_unit)
    : center(center),
      n_rows(n_rows),
      freedom(n_rows - center),
      kept(covariance.cols()),
      dimension(covariance.cols()) {
  std::iota(kept.begin(), kept.end(), 0);
  const double size = unit_for(std::sqrt(largest_part(covariance)));
  unit = own_unit * size;
  mean.setZero(dimension);
  scatter = covariance.conjugate() / size / size * double(freedom);
  energies = scatter.diagonal().real().cwiseMax(0);
}

template <typename Scalar>
void Observations<Scalar>::transform(Index first, Eigen::Ref<Mat<Scalar>> block,
                                     Mat<Scalar>& before) const {
  if (noise_) noise_->whiten(first, block, before);
  if (weights_.size()) block.array().colwise() *= weights_.segment(first, block.rows());
}

template <typename Scalar>
Mat<Scalar> Observations<Scalar>::transformed(Mat<Scalar> columns) const {
  Mat<Scalar> before;
  transform(0, columns, before);
  return columns;
}

template <typename Scalar>
void Observations<Scalar>::summarise(Context& context, bool watch_rows) {
  is_wide() ? summarise_wide(context) : summarise_tall(context, watch_rows);
}

// The intercept rides along as a last column, and is projected out at the end.
template <typename Scalar>
void Observations<Scalar>::summarise_tall(Context& context, bool watch_rows) {
  const Index n = table_->cols();
  GramSum<Scalar> sum(context, n_rows, n + center);
  Mat<Scalar> block(std::min(sum.block_rows(), n_rows), n + center);
  const Vec<Scalar> shift = mean / unit;
  Mat<Scalar> before;
  Vec<Scalar> middle;
  Array precisions, distances;
  double farthest = 0;
  for (Index first = 0; first < n_rows; first += block.rows()) {
    if (first) context.checkpoint();
    const Index count = std::min(block.rows(), n_rows - first);
    copy_block<Scalar>(*table_, first, 1 / unit, shift.data(), block.topLeftCorner(count, n));
    if (center && (first == 0 || noise_ || weights_.size())) block.col(n).setOnes();
    transform(first, block.topRows(count), before);
    if (watch_rows) {
      if (first == 0) {
        middle.resize(n);
        precisions.resize(n);
        for (Index j = 0; j < n; ++j) {
          middle[j] = block.col(j).mean();
          precisions[j] = 1 / ((block.col(j).array() - middle[j]).abs2().sum() + 1 / kSafeEnergy);
        }
      }
      distances.setZero(count);
      for (Index j = 0; j < n; ++j)
        distances += precisions[j] * (block.col(j).head(count).array() - middle[j]).abs2();
      if (Index row; distances.maxCoeff() > farthest) {
        farthest = distances.maxCoeff(&row);
        farthest_row = first + row;
      }
    }
    // After a table's last rows comes the next table of its batch.
    const bool contiguous = table_->outerStride() == 1 && table_->innerStride() == n;
    sum.add(block.topRows(count), contiguous ? table_->data() + (first + count) * n : nullptr);
  }
  scatter = sum.result();
  if (center) {
    const Vec<Scalar> level = scatter.row(n).head(n).transpose() / scatter(n, n);
    mean += unit * level;
    for (Index j = 0; j < n; ++j) scatter.col(j).head(n) -= level[j] * scatter.col(n).head(n);
    scatter.conservativeResize(n, n);
  }
  energies = scatter.diagonal().real();
  energies = (energies.array() < 0).select(0, energies);
}

template <typename Scalar>
void Observations<Scalar>::summarise_wide(Context& context) {
  const Vec<Scalar> one = transformed(Mat<Scalar>::Ones(n_rows, 1));
  energies.setZero(table_->cols());
  known_grams_.clear();
  each_column_block(context, [&](Index first, Mat<Scalar>& block) {
    const Vec<Scalar> levels = product<Scalar>(block, one) * (center / one.squaredNorm());
    Array sums = Array::Zero(block.rows());
    for (Index i = 0; i < n_rows; ++i)
      sums += (block.col(i) - levels * conj(one[i])).array().abs2();
    for (Index j = 0; j < block.rows(); ++j) {
      mean[kept[first + j]] += unit * conj(levels[j]);
      energies[kept[first + j]] = sums[j];
    }
  });
}

template <typename Scalar>
void Observations<Scalar>::each_column_block(
    Context& context, const std::function<void(Index, Mat<Scalar>&)>& visit) const {
  const Index width = n_rows < 100 ? 200 : 1000;
  const Table<Scalar> turned(table_->data(), table_->cols(), n_rows,
                             {table_->innerStride(), table_->outerStride()});
  const Vec<Scalar> zeros = Vec<Scalar>::Zero(n_rows);
  Mat<Scalar> block;
  for (Index first = 0; first < length(kept); first += width) {
    context.checkpoint();
    block.resize(std::min(width, length(kept) - first), n_rows);
    const Index* columns = &kept[first];
    for (Index j = 0, run; j < block.rows(); j += run) {
      for (run = 1; j + run < block.rows() && columns[j + run] == columns[j] + run;) ++run;
      copy_block<Scalar>(turned, columns[j], 1 / unit, zeros.data(), block.middleRows(j, run));
      block.middleRows(j, run).colwise() -= (mean.segment(columns[j], run) / unit).eval();
    }
    if (noise_ || weights_.size()) block = transformed(block.transpose()).transpose();
    if constexpr (kIsComplex<Scalar>) block = block.conjugate();
    visit(first, block);
  }
}

template <typename Scalar>
Mat<Scalar> Observations<Scalar>::wide_gram(Context& context, const Vector& scales) const {
  for (const auto& [known, gram] : known_grams_) {
    if (known.size() != scales.size()) continue;
    // Scales in proportion but for one column need only that column, if it does not dwarf the rest.
    const Array ratios = scales.array() / known.array();
    const double common = ratios[0] == ratios[1] ? ratios[0] : ratios[2];
    Index odd;
    if ((ratios != common).count() > 1 || (ratios - common).abs().maxCoeff(&odd) > 0.99 * common)
      continue;
    const Mat<Scalar> column =
        transformed(table_->col(kept[odd]).array() / unit - mean[kept[odd]] / unit);
    return abs2(common) * gram +
           (abs2(scales[odd]) - abs2(common * known[odd])) * outer_product<Scalar>(column, column);
  }
  GramSum<Scalar> sum(context, length(kept), n_rows);
  each_column_block(context, [&](Index first, Mat<Scalar>& block) {
    block.array().colwise() *= scales.segment(first, block.rows()).array();
    sum.add(block);
  });
  if (scales.size() < 3) return sum.result();
  return known_grams_.emplace_back(scales, sum.result()).second;
}

template <typename Scalar>
Mat<Scalar> Observations<Scalar>::gram(Context& context, const Vector& scales) const {
  if (is_wide()) return wide_gram(context, scales);
  Mat<Scalar> scaled(length(kept), length(kept));
  for (Index j = 0; j < length(kept); ++j) {
    for (Index i = 0; i < length(kept); ++i)
      scaled(i, j) = scales[i] * scatter(kept[i], kept[j]) * scales[j];
  }
  return scaled;
}

template <typename Scalar>
Vector Observations<Scalar>::spectrum(Context& context, const Vector& scales,
                                      Mat<Scalar>* axes) const {
  const Vector values = leading(hermitian_eigen<Scalar>(context, gram(context, scales), axes));
  if (axes) axes->conservativeResize(Eigen::NoChange, values.size());
  return values;
}

template <typename Scalar>
void Observations<Scalar>::transform_rows(Context& context, Scalar rho, Array weights) {
  noise_ = rho == 0.0 ? nullptr
                      : std::make_shared<Autoregressive<Scalar>>(Sampling(n_rows),
                                                                 Vec<Scalar>::Constant(1, -rho));
  weights_ = std::move(weights);
  summarise(context, false);
}

template <typename Scalar>
Mat<Scalar> Observations<Scalar>::rows(const Indices& places) const {
  const Index n = length(kept);
  const Vec<Scalar> shift = mean(kept) / unit;
  const auto centre = [&, scale = 1 / unit](Index row, Scalar* to, Index stride) {
    for (Index j = 0; j < n; ++j) to[j * stride] = (*table_)(row, kept[j]) * scale - shift[j];
  };
  Mat<Scalar> result(length(places), n), before(1, n);
  for (Index i = 0; i < length(places); ++i) centre(places[i], &result(i, 0), result.rows());
  if (!(noise_ || weights_.size())) return result;
  for (Index i = 0, run; i < length(places); i += run) {
    for (run = 1; i + run < length(places) && places[i + run] == places[i] + run;) ++run;
    centre(std::max<Index>(places[i] - 1, 0), before.data(), 1);
    transform(places[i], result.middleRows(i, run), before);
  }
  return result;
}

template class Observations<double>;
template class Observations<Complex>;

}  // namespace modelorder::rank
