#include <algorithm>

#include "runtime/bytecode.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::runtime {
namespace {

class Validator {
 public:
  Validator(const Function& function, const Signature& signature, size_t weight_count)
      : function_(function), signature_(signature), weight_count_(weight_count) {}

  void run() {
    // An instruction sets one thing at most, which bounds these counts before they size anything.
    const size_t dimensions = signature_.dimensions.size();
    const size_t limit = function_.code.size() + 1;
    require_of_plan(is_index(function_.register_count, limit + dimensions) &&
                        function_.register_count >= dimensions && is_index(function_.buffer_count, limit) &&
                        is_index(function_.pool_count, limit),
                    "a count is out of range");
    registers_.resize(function_.register_count);
    std::fill_n(registers_.begin(), dimensions, true);
    buffers_.resize(function_.buffer_count);
    pools_.resize(function_.pool_count);
    outputs_.resize(signature_.outputs.size());

    for (const Instruction& instruction : function_.code) check(instruction);
    require_of_plan(std::ranges::count(outputs_, false) == 0, "an output is never made");
  }

 private:
  void check(const Instruction& instruction) {
    const auto& operands = instruction.operands;
    const std::string_view kinds = info_of(instruction.opcode).operands;
    require_of_plan(operands.size() >= kinds.size(), "an instruction lacks operands");
    for (size_t i = 0; i < operands.size(); ++i) {
      require_of_plan(is_valid(operand_kind(function_, instruction, i), operands[i]),
                      "an operand is out of range or not set");
    }

    const size_t extra = operands.size() - kinds.size();
    switch (instruction.opcode) {
      case Opcode::Call:
        require_of_plan(is_index(function_.sites[operands[0]].buffer_count, extra + 1),
                        "a call lacks buffers");
        for (const CallResult& result : function_.sites[operands[0]].results) {
          require_of_plan(is_valid('b', result.buffer) && is_valid('r', result.bytes) &&
                              is_index(result.dtype, static_cast<size_t>(DType::Index)),
                          "a call's result is out of range or not set");
        }
        break;
      case Opcode::Output:
        require_of_plan(extra == signature_.outputs[operands[1]].shape.size(),
                        "an output has the wrong rank");
        require_of_plan(!outputs_[operands[1]], "an output is made twice");
        outputs_[operands[1]] = true;
        break;
      default: require_of_plan(extra == 0, "an instruction has too many operands");
    }
    if (instruction.opcode == Opcode::InputSize) {
      require_of_plan(is_index(operands[2], signature_.inputs[operands[1]].shape.size()),
                      "an axis is out of range");
    }
    if (instruction.opcode == Opcode::Load) require_of_plan(operands[2] >= 0, "a position is negative");
    if (instruction.opcode == Opcode::Reserve || instruction.opcode == Opcode::Extend)
      pools_[operands[0]] = true;
    if (instruction.opcode == Opcode::Place) require_of_plan(pools_[operands[1]], "a pool is not reserved");
    if (kinds[0] == 'R') registers_[operands[0]] = true;
    if (kinds[0] == 'B') buffers_[operands[0]] = true;
  }

  bool is_valid(char kind, int64_t operand) const {
    switch (kind) {
      case 'R': return is_index(operand, registers_.size());
      case 'r': return is_index(operand, registers_.size()) && registers_[operand];
      case 'B': return is_index(operand, buffers_.size());
      case 'b': return is_index(operand, buffers_.size()) && buffers_[operand];
      case 'p': return is_index(operand, pools_.size());
      case 'i': return is_index(operand, signature_.inputs.size());
      case 'o': return is_index(operand, outputs_.size());
      case 'w': return is_index(operand, weight_count_);
      case 'm': return is_index(operand, function_.messages.size());
      case 's': return is_index(operand, function_.sites.size());
      case 'l': return is_index(operand, function_.code.size() + 1);
      default: return true;
    }
  }

  const Function& function_;
  const Signature& signature_;
  size_t weight_count_;
  std::vector<bool> registers_, buffers_, pools_, outputs_;  // whether each is set yet
};

}  // namespace

void require_of_plan(bool condition, std::string_view problem) {
  if (!condition) throw invalid_model("the plan is malformed: {}", problem);
}

void validate(const Plan& plan, const Manifest& manifest) {
  require_of_plan(plan.functions.size() == manifest.entries.size(), "its entries are not the manifest's");
  for (size_t i = 0; i < plan.functions.size(); ++i) {
    for (const CallSite& site : plan.functions[i].sites) {
      require_of_plan(is_index(site.kernel, plan.kernels.size()), "a call names no kernel");
    }
    Validator(plan.functions[i], manifest.entries[i], manifest.weight_count).run();
  }
}

}  // namespace tilery::runtime
