#include "runtime/vta/queues.h"

#include "runtime/vta/text.h"

namespace tilery::runtime::vta {
namespace {

constexpr size_t kPrev = 0;
constexpr size_t kNext = 1;

Unit neighbour(Unit unit, size_t side) { return kUnits[static_cast<size_t>(unit) + 2 * side - 1]; }
bool pops(const Instruction& instruction, size_t side) {
  return side == kPrev ? instruction.pop_prev : instruction.pop_next;
}
bool pushes(const Instruction& instruction, size_t side) {
  return side == kPrev ? instruction.push_prev : instruction.push_next;
}

void check(std::span<const Instruction> instructions) {
  if (instructions.empty()) throw invalid_model("a run needs FINISH");
  for (size_t i = 0; i < instructions.size(); ++i) {
    const Instruction& instruction = instructions[i];
    if ((instruction.opcode == Opcode::Finish) != (i + 1 == instructions.size()))
      throw invalid_model("{}: the last instruction, and no other, must be FINISH", cited(instructions, i));
    const Unit unit = instruction.unit();
    const size_t outside = unit == Unit::Load ? kPrev : kNext;
    if (unit != Unit::Compute && (pops(instruction, outside) || pushes(instruction, outside)))
      throw invalid_model("{}: the {} module has no neighbour on that side", cited(instructions, i),
                          name_of(unit));
  }
}

}  // namespace

Queues::Queues(std::span<const Instruction> instructions)
    : instructions_(instructions), senders_(instructions.size(), {kNone, kNone}) {
  check(instructions);
  for (int32_t i = 0; i < std::ssize(instructions); ++i) numbers_[instructions[i].unit()].push_back(i);
  for (const Unit unit : kUnits) {
    for (const size_t side : {kPrev, kNext}) {
      size_t searched = 0;
      for (const int32_t number : numbers_[unit]) {
        if (!pops(instructions[number], side)) continue;
        const std::vector<int32_t>& others = numbers_[neighbour(unit, side)];
        while (searched < others.size() && !pushes(instructions[others[searched]], 1 - side)) ++searched;
        senders_[number][side] = searched < others.size() ? others[searched++] : kNever;
      }
    }
  }
}

int32_t Queues::head(Unit unit) const {
  return retired_[unit] < numbers_[unit].size() ? numbers_[unit][retired_[unit]] : kNever;
}

bool Queues::has_come(int32_t sender) const {
  return sender == kNone || (sender != kNever && sender < head(instructions_[sender].unit()));
}

std::optional<size_t> Queues::ready(Unit unit) const {
  const int32_t number = head(unit);
  if (number == kNever || !has_come(senders_[number][kPrev]) || !has_come(senders_[number][kNext]))
    return std::nullopt;
  return number;
}

bool Queues::are_drained() const {
  for (const Unit unit : kUnits) {
    if (ready(unit)) return false;
  }
  std::string waits;
  for (const Unit unit : kUnits) {
    const int32_t number = head(unit);
    if (number == kNever) continue;
    const size_t side = has_come(senders_[number][kPrev]) ? kNext : kPrev;
    waits += fmt::format("\n{} waits for a token from the {} module", cited(instructions_, number),
                         name_of(neighbour(unit, side)));
  }
  if (!waits.empty()) throw invalid_model("deadlock:{}", waits);
  return true;
}

std::vector<Instruction> made_serial(std::span<const Instruction> instructions) {
  std::vector<Instruction> serial;
  const auto append = [&](Instruction next) {
    next.pop_prev = next.pop_next = next.push_prev = next.push_next = false;
    if (!serial.empty()) {
      Instruction& last = serial.back();
      last.push_next = next.pop_prev = last.unit() < next.unit();
      last.push_prev = next.pop_next = last.unit() > next.unit();
    }
    serial.push_back(next);
  };
  for (const Instruction& instruction : instructions) {
    const Unit last = serial.empty() ? Unit::Compute : serial.back().unit();
    // Load and store exchange no tokens, so a no-op of compute passes one on.
    if (last != Unit::Compute && instruction.unit() != Unit::Compute && last != instruction.unit())
      append({.opcode = Opcode::Load});
    append(instruction);
  }
  return serial;
}

}  // namespace tilery::runtime::vta
