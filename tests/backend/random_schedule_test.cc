// Whatever sequence of steps a schedule accepts, the compiled code computes the original function.
#include "common/functions.h"
#include "common/native_function.h"
#include "loop/printer.h"

namespace tilery::test {
namespace {

namespace step = loop::step;

class RandomSteps {
 public:
  explicit RandomSteps(unsigned seed) : random_(seed) {}

  int below(size_t count) { return static_cast<int>(random_() % count); }

  Function function() {
    const Expr size = below(3) == 0 ? expr::dimension("n") : Expr(1 + below(9));
    switch (below(4)) {
      case 0: return dense(size, 1 + below(20), below(7));
      case 1: return convolution({1, size + 2, 4, 2}, 1 + below(6), {3, 1 + below(2), below(2)});
      case 2: return max_pool({1 + below(2), 5, size + 1, 3}, {2, 1 + below(2), below(2)});
      default: return softmax({3, size, 1 + below(11)}, below(3));
    }
  }

  loop::Step next(const loop::Schedule& schedule) {
    const std::vector<std::string> blocks = schedule.blocks();
    const std::string& block = blocks[below(blocks.size())];
    std::vector<std::string> loops = schedule.loops(block);
    if (loops.empty()) return step::Inline{block};
    const int at = below(loops.size());
    const std::string name = loops[at];
    const std::string inner = loops[std::min<size_t>(at + 1, loops.size() - 1)];
    switch (below(16)) {
      case 0:
      case 1: return step::Split{name, 1 + below(5), static_cast<step::Tail>(below(3))};
      case 2: return step::Fuse{{name, inner}};
      case 3:
      case 4: return step::Reorder{{loops[below(loops.size())], name}};
      case 5: return step::Parallelize{name};
      case 6: return step::Vectorize{loops.back(), 1 << below(5)};
      case 7: return step::Inline{block};
      case 8: return step::CacheRead{block, below(2)};
      case 9: return step::CacheWrite{block};
      case 10: return step::TransformLayout{block, step::MergeDimensions{below(3), 2}};
      case 11: return step::TransformLayout{block, step::CutIntoPanels{1 + below(4), below(2)}};
      case 12: return below(3) == 0 ? loop::Step(step::Unroll{name}) : step::Tensorize{name, 4};
      default: return step::ComputeAt{blocks[below(blocks.size())], name};
    }
  }

 private:
  std::mt19937 random_;
};

TEST(RandomSchedule, KeepsTheFunctionsValue) {
  size_t accepted = 0;
  constexpr unsigned kSeeds = 150;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    RandomSteps random(seed);
    const Function function = random.function();
    loop::Schedule schedule(function);
    for (int attempt = 0; attempt < 30; ++attempt) {
      try {
        schedule.apply(random.next(schedule));
      } catch (const Error& error) {
        ASSERT_EQ(error.kind(), ErrorKind::InvalidInput) << error.what();
      }
    }
    accepted += schedule.trace().size();
    SCOPED_TRACE(testing::Message() << "seed " << seed << "\n" << to_string(schedule.function()));
    const std::vector<int64_t> dims(function.dims.size(), 1 + random.below(7));
    const Tensors inputs = random_inputs(function, dims);
    const Tensors expected = interpret(function, inputs, dims);
    ASSERT_TRUE(agree(function, NativeFunction(schedule.function())(inputs, dims), expected, 1e-6));
  }
  EXPECT_GT(accepted, 8 * kSeeds);
}

}  // namespace
}  // namespace tilery::test
