// The plan: the host's side of a compiled model, as code for a register machine.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/manifest.h"
#include "support/bytes.h"

namespace tilery::runtime {

inline constexpr int kPlanVersion = 1;

// Registers hold 64-bit integers, and buffers addresses. An instruction's result is its first operand.
// The numbers are part of the format, so a new opcode goes at the end.
enum class Opcode : uint8_t {
  // register, register, register. Overflow is an error; dividing by zero gives zero.
  Add,
  Sub,
  Mul,
  FloorDiv,
  FloorMod,
  Min,
  Max,
  Equal,
  Less,
  LessEqual,
  And,
  Or,
  Xor,

  Constant,   // register, value
  Select,     // register, condition, register, register
  InputSize,  // register, input, axis
  Assert,     // condition, message

  Reserve,  // pool, bytes: makes the pool that large, which may move it
  Place,    // buffer, pool, offset
  Input,    // buffer, input
  Weight,   // buffer, weight
  Output,   // buffer, output, one size for each axis
  Copy,     // buffer, buffer, bytes
  Call,     // site, scratch bytes, the site's buffers, its dims

  Load,        // register, buffer of int64, position
  Move,        // register, register
  Bind,        // buffer, buffer
  Extend,      // pool, bytes: as Reserve, but the contents stay
  Jump,        // label. Jumping back lets the caller interrupt the run.
  JumpUnless,  // condition, label
};
inline constexpr size_t kOpcodeCount = static_cast<size_t>(Opcode::JumpUnless) + 1;

// How an opcode is written. `operands` has a letter for each: r reads a register and R sets one, b and B do
// the same for a buffer, and p is a pool, i an input, o an output, w a weight, m a message, s a call site, l
// the position of an instruction and n a number.
struct OpcodeInfo {
  std::string_view name;
  std::string_view operands;
};
const OpcodeInfo& info_of(Opcode opcode);

struct Instruction {
  Opcode opcode;
  std::vector<int64_t> operands;
};

// A tensor that a call computes.
struct CallResult {
  int64_t buffer;
  int64_t dtype;
  int64_t bytes;  // a register
};

struct CallSite {
  int64_t kernel;  // a position in Plan::kernels
  int64_t buffer_count;
  std::vector<std::string> checks;  // status i + 1 means checks[i]
  std::vector<std::string> nodes;
  std::vector<CallResult> results;
};

// The first registers start as the entry's dimensions.
struct Function {
  int64_t register_count = 0;
  int64_t buffer_count = 0;
  int64_t pool_count = 0;
  std::vector<std::string> messages;
  std::vector<CallSite> sites;
  std::vector<Instruction> code;
};

struct Kernel {
  std::string symbol;
  std::string backend;
};

struct Plan {
  std::vector<Kernel> kernels;
  std::vector<Function> functions;  // one for each of the manifest's entries
};

std::string serialize(const Plan& plan);
Plan parse_plan(Bytes bytes);

// The letter of operand `position`, including those after an Output's or a Call's fixed ones.
char operand_kind(const Function& function, const Instruction& instruction, size_t position);

// Refuses a plan with an operand that is out of range or not yet set. The VM relies on this.
void validate(const Plan& plan, const Manifest& manifest);

std::string disassemble(const Plan& plan, const std::vector<Signature>& entries);

}  // namespace tilery::runtime
