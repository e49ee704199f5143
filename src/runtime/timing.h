// Measures any function that can be called again and again.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace tilery::runtime {

struct TimingOptions {
  int64_t warmup = 1;  // untimed calls
  int64_t number = 1;  // calls in a repeat, whose mean is one result
  int64_t repeat = 1;
  double min_repeat_ms = 0;  // a shorter repeat is done again with a larger `number`, which then stays
  double min_total_ms = 0;   // repeats go on, up to a million, until this much time has passed
  double cooldown_interval_ms = 0;
  int64_t repeats_to_cooldown = 1;
};

// All but `call` may be empty.
struct TimedFunction {
  std::function<void()> call;
  std::function<void()> before_repeat;  // not timed
  std::function<void()> before_call;    // not timed, but it counts towards the minimum times
  std::function<void()> poll;           // called during a cool-down, and may throw to end it
};

// In seconds.
class Clock {
 public:
  virtual double now() = 0;
  virtual void sleep(double seconds) = 0;

 protected:
  ~Clock() = default;
};
Clock& wall_clock();

// Seconds for one call.
struct Timings {
  // `results` is not empty.
  Timings(std::vector<double> results, int64_t number);

  std::vector<double> results;  // one for each repeat, in order
  int64_t number;               // of calls in the last repeat
  double mean = 0;
  double median = 0;
  double min = 0;
  double max = 0;
  double std = 0;  // of the population
  double p99 = 0;  // by nearest rank
};

// Throws for an option that is out of range.
void check(const TimingOptions& options);

Timings time_calls(const TimedFunction& function, const TimingOptions& options, Clock& clock = wall_clock());

}  // namespace tilery::runtime
