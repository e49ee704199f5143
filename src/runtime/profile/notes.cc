#include "runtime/profile/notes.h"

#include <algorithm>

#include "runtime/arithmetic.h"
#include "runtime/codec.h"
#include "support/lists.h"

namespace tilery::runtime {

auto fields_of(RecordOf<Notes> auto& notes) {
  return std::tie(notes.entries, notes.compute_peak, notes.memory_peak, notes.gpu_compute_peak,
                  notes.gpu_memory_peak);
}
auto fields_of(RecordOf<PeakKernel> auto& kernel) { return std::tie(kernel.symbol, kernel.work_per_step); }
auto fields_of(RecordOf<CallNotes> auto& call) {
  return std::tie(call.arguments, call.sizes, call.operations, call.nominal_operations, call.bytes,
                  call.is_float64);
}
auto fields_of(RecordOf<ArgumentNotes> auto& argument) {
  return std::tie(argument.use, argument.dtype, argument.rank);
}
auto fields_of(RecordOf<Formula> auto& formula) {
  return std::tie(formula.parameters, formula.register_count, formula.code, formula.results);
}

namespace {

constexpr BinaryFormat kNotesFormat{"the profiler's part of the artifact", "TLYN", kNotesVersion};

void require_of_notes(bool condition, std::string_view problem) {
  if (!condition) throw invalid_model("{} is malformed: {}", kNotesFormat.subject, problem);
}

void check_notes(const Formula& formula, const Function& function) {
  const int64_t parameters = std::ssize(formula.parameters);
  require_of_notes(
      formula.register_count >= parameters && formula.register_count <= parameters + std::ssize(formula.code),
      "a count is out of range");
  for (const int64_t parameter : formula.parameters)
    require_of_notes(is_index(parameter, function.register_count), "a parameter is out of range");
  for (const int64_t result : formula.results)
    require_of_notes(is_index(result, formula.register_count), "a result is out of range");
  for (const auto& [opcode, operands] : formula.code) {
    const std::string_view kinds = info_of(opcode).operands;
    require_of_notes(
        kinds.find_first_not_of("Rrnl") == std::string_view::npos && kinds.size() == operands.size(),
        "a formula has a wrong instruction");
    for (size_t i = 0; i < kinds.size(); ++i) {
      const int64_t count = kinds[i] == 'l' ? std::ssize(formula.code) + 1 : formula.register_count;
      require_of_notes(kinds[i] == 'n' || is_index(operands[i], count), "an operand is out of range");
    }
  }
}

void check_notes(const CallNotes& call, const CallSite& site, const Function& function) {
  require_of_notes(std::ssize(call.arguments) == site.buffer_count, "a call's arguments are not the plan's");
  int64_t axes = 0;
  for (const ArgumentNotes& argument : call.arguments) {
    require_of_notes(is_index(argument.use, ArgumentNotes::Workspace + 1) &&
                         is_index(argument.rank, kMaxRank + 1) &&
                         is_index(argument.dtype, static_cast<int64_t>(DType::Index) + 1),
                     "an argument is out of range");
    axes += argument.rank;
  }
  require_of_notes(std::ssize(call.sizes.results) == axes, "a call lacks sizes");
  for (const Formula* formula : {&call.sizes, &call.operations, &call.nominal_operations, &call.bytes})
    check_notes(*formula, function);
}

}  // namespace

std::vector<int64_t> evaluate(const Formula& formula, std::span<const int64_t> plan_registers) {
  std::vector<int64_t> registers(formula.register_count);
  std::ranges::transform(formula.parameters, registers.begin(), [&](int64_t i) { return plan_registers[i]; });
  for (size_t next = 0; next < formula.code.size();) {
    const Instruction& instruction = formula.code[next++];
    const auto value = [&](size_t i) -> int64_t& { return registers[instruction.operands[i]]; };
    switch (instruction.opcode) {
      case Opcode::Constant: value(0) = instruction.operands[1]; break;
      case Opcode::Select: value(0) = value(1) ? value(2) : value(3); break;
      case Opcode::Move: value(0) = value(1); break;
      case Opcode::Jump: next = instruction.operands[0]; break;
      case Opcode::JumpUnless:
        if (!value(0)) next = instruction.operands[1];
        break;
      default:
        const std::optional<int64_t> result = evaluate(instruction.opcode, value(1), value(2));
        if (!result) return {};
        value(0) = *result;
    }
  }
  std::vector<int64_t> results(formula.results.size());
  std::ranges::transform(formula.results, results.begin(), [&](int64_t i) { return registers[i]; });
  return results;
}

std::string serialize(const Notes& notes) { return encode(kNotesFormat, notes); }

Notes parse_notes(Bytes bytes, const Plan& plan) {
  auto notes = decode<Notes>(kNotesFormat, bytes);
  require_of_notes(notes.entries.size() == plan.functions.size(), "its entries are not the plan's");
  for (size_t entry = 0; entry < notes.entries.size(); ++entry) {
    const Function& function = plan.functions[entry];
    require_of_notes(notes.entries[entry].size() == function.sites.size(), "its calls are not the plan's");
    for (size_t i = 0; i < function.sites.size(); ++i)
      check_notes(notes.entries[entry][i], function.sites[i], function);
  }
  return notes;
}

}  // namespace tilery::runtime
