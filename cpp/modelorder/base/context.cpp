#include "modelorder/base/context.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <utility>

namespace modelorder {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};
// A few times the cost of starting a thread.
constexpr std::chrono::microseconds kSerialTime{100};
// Items are claimed in runs, so that cheap ones do not fight over the counter.
constexpr Index kRunsPerWorker = 64;

// Unwinds the other threads after one has failed; that one's exception is the one reported.
struct Abandoned {};

}  // namespace

Context::Context(int workers, std::function<void(Index)> poll)
    : workers_(workers),
      poll_(std::move(poll)),
      owner_(std::this_thread::get_id()),
      last_poll_(Clock::now()) {}

void Context::checkpoint() {
  if (abandoned_) throw Abandoned{};
  if (!poll_ || std::this_thread::get_id() != owner_) return;
  const Clock::time_point now = Clock::now();
  if (now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  poll_(finished_);
}

void Context::parallel_for(Index count, const std::function<void(Index)>& body) {
  if (count == 1) return body(0);
  if (looping_.exchange(true)) {
    for (Index i = 0; i < count; ++i) {
      checkpoint();
      body(i);
    }
    return;
  }

  std::atomic<Index> next{0};
  std::exception_ptr failure;
  const auto guarded = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      if (!abandoned_.exchange(true)) failure = std::current_exception();
    }
  };
  const auto claim = [&](Index run) {
    const Index first = next.fetch_add(run), last = std::min(first + run, count);
    for (Index i = first; i < last; ++i) {
      checkpoint();
      body(i);
    }
    finished_ += std::max<Index>(last - first, 0);
    return last < count;
  };
  const Index run = std::max<Index>(1, count / (kRunsPerWorker * workers_));
  const auto drain = [&] { while (claim(run)); };

  finished_ = 0;
  std::vector<std::future<void>> helpers;
  guarded([&] {
    // With few items, one of them is too large a share to spend on finding out what they cost.
    const bool few = count < kRunsPerWorker * workers_;
    const Clock::time_point start = Clock::now();
    while (workers_ > 1 && !few && Clock::now() - start < kSerialTime && claim(1));
    for (Index i = 1; i < std::min<Index>(workers_, count - next); ++i) {
      helpers.push_back(std::async(std::launch::async, [&] { guarded(drain); }));
    }
    drain();
  });
  for (std::future<void>& helper : helpers) {
    while (helper.wait_for(kPollInterval) != std::future_status::ready) {
      guarded([&] { checkpoint(); });
    }
  }
  looping_ = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace modelorder
