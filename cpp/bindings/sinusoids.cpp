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
                    {"initial_amplitude_error", "d", offsetof(Line, initial_amplitude_error)},
                    {"initial_phase_error", "d", offsetof(Line, initial_phase_error)},
                    {"snr", "d", offsetof(Line, snr)},
                    {"rival", "d", offsetof(Line, rival)},
                    {"n_terms", "p", offsetof(Line, n_terms)},
                    {"start", "d", offsetof(Line, start)},
                    {"end", "d", offsetof(Line, end)},
                    {"on", "d", offsetof(Line, on)},
                    {"off", "d", offsetof(Line, off)}},
                   sizeof(Line)};
const Layout kResonance{{{"frequency", "d", offsetof(Resonance, frequency)},
                         {"width", "d", offsetof(Resonance, width)},
                         {"share", "d", offsetof(Resonance, variance)}},
                        sizeof(Resonance)};

// Padded with records whose frequency is NaN.
template <typename Result, typename Item>
void put_records(Call& call, const char* name, const std::vector<Result>& all,
                 std::vector<Item> Result::* member, const Layout& layout) {
  Index longest = 0;
  for (const Result& result : all) longest = std::max(longest, length(result.*member));
  auto* out = static_cast<Item*>(call.allocate(name, {length(all), longest}, layout));
  for (const Result& result : all) {
    const std::vector<Item>& own = result.*member;
    out = std::fill_n(std::copy(own.begin(), own.end(), out), longest - length(own), Item());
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
    const Span groups = call.optional("groups", {y.shape[1]}).vector();
    const View<double> nuisance = call.optional("nuisance", {y.shape[1], kAny});
    const View<double> precision = call.precision(y.shape[0]);
    all = call.each_row(y.shape[0], [&](Context& context, Index row) {
      sinusoids::Options options = shared;
      options.precision = Precision{precision.row(row)}[0];
      return solve(context, VecRef<decltype(zero)>(y.row(row)),
                   Times{t, sigma.row(row), on_grid, groups, nuisance.matrix()}, options, row);
    });
  });
  return all;
}

void put_fits(Call& call, const std::vector<sinusoids::Result>& all) {
  using sinusoids::Result;
  put_records(call, "lines", all, &Result::lines, kLine);
  put_records(call, "resonances", all, &Result::resonances, kResonance);
  call.put("terms", all, &Result::terms);
  call.put("nuisance", all, &Result::nuisance);
  call.put("starts_late", all, &Result::starts_late);
  call.put("explained", all, &Result::explained);
  call.put("scatter", all, &Result::scatter);
  call.put_trend_domain(all);
  call.put("order", all, &Result::order);
  call.put("trend", all, &Result::trend);
  call.put("scores", all, &Result::scores, kInfinity);
  call.put("origin", all, &Result::origin);
  call.put("noise_deviation", all, &Result::noise_deviation);
  call.put("is_coloured", all, &Result::is_coloured);
  call.put("outliers", all, &Result::outliers);
  call.put("capped", all, &Result::capped);
}

MODELORDER_FUNCTION(select_sinusoids) {
  const Index order = call.integer("order");
  put_fits(call,
           each_record<sinusoids::Result>(
               call, [&](Context& context, const auto& y, const Times& times, const auto& options,
                         Index) { return sinusoids::select(context, y, times, options, order); }));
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
  put_records(call, "tones", all, &Path::tones, kLine);
  call.put("integrated_penalty", all, &Path::integrated_penalty, 0);
  call.put("n_outside", all, &Path::n_outside);
}

MODELORDER_FUNCTION(fit_sinusoids) {
  const auto [bytes, count] = call.records("tones", kLine);
  const Lines tones(static_cast<const Line*>(bytes), static_cast<const Line*>(bytes) + count);
  const Index n_outside = std::clamp<Index>(call.integer("n_outside"), 0, count),
              extra = call.integer("extra");
  put_fits(call, each_record<sinusoids::Result>(
                     call, [&](Context& context, const auto& y, const Times& times,
                               const auto& options, Index) {
                       return sinusoids::refit(context, y, times, options, tones, n_outside, extra);
                     }));
}

MODELORDER_FUNCTION(describe_tone) {
  *call.allocate<Index>("n_parameters", {}) =
      sinusoids::parameters_per_tone(call.flag("known"), call.flag("damped"));
}

MODELORDER_CONSTANT(MOST_TONES, sinusoids::kMostTones);

}  // namespace
}  // namespace modelorder::bindings
