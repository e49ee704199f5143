#pragma once

#include "backend/cpu/structure.h"

namespace tilery::cpu {

// Where a rule works: at the top of a kernel, on all cores, or inside one task of a pipeline, where each
// block computes only the part that the task needs.
struct Site {
  Schedule& schedule;
  Hardware hardware;
  size_t depth = 0;  // how many loops choose the task

  bool is_task() const { return depth > 0; }
  Site task(size_t loops) const;

  // The loops of a block that no rule has had yet, one for each axis, and their typical extents.
  std::vector<std::string> loops(const Block& block) const;
  std::vector<double> sizes(const Block& block) const;

  // Whether a block is a temporary of this site that no rule has had yet.
  bool can_take(const std::string& block) const;
  // The reduction that `block` alone reads, element for element, if there is one: `block` is its epilogue.
  std::optional<Block> reduction_finished_by(const Block& block) const;

  // Fuses the loops, and runs them in parallel if `work` elementary operations repay waking the workers. In a
  // task it does nothing.
  void share_out(const std::vector<std::string>& loops, double work) const;
};

}  // namespace tilery::cpu
