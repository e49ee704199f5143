#include "runtime/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <thread>

#include "support/error.h"

namespace tilery::runtime {
namespace {

constexpr int64_t kLargestNumber = 1'000'000'000;
constexpr int64_t kMostRepeats = 10'000'000;
constexpr size_t kMostAddedRepeats = 1'000'000;
constexpr double kDayInMilliseconds = 86'400'000;
constexpr double kLongestSleep = 0.1;

class WallClock final : public Clock {
 public:
  double now() override { return Seconds(std::chrono::steady_clock::now() - origin_).count(); }
  void sleep(double seconds) override { std::this_thread::sleep_for(Seconds(seconds)); }

 private:
  using Seconds = std::chrono::duration<double>;

  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
};

template <class Number>
void check_range(std::string_view name, Number value, std::type_identity_t<Number> low, Number high) {
  if (!(value >= low && value <= high))
    throw invalid_input("{} must be from {} to {}, not {}", name, low, high, value);
}

void call_if_set(const std::function<void()>& function) {
  if (function) function();
}

double seconds_for(const TimedFunction& function, int64_t calls, Clock& clock) {
  const double start = clock.now();
  for (int64_t i = 0; i < calls; ++i) function.call();
  return clock.now() - start;
}

struct Batch {
  double timed;
  double elapsed;
};

Batch run_batch(const TimedFunction& function, int64_t number, Clock& clock) {
  call_if_set(function.before_repeat);
  if (!function.before_call) {
    const double seconds = seconds_for(function, number, clock);
    return {seconds, seconds};
  }
  const double start = clock.now();
  double timed = 0;
  for (int64_t i = 0; i < number; ++i) {
    function.before_call();
    timed += seconds_for(function, 1, clock);
  }
  return {timed, clock.now() - start};
}

// Growing by half at least bounds the retries, even if calls keep getting faster or the clock is coarse.
int64_t number_for(double wanted, int64_t number, double elapsed) {
  const double factor = elapsed > 0 ? std::max(wanted / elapsed, 1.5) : 10;
  return static_cast<int64_t>(std::min<double>(factor * static_cast<double>(number) + 1, kLargestNumber));
}

void cool_down(const TimedFunction& function, double seconds, Clock& clock) {
  while (seconds > 0) {
    clock.sleep(std::min(seconds, kLongestSleep));
    seconds -= kLongestSleep;
    call_if_set(function.poll);
  }
}

}  // namespace

Clock& wall_clock() {
  static WallClock clock;
  return clock;
}

Timings::Timings(std::vector<double> results, int64_t number) : results(results), number(number) {
  TILERY_ASSERT(!results.empty());
  std::ranges::sort(results);
  const size_t count = results.size();
  mean = std::accumulate(results.begin(), results.end(), 0.0) / static_cast<double>(count);
  median = (results[(count - 1) / 2] + results[count / 2]) / 2;
  min = results.front();
  max = results.back();
  p99 = results[(count * 99 - 1) / 100];
  double squares = 0;
  for (const double result : results) squares += (result - mean) * (result - mean);
  std = std::sqrt(squares / static_cast<double>(count));
}

void check(const TimingOptions& options) {
  check_range("warmup", options.warmup, 0, kLargestNumber);
  check_range("number", options.number, 1, kLargestNumber);
  check_range("repeat", options.repeat, 1, kMostRepeats);
  check_range("min_repeat_ms", options.min_repeat_ms, 0, kDayInMilliseconds);
  check_range("min_total_ms", options.min_total_ms, 0, kDayInMilliseconds);
  check_range("cooldown_interval_ms", options.cooldown_interval_ms, 0, kDayInMilliseconds);
  check_range("repeats_to_cooldown", options.repeats_to_cooldown, 1, kMostRepeats);
}

Timings time_calls(const TimedFunction& function, const TimingOptions& options, Clock& clock) {
  check(options);
  for (int64_t i = 0; i < options.warmup; ++i) function.call();

  std::vector<double> results;
  int64_t number = options.number;
  const double shortest = options.min_repeat_ms / 1000;
  const double end = clock.now() + options.min_total_ms / 1000;
  while (results.size() < options.repeat || (results.size() < kMostAddedRepeats && clock.now() < end)) {
    if (!results.empty() && results.size() % options.repeats_to_cooldown == 0)
      cool_down(function, options.cooldown_interval_ms / 1000, clock);
    Batch batch = run_batch(function, number, clock);
    while (batch.elapsed < shortest && number < kLargestNumber) {
      number = number_for(shortest, number, batch.elapsed);
      batch = run_batch(function, number, clock);
    }
    results.push_back(batch.timed / static_cast<double>(number));
  }
  return {std::move(results), number};
}

}  // namespace tilery::runtime
