#include "runtime/vta/loaded_program.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "runtime/vta/debug.h"
#include "runtime/vta/queues.h"
#include "runtime/vta/text.h"

namespace tilery::runtime::vta {

LoadedProgram::LoadedProgram(Driver& driver, Image image, int64_t buffer_count)
    : driver_(driver),
      config_(std::move(image.config)),
      program_(std::move(image.program)),
      micro_ops_(driver, encode(program_.micro_ops, config_)),
      uses_(buffer_count) {
  check_widths(config_);
  for (size_t i = 0; i < program_.instructions.size(); ++i) {
    const Instruction& instruction = program_.instructions[i];
    const Transfer& transfer = instruction.transfer;
    const int64_t buffer = program_.buffers[i];
    if (!instruction.moves_data() || (buffer == Program::kMicroOps && transfer.memory == Memory::Uop))
      continue;
    if (buffer < 0 || buffer >= buffer_count)
      throw invalid_model("{}: the kernel has no buffer {}", cited(program_.instructions, i), buffer);
    const int64_t bytes = config_.element_bytes(transfer.memory);
    Use& use = uses_[buffer];
    use.alignment = std::max(use.alignment, bytes);
    use.bytes = std::max(use.bytes, (transfer.dram_base + transfer.dram_extent()) * bytes);
    use.is_written |= instruction.opcode == Opcode::Store;
  }
}

const Region& LoadedProgram::region_of(size_t instruction, std::span<const Region> buffers) const {
  const int64_t buffer = program_.buffers[instruction];
  return buffer == Program::kMicroOps ? micro_ops_.region() : buffers[buffer];
}

// The accelerator itself could not tell an overrun that lands in another allocation.
void LoadedProgram::check_ranges(std::span<const Region> buffers) const {
  for (size_t i = 0; i < program_.instructions.size(); ++i) {
    if (!program_.instructions[i].moves_data()) continue;
    const Transfer& transfer = program_.instructions[i].transfer;
    const int64_t count = region_of(i, buffers).bytes / config_.element_bytes(transfer.memory);
    const int64_t end = transfer.dram_base + transfer.dram_extent();
    if (end > count)
      throw out_of_range("its buffer in DRAM", transfer.dram_base, end, count)
          .within(cited(program_.instructions, i));
  }
}

// Addresses count tiles, so a buffer that does not start at a multiple of its tile is moved for the run.
void LoadedProgram::launch(std::span<const Region> buffers) const {
  check_ranges(buffers);
  std::vector<Region> aligned(buffers.begin(), buffers.end());
  std::vector<std::unique_ptr<Allocation>> copies(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].start % uses_[i].alignment == 0) continue;
    copies[i] = std::make_unique<Allocation>(driver_, uses_[i].bytes, uses_[i].alignment);
    aligned[i] = copies[i]->region();
    copy(driver_, aligned[i].start, buffers[i].start, uses_[i].bytes);
  }
  run(aligned);
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (copies[i] && uses_[i].is_written) copy(driver_, buffers[i].start, aligned[i].start, uses_[i].bytes);
  }
}

void LoadedProgram::run(std::span<const Region> buffers) const {
  std::vector<Instruction> instructions = program_.instructions;
  for (size_t i = 0; i < instructions.size(); ++i) {
    Transfer& transfer = instructions[i].transfer;
    if (instructions[i].moves_data())
      transfer.dram_base += region_of(i, buffers).start / config_.element_bytes(transfer.memory);
  }
  if (is_set(DebugFlag::ForceSerial)) instructions = made_serial(instructions);
  if (is_set(DebugFlag::DumpInstructions)) std::fputs(listing_of(instructions).c_str(), stderr);
  if (is_set(DebugFlag::DumpMicroOps)) std::fputs(listing_of(program_.micro_ops).c_str(), stderr);
  const Allocation bits(driver_, encode(instructions, config_));
  Watcher::tell_all(instructions, config_,
                    driver_.run(config_, bits.region().start, std::ssize(instructions)));
}

}  // namespace tilery::runtime::vta
