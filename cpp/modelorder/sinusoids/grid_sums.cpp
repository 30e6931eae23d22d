#include "modelorder/sinusoids/grid_sums.hpp"

#include <array>

#include "modelorder/base/linalg.hpp"
#include "modelorder/base/special.hpp"

namespace modelorder::sinusoids {
namespace {

// Blocks of the record multiplied at a time, between checks for an interrupt.
constexpr Index kBlocksAtOnce = 256;
constexpr Index kRowsAtOnce = 128;

constexpr Index kHighestPower = 21;  // twice the highest degree of trend, and one
constexpr Index kSeriesTerms = 24;   // 2^24 / 24! is below rounding error
using Moments = std::array<Complex, kHighestPower + 1>;

// What the closed forms need of the waveform exp(s n): s, one step, and all the grid's steps.
struct Exponent {
  Complex s, step, whole;

  Exponent conjugate() const { return {conj(s), conj(step), conj(whole)}; }
  Exponent operator+(const Exponent& other) const {
    return {s + other.s, step * other.step, whole * other.whole};
  }
};

// Sums of v^m exp(s n) over the grid, where v is the centred time and h its step.
class GridMoments {
 public:
  explicit GridMoments(Index cells) : cells_(cells), h_(2.0 / cells) {
    // Summing (v + h/2)^(j+1) - (v - h/2)^(j+1) gives 2 for even j; odd powers sum to zero.
    for (Index j = 0; j < length(powers_); j += 2) {
      double rest = 1, term = (j + 1) * h_ / 2;
      for (Index l = 3; l <= j + 1 && term > 1e-20 * h_; l += 2) {
        term *= h_ * h_ / 4 * (j + 3 - l) * (j + 2 - l) / (l * (l - 1));
        rest -= term * powers_[j + 1 - l];
      }
      powers_[j] = rest / ((j + 1) * h_ / 2);
    }
  }

  double power_sum(Index m) const { return powers_[m]; }

  void operator()(const Exponent& e, Index highest, Moments& sums) const {
    const Complex gap = e.step - 1.0;
    if (abs2(gap) < 4 * h_ * h_) return by_series(e, highest, sums);
    // Summing by parts lowers the power. It is stable beyond the reach of the series.
    const Complex inverse = conj(gap) / abs2(gap);
    const double start = -1 + h_ / 2, end = 1 + h_ / 2;
    double start_power = 1, end_power = 1;
    for (Index m = 0; m <= highest; ++m, start_power *= start, end_power *= end) {
      Complex lower = 0;
      double term = 1;
      for (Index l = m - 1; l >= 0; --l) {
        term *= h_ * (l + 1) / (m - l);
        lower += term * sums[l];
      }
      sums[m] = (end_power * e.whole - start_power - e.step * lower) * inverse;
    }
  }

 private:
  void by_series(const Exponent& e, Index highest, Moments& sums) const {
    const Complex s(e.s.real(), e.s.imag() - 2 * kPi * std::rint(e.s.imag() / (2 * kPi)));
    Complex term = s == 0.0 ? 1.0 : std::exp(s * ((cells_ - 1) / 2.0));
    std::fill_n(sums.begin(), highest + 1, 0.0);
    for (Index j = 0; j < kSeriesTerms && term != 0.0; ++j) {
      for (Index m = j % 2; m <= highest; m += 2) sums[m] += term * powers_[m + j];
      term *= s / (h_ * (j + 1));
    }
  }

