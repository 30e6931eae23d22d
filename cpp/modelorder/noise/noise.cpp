#include "modelorder/noise/noise.hpp"

namespace modelorder {
namespace {

// A peak stands 3 dB above the valleys on both sides of it; the ripple of a fit stays below that.
constexpr double kProminence = 2;

// Points of the spectrum times lags.
constexpr Index kSpectrumWork = 1 << 18;

// The noise's spectrum at ascending frequencies, close enough to show every peak.
template <typename Scalar>
class Density {
 public:
  explicit Density(const Noise<Scalar>& noise) : noise_(noise) {
    const Sampling& sampling = *noise.sampling;
    double top = (sampling.steps ? sampling.steps : sampling.size) / 2;
    for (const auto& resonator : noise.resonators) {
      if (!sampling.cells)
        top = std::max(top, std::abs(resonator->peak.frequency) + 8 * resonator->peak.width);
    }
    const double low = kIsComplex<Scalar> ? -top : 0;
    const Index count =
        std::clamp<Index>(2 * (top - low), 32, kSpectrumWork / (noise.n_lags() + 16));
    const double step = (top - low) / count;
    for (Index i = 0; i <= count; ++i) add(low + step * i);
    const auto add_around = [&](double centre, double width) {
      for (double x = -6; x <= 6; x += 0.125) {
        const double point = centre + width * std::sinh(x);
        if (point > low && point < top) add(point);
      }
    };
    for (const auto& resonator : noise.resonators)
      add_around(resonator->peak.frequency, resonator->peak.width);
    // A peak of the lags may fall between the points of a long record's grid.
    for (Index i = 1; i < count && step > 1; ++i) {
      if (points[i].value > 1.2 * std::min(points[i - 1].value, points[i + 1].value) && is_top(i))
        for (double x = -2; x <= 2; x += 1.0 / 32) add(points[i].frequency + step * x);
    }
    const auto lower = [](const Point& a, const Point& b) { return a.frequency < b.frequency; };
    std::stable_sort(points.begin(), points.end(), lower);
    // A complex spectrum on a grid is a circle, which is cut where it is lowest.
    if (!kIsComplex<Scalar> || !sampling.cells) return;
    const auto cut =
        std::min_element(points.begin(), points.end(),
                         [](const Point& a, const Point& b) { return a.value < b.value; });
    for (auto point = points.begin(); point != cut; ++point) point->frequency += sampling.cells;
    std::rotate(points.begin(), cut, points.end());
  }

  bool is_top(Index i) const {
    return points[i].value > points[i - 1].value && points[i].value >= points[i + 1].value;
  }

  struct Point {
    double frequency, value;
  };
  std::vector<Point> points;

 private:
  void add(double f) {
    points.push_back(
        {f, (noise_.echo ? noise_.echo->response(f) : 1) / (noise_.response(f) + kTiny)});
  }

