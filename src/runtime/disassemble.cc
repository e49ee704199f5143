#include <fmt/core.h>

#include "runtime/bytecode.h"
#include "runtime/late_weights.h"
#include "runtime/placement.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

std::string in_quotes(std::string_view text) { return fmt::format("'{}'", printable(text)); }

// Where an instruction puts a buffer or a pool, or runs a kernel, unless that is the host's global scope.
std::string device_note(const Plan& plan, const Function& function, const Instruction& instruction) {
  const int64_t first = instruction.operands[0];
  const auto name = [&](size_t device) { return printable(to_string(plan.devices[device])); };
  size_t device = 0;
  switch (info_of(instruction.opcode).operands[0]) {
    case 'b':
    case 'B': device = device_of_buffer(function, first); break;
    case 'p': device = device_of_pool(function, first); break;
    case 's': device = function.sites[first].device; break;
    default: break;
  }
  if (instruction.opcode == Opcode::Copy) {
    const size_t source = device_of_buffer(function, instruction.operands[1]);
    if (source != device) return fmt::format("  ; from {} to {}", name(source), name(device));
  }
  return device == 0 ? "" : "  ; on " + name(device);
}

std::string disassemble(const Plan& plan, const Function& function, const Signature& signature) {
  // Dimensions are shown by name and constants by value.
  std::vector<std::string> registers(function.register_count);
  for (size_t i = 0; i < registers.size(); ++i) {
    registers[i] = i < signature.dimensions.size() ? "$" + printable(signature.dimensions[i].name)
                                                   : fmt::format("r{}", i);
  }
  const auto operand_text = [&](const Instruction& instruction, size_t position) {
    const int64_t operand = instruction.operands[position];
    switch (operand_kind(function, instruction, position)) {
      case 'r':
      case 'R': return registers[operand];
      case 'b':
      case 'B': return fmt::format("b{}", operand);
      case 'p': return fmt::format("pool{}", operand);
      case 'i': return in_quotes(signature.inputs[operand].name);
      case 'o': return in_quotes(signature.outputs[operand].name);
      case 'm': return in_quotes(function.messages[operand]);
      case 's': return printable(plan.kernels[function.sites[operand].kernel].symbol);
      case 'w': return late_weight_name(operand);
      case 'l': return fmt::format("L{}", operand);
      default: return std::to_string(operand);
    }
  };

  std::string text = printable(signature.name) + ":\n";
  std::vector<bool> is_target(function.code.size() + 1);
  for (const Instruction& instruction : function.code) {
    if (info_of(instruction.opcode).operands.back() == 'l') is_target[instruction.operands.back()] = true;
  }
  for (size_t position = 0; position < is_target.size(); ++position) {
    if (is_target[position]) text += fmt::format("L{}:\n", position);
    if (position == function.code.size()) break;
    const Instruction& instruction = function.code[position];
    if (instruction.opcode == Opcode::Constant) {
      registers[instruction.operands[0]] = std::to_string(instruction.operands[1]);
      continue;
    }
    const OpcodeInfo& info = info_of(instruction.opcode);
    const size_t results = info.operands[0] == 'R' || info.operands[0] == 'B';
    text += fmt::format("  {}{}", results ? operand_text(instruction, 0) + " = " : "", info.name);
    for (size_t i = results; i < instruction.operands.size(); ++i) {
      text.append(i == results ? " " : ", ").append(operand_text(instruction, i));
    }
    text += device_note(plan, function, instruction) + '\n';
  }
  return text;
}

}  // namespace

std::string disassemble(const Plan& plan, const std::vector<Signature>& entries) {
  std::string text;
  for (size_t i = 0; i < entries.size(); ++i) text += disassemble(plan, plan.functions[i], entries[i]);
  return text;
}

}  // namespace tilery::runtime
