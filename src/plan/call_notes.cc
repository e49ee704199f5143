#include "plan/call_notes.h"

#include <algorithm>

#include "expr/traverse.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::plan {
namespace {

using expr::Expr;
using loop::Count;
using runtime::ArgumentNotes;
using runtime::Formula;
using runtime::Opcode;

// The plan has made the checks by the time of the call.
Register value_of(Assembler& code, const Expr& e) {
  if (const auto constant = e.as_integer()) return code.constant(*constant);
  return code.value_of(without_checks(e));
}

// `write` may use the expressions in `used`, and returns the results.
Formula write_formula(Assembler& plan, const std::vector<Expr>& used,
                      const std::function<std::vector<Register>(Assembler&)>& write) {
  Formula formula;
  std::vector<Expr> parameters;
  for (const Expr& e : used) {
    if (e.as_integer()) continue;
    for (const Expr& variable : variables_in(e)) {
      if (plan.has_value(variable)) add_once(parameters, variable);
    }
  }
  for (const Expr& variable : parameters) formula.parameters.push_back(plan.value_of(variable));
  Assembler code(parameters);
  formula.results = write(code);
  runtime::Function function = std::move(code).finish();
  formula.register_count = function.register_count;
  formula.code = std::move(function.code);
  return formula;
}

void add_sum(Assembler& code, Register total, std::span<const Count::Range> over, const Expr& value) {
  if (over.empty()) {
    code.emit(Opcode::Add, {total, total, value_of(code, value)});
    return;
  }
  code.conditionally([&] {
    const Register extent = value_of(code, over.front().extent);
    const Register one = code.constant(1);
    const Register counter = code.define(over.front().variable);
    code.emit(Opcode::Move, {counter, code.constant(0)});
    const auto head = static_cast<int64_t>(code.position());
    const size_t exit = code.emit(Opcode::JumpUnless, {code.apply(Opcode::Less, counter, extent), 0});
    add_sum(code, total, over.subspan(1), value);
    code.emit(Opcode::Add, {counter, counter, one});
    code.emit(Opcode::Jump, {head});
    code.land(exit);
  });
}

Formula count_formula(Assembler& plan, const std::optional<Count>& count) {
  if (!count) return {};
  std::vector<Expr> used;
  for (const Count::Term& term : count->terms) {
    for (const Count::Range& range : term.over) used.push_back(range.extent);
    used.push_back(term.value);
  }
  try {
    return write_formula(plan, used, [&](Assembler& code) {
      const Register total = code.new_variable();
      code.emit(Opcode::Move, {total, code.constant(0)});
      for (const Count::Term& term : count->terms) add_sum(code, total, term.over, term.value);
      return std::vector{total};
    });
  } catch (const Error& error) {
    // A count that the host cannot compute is no reason to refuse a model. The profiler shows it as unknown.
    if (error.kind() != ErrorKind::Unsupported) throw;
    return {};
  }
}

}  // namespace

runtime::CallNotes notes_on(const KernelCall& call, const Entry& entry, Assembler& code) {
  runtime::CallNotes notes;
  std::vector<Expr> sizes;
  bool follows_outputs = false;
  for (const TensorId id : call.arguments) {
    ArgumentNotes::Use use = follows_outputs ? ArgumentNotes::Workspace : ArgumentNotes::Input;
    if (std::holds_alternative<Weight>(entry.tensors[entry.owner_of(id)].source)) use = ArgumentNotes::Weight;
    if (has(call.results, id)) use = ArgumentNotes::Output;
    follows_outputs |= use == ArgumentNotes::Output;
    const Tensor& tensor = entry.tensors[id];
    notes.arguments.push_back({use, static_cast<int64_t>(tensor.dtype), std::ssize(tensor.shape)});
    sizes.insert(sizes.end(), tensor.shape.begin(), tensor.shape.end());
  }
  notes.sizes = write_formula(code, sizes, [&](Assembler& formula) {
    std::vector<Register> results(sizes.size());
    std::ranges::transform(sizes, results.begin(), [&](const Expr& size) { return value_of(formula, size); });
    return results;
  });
  notes.operations = count_formula(code, call.work.operations);
  notes.nominal_operations = count_formula(code, call.work.nominal_operations);
  notes.bytes = count_formula(code, Count{{{{}, call.work.bytes}}});
  notes.is_float64 = call.work.is_float64;
  return notes;
}

}  // namespace tilery::plan
