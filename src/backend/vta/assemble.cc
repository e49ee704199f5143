#include "backend/vta/assemble.h"

#include <algorithm>
#include <array>
#include <map>

namespace tilery::vta {
namespace {

using runtime::vta::Instruction;
using runtime::vta::Memory;
using runtime::vta::MicroOp;
using runtime::vta::Opcode;
using runtime::vta::Program;
using runtime::vta::Unit;

constexpr int64_t kNone = -1;

// For each module, the number of one of its instructions.
struct Marks {
  std::array<int64_t, 3> numbers{kNone, kNone, kNone};

  int64_t& operator[](Unit unit) { return numbers.at(static_cast<size_t>(unit)); }
};

class Assembler {
 public:
  explicit Assembler(const target::VtaTarget& target) : target_(target) {}

  void add(const Operation& operation) {
    Instruction instruction = operation.instruction;
    if (!operation.micro_ops.empty()) {
      instruction.computation.uop_begin = make_resident(operation.micro_ops);
      instruction.computation.uop_end = instruction.computation.uop_begin + std::ssize(operation.micro_ops);
    }
    const int64_t number = append(instruction, operation.buffer);
    Marks needed;
    for (const Slot& slot : operation.slots) {
      Marks& users = last_users_[slot];
      for (const Unit unit : kUnits) needed[unit] = std::max(needed[unit], users[unit]);
      users[instruction.unit()] = number;
    }
    wait_for(needed);
  }

  Program finish() && {
    append({.opcode = Opcode::Finish}, 0);
    wait_for(last_);
    return std::move(program_);
  }

 private:
  static constexpr std::array kUnits{Unit::Load, Unit::Compute, Unit::Store};

  struct Kernel {
    int64_t in_table;
    int64_t in_sram = kNone;
  };

  int64_t append(const Instruction& instruction, int64_t buffer) {
    program_.instructions.push_back(instruction);
    program_.buffers.push_back(buffer);
    return last_[instruction.unit()] = std::ssize(program_.instructions) - 1;
  }

  // Makes the newest instruction wait for those of the other modules. A module runs in order, so a token from
  // one of its instructions vouches for all the earlier ones; and so tokens arrive in the order that they are
  // wanted in.
  void wait_for(Marks needed) {
    if (!target_.inserts_tokens) return;
    Instruction& waiter = program_.instructions.back();
    Marks& awaited = awaited_.at(static_cast<size_t>(waiter.unit()));
    for (const Unit unit : kUnits) {
      if (unit == waiter.unit() || needed[unit] <= awaited[unit]) continue;
      Instruction& sender = program_.instructions[awaited[unit] = needed[unit]];
      const bool is_upstream = unit < waiter.unit();
      (is_upstream ? sender.push_next : sender.push_prev) = true;
      (is_upstream ? waiter.pop_prev : waiter.pop_next) = true;
    }
  }

  // Their buffer is a ring, and only the module that runs them loads it.
  int64_t make_resident(const std::vector<MicroOp>& ops) {
    const auto [found, is_new] = kernels_.try_emplace(ops, Kernel{std::ssize(program_.micro_ops)});
    if (is_new) program_.micro_ops.insert(program_.micro_ops.end(), ops.begin(), ops.end());
    Kernel& kernel = found->second;
    if (kernel.in_sram != kNone) return kernel.in_sram;
    const int64_t size = std::ssize(ops);
    if (free_ + size > target_.config.depth(Memory::Uop)) free_ = 0;
    // One that starts earlier and reaches here went when its start was overwritten.
    for (auto old = resident_.lower_bound(free_); old != resident_.end() && old->first < free_ + size;
         old = resident_.erase(old))
      old->second->in_sram = kNone;
    resident_[kernel.in_sram = free_] = &kernel;
    append({.opcode = Opcode::Load, .transfer = {Memory::Uop, free_, kernel.in_table, 1, size, size}},
           Program::kMicroOps);
    free_ += size;
    return kernel.in_sram;
  }

  const target::VtaTarget& target_;
  Program program_;
  Marks last_;
  std::array<Marks, 3> awaited_;  // by each module so far
  std::map<Slot, Marks> last_users_;
  std::map<std::vector<MicroOp>, Kernel> kernels_;
  std::map<int64_t, Kernel*> resident_;
  int64_t free_ = 0;
};

}  // namespace

void interleave(std::vector<Operations> threads, Operations& out) {
  std::vector<size_t> positions(threads.size());
  for (size_t before = SIZE_MAX; out.size() != before;) {
    before = out.size();
    for (size_t t = 0; t < threads.size(); ++t) {
      Operations& thread = threads[t];
      size_t& next = positions[t];
      if (next == thread.size()) continue;
      const Unit unit = thread[next].instruction.unit();
      while (next < thread.size() && thread[next].instruction.unit() == unit)
        out.push_back(std::move(thread[next++]));
    }
  }
}

Program assemble(const Operations& operations, const target::VtaTarget& target) {
  Assembler assembler(target);
  for (const Operation& operation : operations) assembler.add(operation);
  return std::move(assembler).finish();
}

}  // namespace tilery::vta
