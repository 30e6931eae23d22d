#include "modelorder/sinusoids/refine.hpp"

#include "modelorder/base/linalg.hpp"

namespace modelorder::sinusoids {
namespace {

// Tones closer than kNear bins cost kStiffness ln(kNear / distance)^2 nats. Strong data overrides
// that; weak data can no longer buy a little likelihood with two huge tones that cancel.
constexpr double kNear = 0.5;
constexpr double kStiffness = 2;
// The quadratic model of a peak holds over about this many of its widths.
constexpr double kLongestStep = 0.5;
// A solve that leaves less than this share of the energy has lost too many digits to trust.
constexpr double kCancellation = 1e-3;
constexpr double kRounding = 1e-13;

// Calls visit(i, j, value, by_i, by_j) for each term of the prior, value^2 nats. The last two are
// its gradients in z; j is -1 for an edge.
template <typename Visit>
void visit_separation(const Domain& domain, const Tones& tones, const Visit& visit) {
  const auto consider = [&](Index i, Index j, Complex other) {
    const Complex z = tones[i].z;
    const double near = kNear * (1 + std::max(z.imag() + other.imag(), 0.0));
    const double apart = std::abs(z.real() - other.real());
    if (apart > near && (!domain.period || apart < domain.period - near)) return;
    const Complex gap = domain.gap(z, other) + 1e-9;
    if (abs2(gap) >= near * near) return;
    const double root = std::sqrt(kStiffness);
    const Complex widen(0, kNear / near), part = gap / abs2(gap);
    visit(i, j, root * std::log(near / std::abs(gap)), root * (widen - part),
          root * (widen + part));
  };
  for (Index i = 0; domain.separate && i < length(tones); ++i) {
    for (Index j = 0; j < i; ++j) {
      const bool are_known = tones[i].known >= 0 && tones[j].known >= 0;
      if (!are_known && !take_turns(tones[i], tones[j])) consider(i, j, tones[j].z);
    }
    if (tones[i].pinned || tones[i].known >= 0) continue;
    for (const double edge : domain.edges) consider(i, -1, edge);
  }
}

// The derivative in a parameter, as a combination of the tone's columns v e and i v e. The part
// along e is left to the amplitude.
Eigen::Vector2d direction(const Tone& tone, bool is_decay) {
  const Complex factor = kPi * tone.amplitude * (is_decay ? Complex(-1, 0) : Complex(0, 1));
  return {factor.real(), factor.imag()};
}

template <typename Scalar>
void add_to_linear(Model<Scalar>& model, const Vector& change) {
  model.trend +=
      Vec<Scalar>::Map(reinterpret_cast<const Scalar*>(change.data()), model.trend.size());
  for (Index j = 0, row = model.n_trend(); j < model.order(); ++j, row += 2) {
    model.tones[j].amplitude += Complex(change[row], model.tones[j].pinned ? 0 : change[row + 1]);
  }
}

template <typename Scalar>
void set_curvature(Refined<Scalar>& fit, const Matrix& gram, const Vector& slope_gradient) {
  Tones& tones = fit.model.tones;
  const Index k = length(tones), linear = fit.model.n_linear();
  fit.parameters.reserve(2 * k);
  for (Index j = 0; j < k; ++j) {
    if (tones[j].known < 0 && !tones[j].pinned) fit.parameters.push_back({j, false});
    if (tones[j].decays) fit.parameters.push_back({j, true});
    const Index wave = fit.model.n_trend() + 2 * j;
    tones[j].norm = gram.block<2, 2>(wave, wave).trace() / (2 - tones[j].pinned) + kTiny;
  }
  fit.model.trend_norms = Vector::NullaryExpr(fit.model.trend.size(), [&](Index j) {
    return abs2(fit.linear_factor(kParts<Scalar> * j, kParts<Scalar> * j));
  });
  const Index count = length(fit.parameters);
  Matrix crossed(gram.rows(), count);
  fit.reduced.resize(count, count);
  fit.gradient.resize(count);
  for (Index p = 0; p < count; ++p) {
    const auto [j, is_decay] = fit.parameters[p];
    const Eigen::Vector2d along = direction(tones[j], is_decay);
    crossed.col(p) = along[0] * gram.col(linear + 2 * j) + along[1] * gram.col(linear + 2 * j + 1);
    fit.gradient[p] = along.dot(slope_gradient.segment<2>(2 * j));
    for (Index q = 0; q <= p; ++q) {
      fit.reduced(p, q) = -along.dot(crossed.col(q).segment<2>(linear + 2 * j));
    }
  }
  fit.coupling = solve_lower<double>(fit.linear_factor, crossed.topRows(linear));
  mirror(fit.reduced);
  add_gram(fit.coupling, fit.reduced);
  fit.reduced = -fit.reduced;
  mirror(fit.reduced);
}

// Solves for the amplitudes. They are a correction to the model's own, found from the explicit
// residual, so accuracy does not depend on how strong the tones are.
template <typename Scalar>
Refined<Scalar> linearise(Context& context, const Record<Scalar>& record, const Domain& domain,
                          Model<Scalar> model) {
  for (int round = 0;; ++round) {
    const NormalEquations sums = normal_equations(context, record, model);
    Refined<Scalar> fit = solved(domain, std::move(model), sums);
    if (fit.rss < kCancellation * sums.rss && sums.rss > record.floor) {
      if (round < 4) {
        model = std::move(fit.model);
        continue;
      }
      fit.rss = sums.rss;
    }
    fit.rss = std::max(fit.rss, record.floor);
    fit.loss += kParts<Scalar> * record.y.size() / 2.0 * std::log(fit.rss);
    return fit;
  }
}

// The Gauss-Newton system for the loss in nats, prior included.
template <typename Scalar>
Quadratic newton_system(const Refined<Scalar>& fit, const Domain& domain, double n_real) {
  Matrix hessian = fit.reduced * (n_real / fit.rss);
  Vector descent = fit.gradient * (n_real / fit.rss);
  const Index count = descent.size();
  visit_separation(domain, fit.model.tones,
                   [&](Index i, Index j, double value, Complex by_i, Complex by_j) {
                     std::vector<std::pair<Index, double>> slopes;
                     for (Index p = 0; p < count; ++p) {
                       const auto [tone, is_decay] = fit.parameters[p];
                       const Complex by = tone == i ? by_i : by_j;
                       if (tone != i && tone != j) continue;
                       slopes.emplace_back(p, is_decay ? by.imag() : by.real());
                     }
                     for (const auto& [p, slope] : slopes) {
                       descent[p] -= 2 * value * slope;
                       for (const auto& [q, other] : slopes) hessian(p, q) += 2 * slope * other;
                     }
                   });
  // Hold the parameters that press on a bound.
  for (Index p = 0; p < count; ++p) {
    const auto [tone, is_decay] = fit.parameters[p];
    const Complex z = domain.confine(fit.model.tones[tone].z);
    const Complex nudge = std::copysign(1e-6, descent[p]) * (is_decay ? Complex(0, 1) : 1.0);
    if (abs2(domain.confine(z + nudge) - z) > 1e-20) continue;
    hessian.row(p).setZero();
    hessian.col(p).setZero();
    hessian(p, p) = 1;
    descent[p] = 0;
  }
  return {std::move(hessian), std::move(descent)};
}

template <typename Scalar>
Model<Scalar> moved(const Refined<Scalar>& fit, const Domain& domain, Vector step) {
  Model<Scalar> model = fit.model;
  const double centre = model.sampling().centre - model.onset;
  // Shortening each part on its own lets one stray tone not hold back the others.
  for (Index p = 0; p < step.size(); ++p) {
    const double reach =
        kLongestStep * (1 + std::abs(model.tones[fit.parameters[p].tone].z.imag()));
    step[p] = std::clamp(step[p], -reach, reach);
  }
  add_to_linear(model,
                solve_adjoint<double>(fit.linear_factor, -product<double>(fit.coupling, step)));
  for (Index p = 0; p < step.size(); ++p) {
    const auto [j, is_decay] = fit.parameters[p];
    Tone& tone = model.tones[j];
    const Complex before = tone.z;
    tone.z = domain.confine(before + (is_decay ? Complex(0, step[p]) : step[p]));
    if (tone.known >= 0 || tone.pinned) tone.z.real(before.real());
    // A change of frequency pivots on mid-record. A decay's weight lies early, where only the
    // first-order term of that is right.
    const Complex pivot = Complex(0, -2 * kPi * centre) * domain.gap(tone.z, before);
    if (tone.decays) {
      tone.amplitude += pivot * fit.model.tones[j].amplitude;
    } else {
      tone.amplitude *= std::exp(pivot);
    }
  }
  return model;
}

}  // namespace

Complex Domain::confine(Complex z) const {
  const double frequency = period ? gap(z, 0).real() : std::clamp(z.real(), low, high);
  return {frequency, std::clamp(z.imag(), least_decay, most_decay)};
}

double separation_penalty(const Domain& domain, const Tones& tones) {
  double total = 0;
  visit_separation(domain, tones,
                   [&](Index, Index, double value, Complex, Complex) { total += abs2(value); });
  return total;
}

template <typename Scalar>
Refined<Scalar> solved(const Domain& domain, Model<Scalar> model, const NormalEquations& sums) {
  Refined<Scalar> fit;
  fit.model = std::move(model);
  const Index linear = fit.model.n_linear(), slopes = 2 * fit.model.order();
  // Near an edge one of a real tone's columns vanishes, leaving the other's rounding error.
  Matrix gram = sums.gram.topLeftCorner(linear, linear);
  for (Index j = fit.model.n_trend(); j < linear; j += 2) {
    const bool pinned = fit.model.tones[(j - fit.model.n_trend()) / 2].pinned;
    const double trace = gram.block<2, 2>(j, j).trace();
    gram.diagonal().segment<2>(j) += trace * Eigen::Vector2d(kRounding, pinned ? 1 : kRounding);
  }
  fit.linear_factor = ridged_cholesky<double>(gram);
  const Vector change = solve_factored<double>(fit.linear_factor, sums.gradient.head(linear));
  add_to_linear(fit.model, change);
  fit.rss = std::max(sums.rss - change.dot(sums.gradient.head(linear)), kEpsilon * sums.rss);
  set_curvature(fit, sums.gram,
                sums.gradient.tail(slopes) -
                    product<double>(sums.gram.bottomLeftCorner(slopes, linear), change));
  fit.loss = separation_penalty(domain, fit.model.tones);
  return fit;
}

template <typename Scalar>
std::pair<Tones, double> newton_step(const Domain& domain, const Model<Scalar>& model,
                                     NormalEquations sums, double n_real, double damping) {
  sums.gram.diagonal() *= 1 + damping;
  Refined<Scalar> fit = solved(domain, model, sums);
  for (Tone& tone : fit.model.tones) tone.norm /= 1 + damping;
  const double promise = n_real / 2 * (1 - fit.rss / sums.rss);
  fit.rss = sums.rss;
  const Quadratic local = newton_system(fit, domain, n_real);
  const Vector step = solve_factored<double>(ridged_cholesky<double>(local.hessian), local.descent);
  return {moved(fit, domain, step).tones, promise + local.descent.dot(step) / 2};
}

template <typename Scalar>
Refined<Scalar> refine(Context& context, const Record<Scalar>& record, const Domain& domain,
                       Model<Scalar> model, Effort effort) {
  const auto expand = [&](const Refined<Scalar>& at) {
    if (at.parameters.empty() || at.rss <= record.floor) return Quadratic();
    return newton_system(at, domain, kParts<Scalar> * record.y.size());
  };
  const auto move = [&](const Refined<Scalar>& from, const Vector& step) {
    return linearise(context, record, domain, moved(from, domain, step));
  };
  Refined<Scalar> fit = linearise(context, record, domain, std::move(model));
  static_cast<Convergence&>(fit) = minimise(fit, effort, expand, move);
  return fit;
}

template <typename Scalar>
std::vector<ToneStatistics> tone_statistics(const Refined<Scalar>& fit) {
  const Index linear = fit.model.n_linear(), count = length(fit.parameters);
  Matrix joint = Matrix::Zero(linear + count, linear + count);
  joint.topLeftCorner(linear, linear) = fit.linear_factor;
  joint.bottomLeftCorner(count, linear) = fit.coupling.transpose();
  joint.bottomRightCorner(count, count) = ridged_cholesky<double>(fit.reduced);
  const Matrix root = invert_lower<double>(joint);

  std::vector<ToneStatistics> statistics(fit.model.order());
  for (Index j = 0, p = 0; j < fit.model.order(); ++j) {
    Index columns[4] = {fit.model.n_trend() + 2 * j, fit.model.n_trend() + 2 * j + 1, -1, -1};
    for (; p < count && fit.parameters[p].tone == j; ++p) {
      columns[2 + fit.parameters[p].is_decay] = linear + p;
    }
    Eigen::Matrix4d& covariance = statistics[j].covariance;
    covariance.setZero();
    for (Index a = 0; a < 4; ++a) {
      for (Index b = 0; b <= a; ++b) {
        if (columns[a] < 0 || columns[b] < 0) continue;
        covariance(a, b) = covariance(b, a) = root.col(columns[a]).dot(root.col(columns[b]));
      }
    }
    // The amplitude is tested at the tone's own frequency and decay, so condition on those.
    Eigen::Matrix4d given = covariance;
    for (const Index own : {2, 3}) {
      if (given(own, own) > 0) given -= (given.col(own) * given.row(own) / given(own, own)).eval();
    }
    // a' C^-1 a, one part and then the other given the first. A part of no variance adds nothing.
    const Complex a = fit.model.tones[j].amplitude;
    const Index i = given(1, 1) > given(0, 0), other = 1 - i;
    const double parts[] = {a.real(), a.imag()}, slope = given(0, 1) / (given(i, i) + kTiny);
    const double left = given(other, other) - slope * given(0, 1);
    statistics[j].gain =
        std::max(0.0, abs2(parts[i]) / (given(i, i) + kTiny) +
                          (left ? abs2(parts[other] - slope * parts[i]) / left : 0));
  }
  return statistics;
}

template <typename Scalar>
Vector trend_gains(const Refined<Scalar>& fit) {
  // With the highest powers first, one factor of their covariance serves every degree.
  const Index size = fit.model.n_trend();
  const Matrix root = solve_lower<double>(
      fit.linear_factor, Matrix::Identity(fit.model.n_linear(), size).rowwise().reverse());
  const Vector scores =
      solve_lower<double>(ridged_cholesky<double>(inner_product<double>(root, root)),
                          as_real<Scalar>(fit.model.trend).reverse());
  Vector gains(fit.model.trend.size() + 1);
  for (Index i = 0; i < gains.size(); ++i)
    gains[i] = scores.head(size - kParts<Scalar> * i).squaredNorm();
  return gains;
}

MODELORDER_REAL_AND_COMPLEX(solved);
MODELORDER_REAL_AND_COMPLEX(newton_step);
MODELORDER_REAL_AND_COMPLEX(refine);
MODELORDER_REAL_AND_COMPLEX(tone_statistics);
MODELORDER_REAL_AND_COMPLEX(trend_gains);

}  // namespace modelorder::sinusoids
