// Assembles programs for VTA by hand.
#pragma once

#include <gmock/gmock.h>

#include "runtime/vta/program.h"
#include "support/error.h"

namespace tilery::runtime::vta {

enum Token : uint8_t { kPopPrev = 1, kPopNext = 2, kPushPrev = 4, kPushNext = 8 };

inline Instruction with(Instruction instruction, int tokens) {
  instruction.pop_prev = (tokens & kPopPrev) != 0;
  instruction.pop_next = (tokens & kPopNext) != 0;
  instruction.push_prev = (tokens & kPushPrev) != 0;
  instruction.push_next = (tokens & kPushNext) != 0;
  return instruction;
}

// Of one row.
inline Instruction load(Memory memory, int64_t sram, int64_t dram, int64_t count, int tokens = 0) {
  return with({.opcode = Opcode::Load, .transfer = {memory, sram, dram, 1, count, count}}, tokens);
}

inline Instruction store(int64_t sram, int64_t dram, int64_t count, int tokens = 0) {
  return with({.opcode = Opcode::Store, .transfer = {Memory::Output, sram, dram, 1, count, count}}, tokens);
}

inline Instruction gemm(const Computation& computation, int tokens = 0) {
  return with({.opcode = Opcode::Gemm, .computation = computation}, tokens);
}

inline Instruction alu(const Computation& computation, int tokens = 0) {
  return with({.opcode = Opcode::Alu, .computation = computation}, tokens);
}

inline Instruction finish(int tokens = 0) { return with({}, tokens); }

inline void add(Program& program, const Instruction& instruction, int64_t buffer = Program::kMicroOps) {
  program.instructions.push_back(instruction);
  program.buffers.push_back(buffer);
}

// Buffer 2 is the product of buffers 0 and 1: `rows` by `depth` tiles of inputs, and `depth` tiles of
// weights. Two virtual threads take the rows in turn, in neighbouring parts of the buffers. Every token is
// needed.
inline Program product(int64_t rows, int64_t depth) {
  Program program{.micro_ops = {{0, 0, 0}, {1, depth, 0}}};
  add(program, load(Memory::Uop, 0, 0, 2));
  add(program, load(Memory::Weight, 0, 0, depth), 1);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t thread = row % 2;
    const int reuses = row >= 2 ? kPopNext : 0;
    const int is_reused = row + 2 < rows ? kPushPrev : 0;
    add(program, load(Memory::Input, thread * depth, row * depth, depth, reuses | kPushNext), 0);
    add(program, gemm({true, thread, thread + 1, {1}, {1}}, reuses));
    add(program, gemm({false, thread, thread + 1, {1}, {depth, 0, 1, 1}}, kPopPrev | is_reused | kPushNext));
    add(program, store(thread, row, 1, kPopPrev | (row + 1 == rows ? kPushPrev : is_reused)), 2);
  }
  add(program, finish(kPopNext));
  return program;
}

template <class... Words>
auto fails_with(const Words&... words) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(words)...));
}

}  // namespace tilery::runtime::vta
