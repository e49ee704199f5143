#include "runtime/vta/simulator/hazards.h"

#include <algorithm>

#include "runtime/vta/text.h"

namespace tilery::runtime::vta {
namespace {

constexpr PerUnit<int32_t> kNothingYet{{Queues::kNone, Queues::kNone, Queues::kNone}};

}  // namespace

Hazards::Hazards(std::span<const Instruction> instructions, const Config& config)
    : instructions_(instructions),
      clocks_(instructions.size(), kNothingYet),
      latest_(kNothingYet),
      inputs_(config.depth(Memory::Input)),
      weights_(config.depth(Memory::Weight)),
      sums_(config.depth(Memory::Accumulator)) {}

void Hazards::start(size_t number, const std::array<int32_t, 2>& senders) {
  const Unit unit = instructions_[number].unit();
  Clock& clock = clocks_[number];
  for (const int32_t earlier : {latest_[unit], senders[0], senders[1]}) {
    if (earlier == Queues::kNone) continue;
    for (const Unit each : kUnits) clock[each] = std::max(clock[each], clocks_[earlier][each]);
  }
  clock[unit] = latest_[unit] = current_ = static_cast<int32_t>(number);
}

void Hazards::touch(Memory memory, const Footprint& footprint) {
  if (memory == Memory::Uop) return;
  std::vector<Uses>& uses = memory == Memory::Input ? inputs_ : memory == Memory::Weight ? weights_ : sums_;
  const bool is_compute = instructions_[current_].unit() == Unit::Compute;
  const Unit other = !is_compute ? Unit::Compute : &uses == &sums_ ? Unit::Store : Unit::Load;
  const auto mine = is_compute ? &Uses::by_compute : &Uses::by_other;
  const auto theirs = is_compute ? &Uses::by_other : &Uses::by_compute;
  const int32_t ended = clocks_[current_][other];
  const int64_t outer_count = footprint.outer_step == 0 ? 1 : footprint.outer_count;
  const int64_t inner_count = footprint.inner_step == 0 ? 1 : footprint.inner_count;
  for (int64_t o = 0; o < outer_count; ++o) {
    for (int64_t i = 0; i < inner_count; ++i) {
      const int64_t element = footprint.first + o * footprint.outer_step + i * footprint.inner_step;
      if (uses[element].*theirs > ended) {
        throw invalid_model("hazard: no token orders its use of element {} of {} with that by {}", element,
                            name_of(memory), cited(instructions_, uses[element].*theirs));
      }
      uses[element].*mine = current_;
    }
  }
}

void Hazards::check_finish() const {
  for (size_t i = clocks_.back()[Unit::Store] + 1; i < instructions_.size(); ++i) {
    if (instructions_[i].opcode == Opcode::Store && instructions_[i].moves_data())
      throw invalid_model("{}: hazard: no token makes FINISH wait for it", cited(instructions_, i));
  }
}

}  // namespace tilery::runtime::vta
