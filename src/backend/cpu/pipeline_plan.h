// The cost model for pipelines.
#pragma once

#include <optional>

#include "backend/cpu/site.h"

namespace tilery::cpu {

// A task has one index of each axis before `axis`, `piece` indices of that one, all of the later ones but the
// last, and `channels` of the last.
struct PipelinePlan {
  struct Member {
    std::string block;
    int first_axis;             // along the axes before it, a task has one index
    std::vector<int> cut_axes;  // of which it has at most half
  };

  int axis;
  int64_t piece;
  std::optional<int64_t> channels;  // none for all
  std::vector<Member> members;      // consumers first, starting with the block that is cut
};

// The fastest way to cut `last` into tasks, unless it is faster to compute one whole block after another.
std::optional<PipelinePlan> plan_pipeline(const Site& top, const Block& last);

}  // namespace tilery::cpu
