// Random functions and schedule steps. TILERY_SEEDS=N makes each test that uses them run that many cases.
#pragma once

#include <cstdlib>

#include "backend/random_function.h"
#include "loop/printer.h"
#include "loop/schedule/schedule.h"
#include "support/error.h"

#include <gtest/gtest.h>

namespace tilery::test {

namespace step = loop::step;

// The first few, and the rare ones that have found a fault.
inline std::vector<unsigned> seeds(unsigned usual, std::vector<unsigned> rare = {}) {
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

  // Also checks that a step which is refused changes nothing.
  loop::Schedule schedule(const Function& function) {
    loop::Schedule schedule(function);
    for (int attempts = below(40); attempts > 0; --attempts) {
      std::string before;
      try {
        for (const loop::Step& step : next(schedule)) {
          before = to_string(schedule.function());
          schedule.apply(step);
        }
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::InvalidInput) << error.what() << before;
        EXPECT_EQ(to_string(schedule.function()), before) << error.what();
      }
    }
    return schedule;
  }

  loop::TileShape tile_shape() {
    const int64_t rows = 1 << below(3), columns = 1 << below(4);
    return {rows << below(4), columns << below(4), 1 << below(4), rows, columns, 1 + below(2)};
  }

 private:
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
      case 14: {
        const int number = below(20);
        if (number < std::ssize(loop::kMemoryScopeNames))
          return {step::SetScope{block, static_cast<loop::MemoryScope>(number)}};
        return {step::Pragma{name, "auto_unroll_max_step", number}};
      }
      case 15:
        return {step::Split{name, 1 + below(5), static_cast<step::Tail>(below(2))},
                step::RFactor{name + "io"[below(2)], below(3) - 1}};
      case 16: return {step::Precompute{block}};
      case 17:
      case 18:
        return below(4) == 0 ? loop::Trace{step::Cooperate{block, tile_shape()}}
                             : tile(schedule, schedule.block(block));
      default: return {step::ComputeAt{blocks[below(blocks.size())], name}};
    }
  }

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

}  // namespace tilery::test
