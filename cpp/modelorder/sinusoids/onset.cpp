#include "modelorder/sinusoids/onset.hpp"

namespace modelorder::sinusoids {
namespace {

// A sample is loud at this share of the largest, and a start is quiet if
// its rms is under the second share of that.
constexpr double kLoud = 0.25, kQuiet = 0.06;
// Samples over which the onset may move at once.
constexpr Index kReach = 64;

constexpr Step kOnset{"sinusoids.onset"};

}  // namespace

template <typename Scalar>
double apparent_onset(const Fitter<Scalar>& fitter, const Fit<Scalar>& empty) {
  if (!fitter.options.damped || !fitter.context.takes(kOnset)) return 0;
  const Vec<Scalar> y = fitter.sampling.weighted(empty.residual);
  // Decays die to the level that the record had before them, which is about its mean.
  const Array power = y.array().abs2();
  const double highest = power.maxCoeff();
  Index loud = 0;
  while (power[loud] < abs2(kLoud) * highest) ++loud;
  // The rise may take a few samples.
  Index quiet = loud;
  while (quiet > 1 && power[quiet - 1] > 16 * power.head(quiet - 1).mean()) --quiet;
  const bool is_quiet =
      quiet > 0 && (power.head(quiet).mean() < abs2(kQuiet) * highest || quiet >= 16);
  return is_quiet && loud < y.size() - 8 ? fitter.sampling.u[loud] : 0;
}

template <typename Scalar>
FitPtr<Scalar> with_best_onset(Fitter<Scalar>& fitter, FitPtr<Scalar> fit) {
  const Array& u = fitter.sampling.u;
  for (FitPtr<Scalar> before; fit != before && fit->model.onset > 0 && !fitter.is_spent();) {
    before = fit;
    const auto started_at = [&](Index sample) {
      Model<Scalar> model = fit->model;
      for (Tone& tone : model.tones) {
        const Complex change = Complex(0, 2 * kPi * (u[sample] - model.onset)) * tone.z;
        tone.amplitude *= std::exp(Complex(std::min(change.real(), 20.0), change.imag()));
      }
      model.onset = u[sample];
      return model;
    };
    const Index now = std::lower_bound(u.begin(), u.end(), fit->model.onset) - u.begin();
    const Index first = std::max<Index>(now - kReach, 0),
                last = std::min(now + kReach, u.size() - 8);
    // What each sample gains by having the tones in it.
    const Array gains =
        residual(fitter.context, fitter.record.y, fit->model.only({})).array().abs2() -
        residual(fitter.context, fitter.record.y, started_at(first)).array().abs2();
    Index best = now;
    double total = 0, most = -kInfinity;
    for (Index i = last; i >= first; --i) {
      if ((total += gains[i]) > most) std::tie(most, best) = std::pair(total, i);
    }
    // Two samples either way may be a matter of how the tones were fitted.
    Indices tried{now};
    for (const Index sample : {best, now - 1, now + 1, Index(0)}) {
      if (sample > last || std::count(tried.begin(), tried.end(), sample)) continue;
      tried.push_back(sample);
      fit = better(fit, fitter.fit(started_at(sample), Renoise::kLevels));
    }
  }
  return fit;
}

MODELORDER_REAL_AND_COMPLEX(apparent_onset);
MODELORDER_REAL_AND_COMPLEX(with_best_onset);

}  // namespace modelorder::sinusoids