  const Noise<Scalar>& noise_;
};

}  // namespace

template <typename Scalar>
void Noise<Scalar>::whiten(Index first, Eigen::Ref<Mat<Scalar>> block, State& state) const {
  if (weight().size()) block.array().colwise() *= weight().segment(first, block.rows());
  if (lagged || !is_lagged()) state.resize(4 + resonators.size());
  Index next = 0;
  each_stage([&](const Stage<Scalar>& stage) { stage.whiten(first, block, state[next++]); });
}

template <typename Scalar>
Vec<Scalar> Noise<Scalar>::whitened(Vec<Scalar> x) const {
  State state;
  whiten(0, x, state);
  return x;
}

template <typename Scalar>
Vec<Scalar> Noise<Scalar>::adjoint(Vec<Scalar> x) const {
  if (gusts) x = gusts->adjoint(std::move(x));
  for (Index j = length(resonators) - 1; j >= 0; --j) x = resonators[j]->adjoint(std::move(x));
  if (echo) x = echo->adjoint(std::move(x));
  if (lagged) x = lagged->adjoint(std::move(x));
  if (transient) x = transient->adjoint(std::move(x));
  if (weight().size()) x.array() *= weight();
  return x;
}

template <typename Scalar>
double Noise<Scalar>::response(double frequency) const {
  double product = 1;
  each_stage([&](const Stage<Scalar>& stage) { product *= stage.response(frequency); });
  return product;
}

template <typename Scalar>
Index Noise<Scalar>::n_parameters() const {
  Index total = levels.size() - (levels.size() && sampling->weight.size() == 0);
  each_stage([&](const Stage<Scalar>& stage) { total += stage.n_parameters; });
  return total;
}

template <typename Scalar>
double Noise<Scalar>::penalty() const {
  double total = kChoicePenalty * is_coloured();
  if (levels.size())
    total +=
        kChoicePenalty + (levels.array() - levels.mean()).square().sum() / (2 * kLevelVariance);
  each_stage([&](const Stage<Scalar>& stage) {
    total += stage.penalty + narrow_penalty * stage.narrowness;
  });
  return total;
}

template <typename Scalar>
double Noise<Scalar>::log_determinant() const {
  double total = 0;
  each_stage([&](const Stage<Scalar>& stage) { total += stage.log_determinant; });
  return total;
}

template <typename Scalar>
Array Noise<Scalar>::scale() const {
  Array product = weight();
  each_stage([&](const Stage<Scalar>& stage) {
    if (stage.scale.size()) product = product.size() ? product * stage.scale : stage.scale;
  });
  return product;
}

template <typename Scalar>
void Noise<Scalar>::set_levels(Vector values) {
  levels = std::move(values);
  scattered.reset();
  if (levels.size()) {
    const Array extra = levels.array().exp();
    Array logs = Array::Constant(sampling->size, extra[0]);
    if (!sampling->group.empty()) logs = extra(sampling->group);
    if (sampling->weight.size()) logs += sampling->weight.square().inverse();
    logs = logs.log() / 2;
    scattered = std::make_shared<Array>((logs.mean() - logs).exp());
  }
  for (auto& resonator : resonators)
    resonator = std::make_shared<Resonator<Scalar>>(*sampling, weight(), resonator->peak);
}

template <typename Scalar>
void Noise<Scalar>::add(Bump peak) {
  resonators.push_back(std::make_shared<Resonator<Scalar>>(*sampling, weight(), peak));
}

template <typename Scalar>
std::vector<Resonance> resonances(const Noise<Scalar>& noise) {
  if (noise.n_lags() * kParts<Scalar> < 2 && noise.resonators.empty()) return {};
  const Density<Scalar> spectrum(noise);
  const Index n = length(spectrum.points);
  const Array f = Array::NullaryExpr(n, [&](Index i) { return spectrum.points[i].frequency; });
  const Array density = Array::NullaryExpr(n, [&](Index i) { return spectrum.points[i].value; });
  const Sampling& sampling = *noise.sampling;
  const double rate = sampling.total(noise.weight());
  std::vector<Resonance> found;
  for (Index top = 1; top + 1 < n; ++top) {
    if (!spectrum.is_top(top)) continue;
    // The lowest point on each side, before the spectrum passes the peak or ends.
    Index valley[2] = {top, top}, foot[2] = {top, top};
    for (const Index side : {0, 1}) {
      const Index step = 2 * side - 1;
      for (Index i = top + step; i >= 0 && i < n && density[i] <= density[top]; i += step) {
        if (density[i] < density[valley[side]]) valley[side] = i;
        // Another resonance begins where the spectrum has risen again by its prominence.
        if (density[top] > kProminence * density[valley[side]] &&
            density[i] > kProminence * density[valley[side]])
          break;
      }
    }
    const double base = std::max(density[valley[0]], density[valley[1]]);
    if (density[top] < kProminence * base) continue;
    double edge[2];
    for (const Index side : {0, 1}) {
      const Index step = 2 * side - 1;
      for (Index i = top; i != valley[side]; i += step) {
        if (density[i] >= density[top] / 2) foot[side] = i;
      }
      const Index i = foot[side];
      edge[side] = f[i] + (f[i + step] - f[i]) * (density[i] - density[top] / 2) /
                              (density[i] - density[i + step]);
    }
    Resonance peak{(edge[0] + edge[1]) / 2, edge[1] - edge[0]};
    if (sampling.cells && peak.frequency > sampling.cells / 2.0) peak.frequency -= sampling.cells;
    peak.height = density[top] / base;
    for (Index i = valley[0]; i < valley[1]; ++i) {
      const double level = std::max((density[i] + density[i + 1]) / 2, base);
      peak.variance += (level - base) * (f[i + 1] - f[i]);
      peak.log_excess += std::log(level / base) * (f[i + 1] - f[i]);
    }
    peak.variance *= 2 / (kParts<Scalar> * rate);
    if (peak.width < 2 * std::abs(peak.frequency)) found.push_back(peak);
  }
  return found;
}

template struct Noise<double>;
template struct Noise<Complex>;
MODELORDER_REAL_AND_COMPLEX(resonances);

}  // namespace modelorder