  Index cells_;
  double h_;
  std::array<double, kHighestPower + kSeriesTerms> powers_{};
};

inline Eigen::Matrix2d two_by_two(double a, double b, double c, double d) {
  Eigen::Matrix2d matrix;
  matrix.col(0) = Eigen::Vector2d(a, c);
  matrix.col(1) = Eigen::Vector2d(b, d);
  return matrix;
}

// Multiplying a waveform by `factor`, as a map of its columns e and i e.
inline Eigen::Matrix2d rotation(Complex factor) {
  return two_by_two(factor.real(), -factor.imag(), factor.imag(), factor.real());
}

// The products of columns (a, i a) with (b, i b), from sum conj(a) b and sum a b.
template <typename Scalar>
inline Eigen::Matrix2d products(Complex crossed, Complex direct) {
  if constexpr (kIsComplex<Scalar>) return rotation(crossed);
  const Complex sum = (crossed + direct) / 2.0, gap = (crossed - direct) / 2.0;
  return two_by_two(sum.real(), -sum.imag(), gap.imag(), gap.real());
}

// The lower triangle of the Gram matrix of the columns as they are, over the whole grid.
template <typename Scalar>
Matrix plain_gram(Index cells, const Model<Scalar>& model, const std::vector<Exponent>& waves) {
  constexpr Index c = kParts<Scalar>;
  const Index k = model.order(), first = model.n_trend(), slopes = first + 2 * k;
  const GridMoments moments(cells);
  Matrix gram = Matrix::Zero(first + 4 * k, first + 4 * k);
  for (Index i = 0; i < first; ++i) {
    for (Index j = i % c; j <= i; j += c) gram(i, j) = moments.power_sum(i / c + j / c);
  }
  Moments crossed, direct{};
  for (Index b = 0; b < k; ++b) {
    moments(waves[b].conjugate(), model.degree() + 1, crossed);
    for (Index m = 0; m <= model.degree(); ++m) {
      gram.block<2, c>(first + 2 * b, c * m) = rotation(crossed[m]).leftCols<c>();
      gram.block<2, c>(slopes + 2 * b, c * m) = rotation(crossed[m + 1]).leftCols<c>();
    }
    for (Index a = b; a < k; ++a) {
      moments(waves[a].conjugate() + waves[b], 2, crossed);
      if constexpr (c == 1) moments(waves[a] + waves[b], 2, direct);
      const Eigen::Matrix2d mixed = products<Scalar>(crossed[1], direct[1]);
      gram.block<2, 2>(first + 2 * a, first + 2 * b) = products<Scalar>(crossed[0], direct[0]);
      gram.block<2, 2>(slopes + 2 * a, first + 2 * b) = mixed;
      gram.block<2, 2>(slopes + 2 * b, first + 2 * a) = mixed.transpose();
      gram.block<2, 2>(slopes + 2 * a, slopes + 2 * b) = products<Scalar>(crossed[2], direct[2]);
    }
  }
  return gram;
}

// The steady filter maps each column to a combination of the columns: a tone to a multiple of
// itself, and a polynomial to another. Applies that map to both sides of `gram`.
template <typename Scalar>
void filter_gram(Index cells, const Model<Scalar>& model, const std::vector<Exponent>& waves,
                 Matrix& gram) {
  constexpr Index c = kParts<Scalar>;
  const Vec<Scalar>& filter = model.noise.lagged->filter;
  const Index k = model.order(), first = model.n_trend();
  const double h = 2.0 / cells;
  Matrix of_trend = Matrix::Zero(first, first);
  Vec<Scalar> delayed = filter;
  for (Index lost = 0; lost <= model.degree(); ++lost) {
    double binomial = 1;
    for (Index m = lost; m <= model.degree(); ++m, binomial *= double(m) / (m - lost)) {
      of_trend.block<c, c>(c * (m - lost), c * m) =
          rotation(binomial * delayed.sum()).template topLeftCorner<c, c>();
    }
    for (Index j = 0; j < filter.size(); ++j) delayed[j] *= -h * j;
  }
  std::vector<std::array<Eigen::Matrix2d, 2>> responses(k);
  for (Index t = 0; t < k; ++t) {
    const Complex back = 1.0 / waves[t].step;
    Complex gain = 0, delay = 0, power = 1;
    for (Index j = 0; j < filter.size(); ++j, power *= back) {
      gain += filter[j] * power;
      delay -= h * j * filter[j] * power;
    }
    responses[t] = {rotation(gain), rotation(delay)};
  }
  Eigen::MatrixX2d waves_before(gram.rows(), 2), slopes_before(gram.rows(), 2);
  for (int side = 0; side < 2; ++side) {
    gram.leftCols(first) = product<double>(gram.leftCols(first), of_trend);
    for (Index t = 0; t < k; ++t) {
      const auto& [gain, delay] = responses[t];
      waves_before = gram.middleCols<2>(first + 2 * t);
      slopes_before = gram.middleCols<2>(first + 2 * (k + t));
      gram.middleCols<2>(first + 2 * t) = waves_before.lazyProduct(gain);
      gram.middleCols<2>(first + 2 * (k + t)) =
          slopes_before.lazyProduct(gain) + waves_before.lazyProduct(delay);
    }
    if (side == 0) gram.transposeInPlace();
  }
}

// Takes the rows that the steady filter does not produce out of `gram`'s lower triangle.
template <typename Scalar>
void remove_special_rows(Context& context, const Sampling& sampling, const Model<Scalar>& model,
                         Matrix& gram) {
  std::vector<double> u;
  if (model.noise.lagged) {
    for (const Index i : model.noise.lagged->irregular) u.push_back(sampling.u[i]);
  }
  for (Index i = 1; i < length(sampling.position); ++i) {
    for (Index cell = sampling.position[i - 1] + 1; cell < sampling.position[i]; ++cell) {
      u.push_back(cell / sampling.span);
    }
  }
  if (u.empty()) return;
  gram = -gram;
  for (Index first = 0; first < length(u); first += kRowsAtOnce) {
    context.checkpoint();
    Mat<Scalar> rows(std::min(kRowsAtOnce, length(u) - first), gram.cols());
    fill_columns<Scalar>(model, Array::Map(&u[first], rows.rows()), rows);
    add_gram(as_real<Scalar>(rows), gram);
  }
  gram = -gram;
}

// Adds the rows that have a filter of their own to `gram`'s lower triangle.
template <typename Scalar>
void add_irregular_rows(Context& context, const Sampling& sampling, const Model<Scalar>& model,
                        Matrix& gram) {
  const Autoregressive<Scalar>& noise = *model.noise.lagged;
  const Index p = noise.order(), total = length(noise.irregular);
  for (Index first = 0; first < total; first += kRowsAtOnce) {
    context.checkpoint();
    const Index count = std::min(kRowsAtOnce, total - first);
    Mat<Scalar> rows(count, gram.cols());
    for (Index done = 0, run; done < count; done += run) {
      const Index* samples = &noise.irregular[first + done];
      for (run = 1; done + run < count && samples[run] == samples[0] + run;) ++run;
      const Index lead = std::min(p, samples[0]);
      Mat<Scalar> raw(lead + run, gram.cols()), filters = Mat<Scalar>::Zero(run, lead + run);
      fill_columns<Scalar>(model, sampling.u.segment(samples[0] - lead, lead + run), raw);
      for (Index r = 0; r < run; ++r) {
        for (Index j = 0; j <= std::min(p, lead + r); ++j) {
          filters(r, lead + r - j) = noise.irregular_filters(j, first + done + r);
        }
      }
      rows.middleRows(done, run) = product<Scalar>(filters, raw);
    }
    add_gram(as_real<Scalar>(rows), gram);
  }
}

}  // namespace

template <typename Scalar>
Matrix closed_form_gram(Context& context, const Sampling& sampling, const Model<Scalar>& model) {
  std::vector<Exponent> waves;
  waves.reserve(model.order());
  for (const Tone& tone : model.tones) {
    const double u[] = {1 / sampling.span, 1};
    double real[2], imag[2];
    waveform(tone.z, u, 2, real, imag);
    waves.push_back({Complex(0, 2 * kPi * u[0]) * tone.z, {real[0], imag[0]}, {real[1], imag[1]}});
  }
  Matrix gram = plain_gram(sampling.cells, model, waves);
  remove_special_rows(context, sampling, model, gram);
  mirror(gram);
  if (!model.noise.lagged) return gram;
  filter_gram(sampling.cells, model, waves, gram);
  add_irregular_rows(context, sampling, model, gram);
  mirror(gram);
  return gram;
}

template <typename Scalar>
WaveTables<Scalar>::WaveTables(const Sampling& sampling, const Tones& tones)
    : sampling_(sampling),
      tones_(tones),
      width_(8 * Index(std::sqrt(sampling.span) / 8 + 0.99)),
      blocks_((sampling.cells + width_ - 1) / width_),
      within_(kParts<Scalar> * width_, 4 * length(tones)),
      real_(blocks_, length(tones)),
      imag_(blocks_, length(tones)) {
  const Index k = length(tones);
  const Array steps = Array::LinSpaced(width_, 0, width_ - 1), fine = steps / sampling.span;
  const Array coarse = Array::LinSpaced(blocks_, 0, blocks_ - 1) * width_ / sampling.span;
  Array real(width_), imag(width_);
  Scalar* table = reinterpret_cast<Scalar*>(within_.data());
  for (Index t = 0; t < k; ++t) {
    waveform(tones[t].z, coarse.data(), blocks_, &real_(0, t), &imag_(0, t));
    waveform(tones[t].z, fine.data(), width_, real.data(), imag.data());
    Scalar *plain = table + 2 * t * width_, *sloped = plain + 2 * k * width_;
    for (Index j = 0; j < width_; ++j) {
      plain[j] = as_sample<Scalar>({real[j], imag[j]});
      plain[width_ + j] = as_sample<Scalar>({-imag[j], real[j]});
      sloped[j] = steps[j] * plain[j];
      sloped[width_ + j] = steps[j] * plain[width_ + j];
    }
  }
}

template <typename Scalar>
Vec<Scalar> WaveTables<Scalar>::synthesise(Context& context) const {
  const Index k = length(tones_);
  if (k == 0) return Vec<Scalar>::Zero(sampling_.size);
  Matrix starts(blocks_, 2 * k);
  for (Index t = 0; t < k; ++t) {
    const Complex a = tones_[t].amplitude;
    starts.col(2 * t) = a.real() * real_.col(t) - a.imag() * imag_.col(t);
    starts.col(2 * t + 1) = a.real() * imag_.col(t) + a.imag() * real_.col(t);
  }
  Vec<Scalar> grid(width_ * blocks_);
  Eigen::Map<Matrix> folded(reinterpret_cast<double*>(grid.data()), within_.rows(), blocks_);
  for (Index b = 0; b < blocks_; b += kBlocksAtOnce) {
    context.checkpoint();
    const Index count = std::min(kBlocksAtOnce, blocks_ - b);
    folded.middleCols(b, count) =
        outer_product<double>(within_.leftCols(2 * k), starts.middleRows(b, count));
  }
  for (Index i = 0; i < length(sampling_.position); ++i) grid[i] = grid[sampling_.position[i]];
  grid.conservativeResize(sampling_.size);
  return grid;
}

template <typename Scalar>
Vector WaveTables<Scalar>::correlate(Context& context, const Vec<Scalar>& x) const {
  const Index k = length(tones_);
  Vector sums = Vector::Zero(4 * k);
  const double h = 2 / sampling_.span;
  Index sample = 0;
  for (Index b = 0; k && b < blocks_; b += kBlocksAtOnce) {
    context.checkpoint();
    const Index count = std::min(kBlocksAtOnce, blocks_ - b), offset = b * width_;
    Mat<Scalar> grid = Mat<Scalar>::Zero(width_, count);
    if (sampling_.position.empty()) {
      std::copy_n(&x[offset], std::min(grid.size(), x.size() - offset), grid.data());
    }
    for (; sample < length(sampling_.position); ++sample) {
      if (sampling_.position[sample] >= offset + grid.size()) break;
      grid(sampling_.position[sample] - offset) = x[sample];
    }
    const Matrix partial = inner_product<double>(as_real<Scalar>(grid), within_);
    for (Index t = 0; t < k; ++t) {
      Complex plain = 0, sloped = 0;
      for (Index j = 0; j < count; ++j) {
        const Complex start(real_(b + j, t), -imag_(b + j, t));
        const Complex part(partial(j, 2 * t), partial(j, 2 * t + 1));
        const Complex ramp(partial(j, 2 * (k + t)), partial(j, 2 * (k + t) + 1));
        plain += start * part;
        sloped += start * ((h * (b + j) * width_ - 2 * sampling_.centre) * part + h * ramp);
      }
      sums.segment<2>(2 * t) += Eigen::Vector2d(plain.real(), plain.imag());
      sums.segment<2>(2 * (k + t)) += Eigen::Vector2d(sloped.real(), sloped.imag());
    }
  }
  return sums;
}

template class WaveTables<double>;
template class WaveTables<Complex>;
MODELORDER_REAL_AND_COMPLEX(closed_form_gram);

}  // namespace modelorder::sinusoids
