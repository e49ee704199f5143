// Whatever sequence of steps a schedule accepts, the compiled code computes the original function.
#include "backend/cpu/rules.h"
#include "backend/random_steps.h"
#include "common/native_function.h"

namespace tilery::test {
namespace {

// Returns false if lowering refuses a local buffer, whose size it is the first to know.
bool check(const Function& function, const loop::Schedule& schedule, int64_t size) {
  SCOPED_TRACE(to_string(function) + loop::to_text(schedule.trace()) + to_string(schedule.function()));
  const std::vector<int64_t> dims(function.dims.size(), size);
  const Tensors inputs = random_inputs(function, dims);
  try {
    const NativeFunction compiled(schedule.function());
    EXPECT_TRUE(agree(function, compiled(scheduled_inputs(function, schedule, inputs), dims),
                      interpret(function, inputs, dims), 1e-6));
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("the local buffer")) << error.what();
    return false;
  }
  return true;
}

TEST(RandomSchedule, KeepsTheFunctionsValue) {
  std::array<int, std::variant_size_v<loop::Step>> checked{};
  for (const unsigned seed : seeds(400, {2058})) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomSteps random(seed);
    const Function function = random.function();
    const loop::Schedule schedule = random.schedule(function);
    const loop::Schedule replayed(function, loop::parse_trace(loop::to_text(schedule.trace())));
    ASSERT_EQ(to_string(replayed.function()), to_string(schedule.function()));
    if (!check(function, schedule, random.below(8))) continue;
    for (const loop::Step& step : schedule.trace()) ++checked[step.index()];
  }
  for (size_t kind = 0; kind < checked.size(); ++kind)
    EXPECT_GE(checked[kind], 3) << "steps of kind " << kind;
}

TEST(RandomSchedule, EveryChoiceOfTheRulesKeepsTheFunctionsValue) {
  int decisions = 0;
  for (const unsigned seed : seeds(200)) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomSteps random(seed);
    const Function function = random.function();
    const auto any = [&](const std::string&, std::span<const loop::Option> options) -> size_t {
      ++decisions;
      return seed % 2 == 0 ? 0 : random.below(options.size());
    };
    try {
      EXPECT_TRUE(
          check(function, cpu::schedule_for_cpu(function, cpu_named("cpu").hardware, any), random.below(20)));
    } catch (const Error& error) {
      ADD_FAILURE() << error.what() << "\n" << to_string(function);
    }
  }
  EXPECT_GT(decisions, 50);
}

}  // namespace
}  // namespace tilery::test
