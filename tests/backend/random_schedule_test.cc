// Whatever sequence of steps a schedule accepts, the compiled code computes the original function.
// TILERY_SEEDS=N runs that many cases.
#include <cstdlib>

#include "backend/cpu/rules.h"
#include "backend/random_function.h"
#include "common/native_function.h"
#include "loop/printer.h"

namespace tilery::test {
namespace {

namespace step = loop::step;

// The first few, and the rare ones that have found a fault.
std::vector<unsigned> seeds(unsigned usual, std::vector<unsigned> rare = {}) {
  const char* given = std::getenv("TILERY_SEEDS");
  for (unsigned seed = 0; seed < (given ? std::stoul(given) : usual); ++seed) rare.push_back(seed);
  return rare;
}

class RandomSteps {
 public:
  explicit RandomSteps(unsigned seed) : random_(seed) {}

  int below(size_t count) { return static_cast<int>(random_() % count); }

  Function function() {
    const Expr size = below(3) == 0 ? expr::dimension("n") : Expr(1 + below(9));
    switch (below(12)) {
      case 0: return with_constants(dense(size, 1 + below(20), below(7)), {1});
      case 1: return convolution({1, size + 2, 4, 2}, 1 + below(6), {3, 1 + below(2), below(2)});
      case 2: return max_pool({1 + below(2), 5, size + 1, 3}, {2, 1 + below(2), below(2)});
      case 3: return softmax({3, size, 1 + below(11)}, below(3));
      default: return RandomFunction(random_).make();
    }
  }

  // A step may be illegal, and then the rest are left out.
  loop::Trace next(const loop::Schedule& schedule) {
    const std::vector<std::string> blocks = schedule.blocks();
    const std::string& block = blocks[below(blocks.size())];
    const std::vector<std::string> loops = schedule.loops(block);
    if (loops.empty()) return {step::Inline{block}};
    const int at = below(loops.size());
    const std::string& name = loops[at];
    const std::string& inner = loops[std::min<size_t>(at + 1, loops.size() - 1)];
    const auto scope = static_cast<loop::MemoryScope>(below(3));
    switch (below(22)) {
      case 0:
      case 1: return {step::Split{name, 1 + below(5), static_cast<step::Tail>(below(3))}};
      case 2: return {step::Fuse{{name, inner}}};
      case 3:
      case 4: return {step::Reorder{{loops[below(loops.size())], name}}};
      case 5: return {step::Parallelize{name}};
      case 6: return {step::Vectorize{loops.back(), 1 << below(5)}};
      case 7: return {step::Inline{block}};
      case 8: return {step::CacheRead{block, below(2), scope}};
      case 9: return {step::CacheWrite{block, scope}};
      case 10: return {step::TransformLayout{block, step::MergeDimensions{below(3), 2}}};
      case 11: return {step::TransformLayout{block, step::CutIntoPanels{1 + below(4), below(2)}}};
      case 12: return {step::Unroll{name}};
      case 13: return {step::Bind{name, std::string(loop::Bound::kAxisNames[below(6)])}};
      case 14: return {step::Pragma{name, "auto_unroll_max_step", below(20)}};
      case 15:
        return {step::Split{name, 1 + below(5), static_cast<step::Tail>(below(2))},
                step::RFactor{name + "io"[below(2)], below(3) - 1}};
      case 16: return {step::Precompute{block}};
      case 17:
      case 18: return tile(schedule, schedule.block(block));
      default: return {step::ComputeAt{blocks[below(blocks.size())], name}};
    }
  }

 private:
  // Chance alone would hardly ever arrange the loops for a register tile.
  loop::Trace tile(const loop::Schedule& schedule, const loop::Block& block) {
    const size_t rank = block.spatial.size();
    if (rank < 2 || !block.combiner || block.value.op() != Op::Mul) return {};
    const std::string& name = block.output.name();
    const std::string rows = fmt::format("{}.i{}", name, rank - 2);
    const std::string columns = fmt::format("{}.i{}", name, rank - 1);
    const std::string depth = name + ".k0";
    const int lanes = 2 << below(3);
    const int width = lanes * (1 + below(2));
    loop::Trace steps;
    if (below(2) == 0 && schedule.is_untouched(name))
      steps = {step::CacheRead{name, 1}, step::TransformLayout{name + "_in1", step::CutIntoPanels{width, 0}}};
    std::vector<std::string> order{rows + "o", columns + "o", depth + "o", depth + "i"};
    if (below(2) == 0) std::swap(order[1], order[2]);
    for (size_t k = 1; k < block.reduced.size(); ++k) order.push_back(fmt::format("{}.k{}", name, k));
    return concatenated(
        steps,
        {step::Split{rows, 1 + below(4), static_cast<step::Tail>(below(2))}, step::Split{columns, width},
         step::Split{depth, 1 + below(6)}, step::Reorder{concatenated(order, {rows + "i", columns + "i"})},
         step::Tensorize{depth + "io"[below(2)], lanes}, step::Prefetch{depth + "i", rows + "o"}});
  }

  std::mt19937 random_;
};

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
    loop::Schedule schedule(function);
    for (int attempts = random.below(40); attempts > 0; --attempts) {
      std::string before;
      try {
        for (const loop::Step& step : random.next(schedule)) {
          before = to_string(schedule.function());
          schedule.apply(step);
        }
      } catch (const Error& error) {
        ASSERT_EQ(error.kind(), ErrorKind::InvalidInput) << error.what() << before;
        ASSERT_EQ(to_string(schedule.function()), before) << error.what();
      }
    }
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
