#include "backend/vta/micro_kernels.h"

#include <algorithm>
#include <optional>
#include <ranges>

namespace tilery::vta {
namespace {

using runtime::vta::Config;
using runtime::vta::Loop;
using runtime::vta::MicroOp;
using Loops = std::vector<Loop>;

constexpr int64_t kStepsBetweenWrites = 3;

bool reduces(const Loop& loop) { return loop.dst == 0 && loop.extent > 1; }

bool suits_hardware(const Loop& loop) {
  return loop.extent <= runtime::vta::kMostIterations && loop.dst >= 0 && loop.src >= 0 && loop.weight >= 0;
}

MicroOp advanced(const MicroOp& op, const Loop& loop, int64_t i) {
  return {op.dst + i * loop.dst, op.src + i * loop.src, op.weight + i * loop.weight};
}

// Joins two loops if one takes up where the other ends.
bool join_two(Loops& loops) {
  for (Loop& inner : loops) {
    const auto outer = std::ranges::find_if(loops, [&](const Loop& loop) {
      return &loop != &inner && advanced({}, loop, 1) == advanced({}, inner, inner.extent) &&
             loop.extent * inner.extent <= runtime::vta::kMostIterations;
    });
    if (outer == loops.end()) continue;
    inner.extent *= outer->extent;
    loops.erase(outer);
    return true;
  }
  return false;
}

int64_t count_steps(const Loops& loops, bool with_reductions) {
  int64_t count = 1;
  for (const Loop& loop : loops) count *= with_reductions || !reduces(loop) ? loop.extent : 1;
  return count;
}

// Which two loops the hardware runs, and which are written out.
struct Division {
  Loop outer;
  Loop inner;
  Loops written_out;
};

std::optional<Division> divide(Loops loops, int64_t most_ops) {
  loops.insert(loops.end(), 2, Loop{.extent = 1});
  std::optional<Division> best;
  for (size_t i = 0; i < loops.size(); ++i) {
    for (size_t j = i + 1; j < loops.size(); ++j) {
      if (!suits_hardware(loops[i]) || !suits_hardware(loops[j])) continue;
      Loops rest = loops;
      rest.erase(rest.begin() + j);
      rest.erase(rest.begin() + i);
      const int64_t ops = count_steps(rest, true), destinations = count_steps(rest, false);
      if (ops > most_ops || (ops > destinations && destinations < kStepsBetweenWrites)) continue;
      if (!best || ops < count_steps(best->written_out, true)) best = {loops[i], loops[j], rest};
    }
  }
  return best;
}

void fold_into(std::vector<MicroKernel>& kernels, const MicroOp& first, Loops loops, int64_t most_ops) {
  if (const std::optional<Division> division = divide(loops, most_ops)) {
    std::vector<MicroOp> ops{first};
    for (const Loop& loop : std::views::reverse(division->written_out)) {
      const size_t inside = ops.size();
      for (int64_t i = 1; i < loop.extent; ++i) {
        for (size_t k = 0; k < inside; ++k) ops.push_back(advanced(ops[k], loop, i));
      }
    }
    kernels.push_back({division->outer, division->inner, std::move(ops)});
    return;
  }
  const auto shortest = std::ranges::min_element(loops, {}, &Loop::extent);
  const Loop peeled = *shortest;
  loops.erase(shortest);
  for (int64_t i = 0; i < peeled.extent; ++i) fold_into(kernels, advanced(first, peeled, i), loops, most_ops);
}

}  // namespace

std::vector<MicroKernel> fold(const MicroOp& first, Loops loops, const Config& config) {
  std::erase_if(loops, [](const Loop& loop) { return loop.extent == 1; });
  while (join_two(loops)) {
  }
  // Outermost, so that the steps that add to one tile are far apart.
  std::ranges::stable_partition(loops, reduces);
  std::vector<MicroKernel> kernels;
  fold_into(kernels, first, std::move(loops),
            std::min(config.depth(runtime::vta::Memory::Uop), runtime::vta::kLargestSize));
  return kernels;
}

}  // namespace tilery::vta
