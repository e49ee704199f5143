#include "runtime/vta/text.h"

#include "runtime/vta/program.h"

namespace tilery::runtime::vta {
namespace {

constexpr std::array kMemoryNames{"UOP", "WGT", "INP", "ACC", "OUT", "ACC_8BIT"};
constexpr std::array kUnitNames{"load", "compute", "store"};
constexpr std::array kAluNames{"MIN", "MAX", "ADD", "SHR", "MUL"};

std::string operands_of(const Transfer& transfer) {
  std::string text = fmt::format(" sram={} dram={} y_size={} x_size={} x_stride={}", transfer.sram_base,
                                 transfer.dram_base, transfer.y_size, transfer.x_size, transfer.x_stride);
  if (transfer.width() == transfer.x_size && transfer.height() == transfer.y_size) return text;
  return text + fmt::format(" y_pad={},{} x_pad={},{}", transfer.y_pad[0], transfer.y_pad[1],
                            transfer.x_pad[0], transfer.x_pad[1]);
}

std::string operands_of(const Computation& computation, bool is_gemm) {
  const Loop& outer = computation.outer;
  const Loop& inner = computation.inner;
  std::string text =
      fmt::format(" uops={}..{} iter={},{} dst={},{} src={},{}", computation.uop_begin, computation.uop_end,
                  outer.extent, inner.extent, outer.dst, inner.dst, outer.src, inner.src);
  if (is_gemm) text += fmt::format(" wgt={},{}", outer.weight, inner.weight);
  if (!is_gemm && computation.uses_immediate) text += fmt::format(" imm={}", computation.immediate);
  return text;
}

}  // namespace

const char* name_of(Memory memory) { return kMemoryNames[static_cast<size_t>(memory)]; }

const char* name_of(Unit unit) { return kUnitNames[static_cast<size_t>(unit)]; }

std::string mnemonic_of(const Instruction& instruction) {
  const auto words = [](const char* first, const char* second) {
    return fmt::format("{} {}", first, second);
  };
  if (instruction.is_no_op()) return words("NOP", name_of(instruction.unit()));
  switch (instruction.opcode) {
    case Opcode::Load: return words("LOAD", name_of(instruction.transfer.memory));
    case Opcode::Store: return words("STORE", name_of(instruction.transfer.memory));
    case Opcode::Gemm: return instruction.computation.reset ? "GEMM reset" : "GEMM";
    case Opcode::Alu: return words("ALU", kAluNames[static_cast<size_t>(instruction.computation.op)]);
    case Opcode::Finish: break;
  }
  return "FINISH";
}

std::string to_string(const Instruction& instruction) {
  std::string text = mnemonic_of(instruction);
  if (instruction.is_transfer()) {
    if (!instruction.is_no_op()) text += operands_of(instruction.transfer);
  } else if (instruction.opcode != Opcode::Finish) {
    text += operands_of(instruction.computation, instruction.opcode == Opcode::Gemm);
  }
  if (instruction.pop_prev) text += " pop_prev";
  if (instruction.pop_next) text += " pop_next";
  if (instruction.push_prev) text += " push_prev";
  if (instruction.push_next) text += " push_next";
  return text;
}

std::string cited(std::span<const Instruction> instructions, size_t number) {
  return fmt::format("instruction {} ({})", number, to_string(instructions[number]));
}

std::string listing_of(std::span<const Instruction> instructions, std::span<const int64_t> buffers) {
  std::string text;
  for (size_t i = 0; i < instructions.size(); ++i) {
    text += fmt::format("{:6}  {}", i, to_string(instructions[i]));
    if (!buffers.empty() && instructions[i].moves_data() && buffers[i] != Program::kMicroOps)
      text += fmt::format("  ; buffer {}", buffers[i]);
    text += '\n';
  }
  return text;
}

std::string listing_of(std::span<const MicroOp> micro_ops) {
  std::string text;
  for (size_t i = 0; i < micro_ops.size(); ++i) {
    const MicroOp& op = micro_ops[i];
    text += fmt::format("{:6}  uop dst={} src={} wgt={}\n", i, op.dst, op.src, op.weight);
  }
  return text;
}

Error out_of_range(std::string_view place, int64_t first, int64_t end, int64_t count) {
  return invalid_model("out of range: it reaches elements {} to {} of {}, which has {}", first, end - 1,
                       place, count);
}

}  // namespace tilery::runtime::vta
