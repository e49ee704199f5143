// The plan: the host's side of a compiled model, as code for a register machine.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/manifest.h"
#include "support/bytes.h"

namespace tilery::runtime {

inline constexpr int kPlanVersion = 3;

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
  int64_t device = 0;  // a position in Plan::devices
  // Of a back end's function, whose one check stands for every status.
  bool is_external = false;
};

// The first registers start as the entry's dimensions. Each buffer and pool is on one device, so `copy` may
// cross devices, and `input`, `weight` and `output` give the tensor as it is on their buffer's.
struct Function {
  int64_t register_count = 0;
  int64_t buffer_count = 0;
  int64_t pool_count = 0;
  std::vector<std::string> messages;
  std::vector<CallSite> sites;
  std::vector<Instruction> code;
  // Positions in Plan::devices. Both are empty if everything is on the first.
  std::vector<int64_t> buffer_devices;
  std::vector<int64_t> pool_devices;
};

// One grid of a GPU's kernel. Its scalars are the kernel's dims.
struct Launch {
  int64_t grid;                  // a position in GpuCode::grids
  std::vector<int64_t> buffers;  // positions among the call's
  // It then takes one more buffer, an int32 that is INT32_MAX, and one more scalar. If the kernel's check
  // number i fails, it lowers that word to the scalar plus i.
  bool has_checks = false;
};

// A call of a GPU's kernel has, after its dims, the number of blocks of each launch, which may be zero.
struct Kernel {
  std::string symbol;
  std::string backend;  // the kind of its device, or the name of an external one
  std::vector<Launch> launches;
};

// Where a tensor is stored, and what code runs on it there.
struct VirtualDevice {
  std::string kind = "cpu";
  int64_t index = 0;
  std::string scope = "global";
  int64_t code = -1;  // which of the variant's GpuCode is for its target; -1 on the CPU

  bool operator==(const VirtualDevice&) const = default;
};

// "cuda0", or "cuda0@host" in another scope than "global".
std::string to_string(const VirtualDevice& device);

struct Plan {
  std::vector<Kernel> kernels;
  std::vector<Function> functions;         // one for each of the manifest's entries
  std::vector<VirtualDevice> devices{{}};  // the first is the host's
  int64_t default_device = 0;              // where callers should keep their tensors
};

std::string serialize(const Plan& plan);
Plan parse_plan(Bytes bytes);

// The letter of operand `position`, including those after an Output's or a Call's fixed ones.
char operand_kind(const Function& function, const Instruction& instruction, size_t position);

// Refuses a plan with an operand that is out of range or not yet set. The VM relies on this.
void validate(const Plan& plan, const Manifest& manifest);
// Unless the condition holds, throws InvalidModel for a malformed plan.
void require_of_plan(bool condition, std::string_view problem);

std::string disassemble(const Plan& plan, const std::vector<Signature>& entries);

}  // namespace tilery::runtime
