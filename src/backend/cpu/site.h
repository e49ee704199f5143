#pragma once

#include <algorithm>

#include "backend/cpu/structure.h"
#include "loop/schedule/choices.h"

namespace tilery::cpu {

// Where a rule works: at the top of a kernel, on all cores, or inside one task of a pipeline, where each
// block computes only the part that the task needs.
struct Site {
  Schedule& schedule;
  Hardware hardware;
  const loop::Chooser& chooser;  // may be empty
  size_t depth = 0;              // how many loops choose the task

  bool is_task() const { return depth > 0; }
  Site task(size_t loops) const;

  // One of the ranked candidates for a decision about a block or a loop.
  template <class Candidate, class Describe>
  Candidate choose(std::string_view what, const std::string& subject, const std::vector<Candidate>& ranked,
                   Describe describe) const {
    return loop::choose(chooser, std::string(what) + " " + subject, ranked, describe);
  }
  // A number that no cost model ranks.
  int64_t choose(std::string_view what, const std::string& subject, int64_t usual,
                 const std::vector<int64_t>& others) const;
  // For a block's vectors.
  int choose_lanes(const Block& block, int64_t usual, int64_t extent) const;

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
