#include "runtime/timing.h"

#include <cmath>
#include <numeric>

#include "runtime/sample_artifact.h"

namespace tilery::runtime {
namespace {

using testing::Each;
using testing::ElementsAre;

// Time passes only when the test says so, and the log has a letter for each thing that happened.
class Timing : public testing::Test, public Clock {
 protected:
  double now() override { return std::floor(time / resolution) * resolution; }
  void sleep(double seconds) override {
    time += seconds;
    slept += seconds;
    if (!log.ends_with('z')) log += 'z';
  }
  std::function<void()> step(char letter, double seconds) {
    return [this, letter, seconds] {
      log += letter;
      time += seconds;
    };
  }
  Timings measure(const TimedFunction& function, const TimingOptions& options) {
    return time_calls(function, options, *this);
  }

  double time = 0;
  double slept = 0;
  double resolution = 1.0 / 1024;
  std::string log;
};

TEST_F(Timing, CountsCallsButNotThePreparation) {
  const Timings timings =
      measure({.call = step('c', 2), .before_repeat = step('r', 100)}, {.number = 3, .repeat = 2});
  EXPECT_EQ(log, "crcccrccc");
  EXPECT_THAT(timings.results, ElementsAre(2, 2));
}

TEST_F(Timing, PreparesEveryCallOutsideItsTime) {
  const Timings timings =
      measure({.call = step('c', 2), .before_call = step('f', 100)}, {.warmup = 0, .number = 2});
  EXPECT_EQ(log, "fcfc");
  EXPECT_THAT(timings.results, ElementsAre(2));
}

TEST_F(Timing, TheNumberGrowsOnceToFillTheMinimumTime) {
  const Timings timings =
      measure({step('c', 1)}, {.warmup = 0, .number = 2, .repeat = 3, .min_repeat_ms = 10'000});
  EXPECT_EQ(timings.number, 11);
  EXPECT_EQ(log.size(), 2 + 3 * 11);
  EXPECT_THAT(timings.results, Each(1));
}

TEST_F(Timing, SlowPreparationDoesNotMultiplyTheNumber) {
  EXPECT_EQ(measure({.call = step('c', 1), .before_call = step('f', 100)}, {.min_repeat_ms = 50'000}).number,
            1);
}

TEST_F(Timing, GetsPastACoarseClock) {
  resolution = 512;
  EXPECT_NEAR(measure({step('c', 1)}, {.min_repeat_ms = 51'200'000}).mean, 1, 0.02);
}

TEST_F(Timing, RepeatsUntilBothTheCountAndTheTimeAreReached) {
  EXPECT_EQ(measure({step('c', 1)}, {.repeat = 2, .min_total_ms = 6500}).results.size(), 7);
  EXPECT_EQ(measure({step('c', 1)}, {.repeat = 9, .min_total_ms = 6500}).results.size(), 9);
}

TEST_F(Timing, CoolsDownOnlyBetweenRepeats) {
  measure({step('c', 1)}, {.warmup = 0, .repeat = 6, .cooldown_interval_ms = 250, .repeats_to_cooldown = 2});
  EXPECT_EQ(log, "cczcczcc");
  EXPECT_NEAR(slept, 0.5, 1e-12);
}

TEST_F(Timing, RefusesBadOptionsBeforeAnyCall) {
  const auto with = [&](TimingOptions options) {
    return [this, options] { measure({step('c', 1)}, options); };
  };
  EXPECT_THAT(with({.number = 0}), FailsWith(ErrorKind::InvalidInput, "number must be from 1"));
  EXPECT_THAT(with({.repeat = -1}), FailsWith(ErrorKind::InvalidInput, "repeat must be from 1"));
  EXPECT_THAT(with({.min_repeat_ms = NAN}), FailsWith(ErrorKind::InvalidInput, "min_repeat_ms"));
  EXPECT_THAT(with({.repeats_to_cooldown = 0}), FailsWith(ErrorKind::InvalidInput, "repeats_to_cooldown"));
  EXPECT_EQ(log, "");
}

TEST(Timings, Summarize) {
  const Timings eight({9, 2, 4, 5, 4, 7, 4, 5}, 1);
  EXPECT_THAT((std::array{eight.mean, eight.median, eight.min, eight.max, eight.std, eight.p99}),
              ElementsAre(5, 4.5, 2, 9, 2, 9));
  EXPECT_EQ(eight.results.front(), 9);
  EXPECT_EQ(Timings({3}, 1).p99, 3);
  std::vector<double> many(200);
  std::iota(many.begin(), many.end(), 1);
  EXPECT_EQ(Timings(many, 1).p99, 198);
}

}  // namespace
}  // namespace tilery::runtime
