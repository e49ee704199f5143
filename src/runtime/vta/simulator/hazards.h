#pragma once

#include "runtime/vta/queues.h"

namespace tilery::runtime::vta {

// The elements of one buffer at `first + o * outer_step + i * inner_step`.
struct Footprint {
  int64_t first;
  int64_t inner_count;
  int64_t inner_step = 1;
  int64_t outer_count = 1;
  int64_t outer_step = 0;

  int64_t end() const { return first + (inner_count - 1) * inner_step + (outer_count - 1) * outer_step + 1; }
};

// Finds two modules' uses of an element that no chain of tokens orders, in whichever order they did run.
//
// Compute shares each buffer with one other module, and just one of the two writes it. So it is enough to
// remember each side's latest use of each element.
class Hazards {
 public:
  Hazards(std::span<const Instruction> instructions, const Config& config);

  // Begins an instruction, which pops the tokens of those senders.
  void start(size_t number, const std::array<int32_t, 2>& senders);
  // By that instruction. These throw InvalidModel, citing the other one.
  void touch(Memory memory, const Footprint& footprint);
  // Once all have run. FINISH waits for no other module, so the host could read too early.
  void check_finish() const;

 private:
  // For each module, its latest instruction that is known to have ended, or kNone.
  using Clock = PerUnit<int32_t>;
  struct Uses {
    int32_t by_compute = Queues::kNone;
    int32_t by_other = Queues::kNone;
  };

  std::span<const Instruction> instructions_;
  std::vector<Clock> clocks_;  // by instruction
  PerUnit<int32_t> latest_;
  int32_t current_ = 0;
  std::vector<Uses> inputs_;
  std::vector<Uses> weights_;
  std::vector<Uses> sums_;
};

}  // namespace tilery::runtime::vta
