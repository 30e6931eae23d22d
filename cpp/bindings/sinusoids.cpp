#include "modelorder/sinusoids/sinusoids.hpp"

#include "bridge.hpp"

namespace modelorder::bindings {
namespace {

using sinusoids::Line;
using sinusoids::Lines;

const Layout kLine{{{"frequency", "d", offsetof(Line, frequency)},
                    {"damping", "d", offsetof(Line, damping)},
                    {"amplitude", "D", offsetof(Line, amplitude)},
                    {"known", "p", offsetof(Line, known)},
                    {"frequency_error", "d", offsetof(Line, frequency_error)},
                    {"damping_error", "d", offsetof(Line, damping_error)},
                    {"amplitude_error", "d", offsetof(Line, amplitude_error)},
                    {"phase_error", "d", offsetof(Line, phase_error)},
                    {"snr", "d", offsetof(Line, snr)},
                    {"margin", "d", offsetof(Line, margin)},
                    {"rival", "d", offsetof(Line, rival)},
                    {"drifting", "?", offsetof(Line, drifting)}},
                   sizeof(Line)};

// Padded with lines whose frequency is NaN.
template <typename Result>
void put_lines(Call& call, const char* name, const std::vector<Result>& all,
               Lines Result::* member) {
  Index longest = 0;
  for (const Result& result : all) longest = std::max(longest, length(result.*member));
  auto* out = static_cast<Line*>(call.allocate(name, {length(all), longest}, kLine));
  for (const Result& result : all) {
    const Lines& own = result.*member;
    out = std::fill_n(std::copy(own.begin(), own.end(), out), longest - length(own), Line());
  }
}

// solve(context, y, times, options, row) for each record.
template <typename Result, typename Solve>
std::vector<Result> each_record(const Call& call, const Solve& solve) {
  sinusoids::Options shared;
  shared.damped = call.flag("damped");
  shared.min_degree = call.integer("min_degree");
  shared.max_degree = call.integer("max_degree");
  shared.min_order = call.integer("min_order");
  shared.max_order = call.integer("max_order");
  shared.low = call.number("low");
  shared.high = call.number("high");
  shared.faintest = call.number("faintest");
  shared.epoch = call.number("epoch");
  shared.noise = noise_choice(call);
  shared.known = call.optional("known", {kAny}).vector();
  const bool on_grid = call.flag("on_grid");
  std::vector<Result> all;
  call.with_scalar("y", [&](auto zero) {
    const auto y = call.array<decltype(zero)>("y", {kAny, kAny});
    const Span t = call.optional("t", {y.shape[1]}).vector();
    const View<double> sigma = call.optional("sigma", {y.shape[0], y.shape[1]});
    const View<double> precision = call.precision(y.shape[0]);
    all = call.each_row(y.shape[0], [&](Context& context, Index row) {
      sinusoids::Options options = shared;
      options.precision = Precision{precision.row(row)}[0];
      return solve(context, VecRef<decltype(zero)>(y.row(row)), Times{t, sigma.row(row), on_grid},
                   options, row);
    });
  });
  return all;
}

void put_fits(Call& call, const std::vector<sinusoids::Result>& all) {
  using sinusoids::Result;
  put_lines(call, "lines", all, &Result::lines);
  put_lines(call, "tones", all, &Result::tones);
  call.put_trend_domain(all);
  call.put("order", all, &Result::order);
  call.put("trend", all, &Result::trend);
  call.put("scores", all, &Result::scores, kInfinity);
  call.put("origin", all, &Result::origin);
  call.put("noise_deviation", all, &Result::noise_deviation);
  call.put("noise_parameters", all, &Result::noise_parameters);
  call.put("outliers", all, &Result::outliers);
  call.put("capped", all, &Result::capped);
}

MODELORDER_FUNCTION(select_sinusoids) {
  const Index look_ahead = call.integer("look_ahead");
  put_fits(call, each_record<sinusoids::Result>(
                     call, [&](Context& context, const auto& y, const Times& times,
                               const auto& options, Index) {
                       return sinusoids::select(context, y, times, options, look_ahead);
                     }));
}

MODELORDER_FUNCTION(trace_sinusoids) {
  using sinusoids::Path;
  const sinusoids::Stopping shared{call.integer("last"), call.flag("by_map")};
  const Span per_parameter = call.optional("per_parameter", {kAny}).vector();
  const auto all = each_record<Path>(call, [&](Context& context, const auto& y, const Times& times,
                                               const auto& options, Index row) {
    sinusoids::Stopping stopping = shared;
    if (row < per_parameter.size()) stopping.per_parameter = per_parameter[row];
    return sinusoids::fit_orders(context, y, times, options, stopping);
  });
  call.put_candidates(all);
  put_lines(call, "tones", all, &Path::tones);
  call.put("integrated_penalty", all, &Path::integrated_penalty, 0);
  call.put("n_outside", all, &Path::n_outside);
}

MODELORDER_FUNCTION(fit_sinusoids) {
  const auto [bytes, count] = call.records("tones", kLine);
  const Lines tones(static_cast<const Line*>(bytes), static_cast<const Line*>(bytes) + count);
  const Index n_outside = std::clamp<Index>(call.integer("n_outside"), 0, count),
              extra = call.integer("extra");
  const bool published = call.flag("published");
  put_fits(
      call,
      each_record<sinusoids::Result>(call, [&](Context& context, const auto& y, const Times& times,
                                               const auto& options, Index) {
        return sinusoids::refit(context, y, times, options, tones, n_outside, extra, published);
      }));
}

MODELORDER_FUNCTION(describe_tone) {
  *call.allocate<Index>("n_parameters", {}) =
      sinusoids::parameters_per_tone(call.flag("known"), call.flag("damped"));
}

MODELORDER_CONSTANT(MOST_TONES, sinusoids::kMostTones);

}  // namespace
}  // namespace modelorder::bindings
