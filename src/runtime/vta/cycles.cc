#include "runtime/vta/cycles.h"

#include <algorithm>

#include "runtime/vta/queues.h"

namespace tilery::runtime::vta {
namespace {

int64_t cycles_on_bus(const Instruction& instruction, const Config& config) {
  if (!instruction.moves_data()) return 0;
  const Transfer& transfer = instruction.transfer;
  const int64_t row_bytes = transfer.x_size * config.element_bytes(transfer.memory);
  const int64_t bus_bytes = board_of(config).bus_bits / 8;
  return transfer.y_size * (kCyclesPerRow + (row_bytes + bus_bytes - 1) / bus_bytes);
}

void count_transfer(const Transfer& transfer, const Config& config, Counters& counters) {
  // By Memory.
  constexpr std::array kFields{&Counters::uop_bytes,    &Counters::weight_bytes,
                               &Counters::input_bytes,  &Counters::accumulator_bytes,
                               &Counters::output_bytes, &Counters::accumulator_bytes};
  const Memory in_sram = transfer.memory == Memory::Accumulator8 ? Memory::Accumulator : transfer.memory;
  counters.*kFields[static_cast<size_t>(transfer.memory)] +=
      transfer.y_size * transfer.x_size * config.element_bytes(in_sram);
}

}  // namespace

int64_t cycles_of(const Instruction& instruction, const Config& config) {
  if (instruction.is_no_op() || instruction.opcode == Opcode::Finish) return 1;
  if (instruction.is_transfer()) {
    const Transfer& transfer = instruction.transfer;
    const int64_t padding = transfer.height() * transfer.width() - transfer.y_size * transfer.x_size;
    return std::max<int64_t>(cycles_on_bus(instruction, config) + padding, 1);
  }
  const bool reads_twice = instruction.opcode == Opcode::Alu && !instruction.computation.uses_immediate;
  return kCyclesToStart + instruction.computation.steps() * (reads_twice ? 2 : 1);
}

std::vector<Interval> timeline_of(std::span<const Instruction> instructions, const Config& config) {
  std::vector<Interval> timeline(instructions.size());
  PerUnit<int64_t> module_free{};
  int64_t bus_free = 0;
  for (Queues queues(instructions); !queues.are_drained();) {
    // The bus goes to whichever asks first.
    size_t first = 0;
    int64_t start = INT64_MAX;
    for (const Unit unit : {Unit::Compute, Unit::Load, Unit::Store}) {
      const std::optional<size_t> number = queues.ready(unit);
      if (!number) continue;
      int64_t asks_at = module_free[unit];
      for (const int32_t sender : queues.senders(*number)) {
        if (sender != Queues::kNone) asks_at = std::max(asks_at, timeline[sender].end);
      }
      if (asks_at >= start) continue;
      first = *number;
      start = asks_at;
    }
    const Instruction& instruction = instructions[first];
    if (instruction.moves_data()) {
      start = std::max(start, bus_free);
      bus_free = start + cycles_on_bus(instruction, config);
    }
    timeline[first] = {start, start + cycles_of(instruction, config)};
    module_free[instruction.unit()] = timeline[first].end;
    queues.retire(instruction.unit());
  }
  return timeline;
}

Counters counters_of(std::span<const Instruction> instructions, const Config& config) {
  Counters counters;
  for (const Interval& interval : timeline_of(instructions, config))
    counters.cycles = std::max(counters.cycles, interval.end);
  for (const Instruction& instruction : instructions) {
    const Computation& computation = instruction.computation;
    if (instruction.is_transfer()) count_transfer(instruction.transfer, config, counters);
    if (instruction.opcode == Opcode::Alu) counters.alu_steps += computation.steps();
    if (instruction.opcode == Opcode::Gemm && !computation.reset) counters.gemm_steps += computation.steps();
  }
  // One step takes a cycle. Resets and the filling of the pipeline multiply nothing, so they do not count.
  counters.gemm_cycles = counters.gemm_steps;
  return counters;
}

double seconds_of(int64_t cycles, const Config& config) {
  return static_cast<double>(cycles) / (1e6 * static_cast<double>(board_of(config).megahertz));
}

}  // namespace tilery::runtime::vta
