#include "plan/assembler.h"

#include <algorithm>
#include "expr/printer.h"
#include "runtime/arithmetic.h"
#include "support/error.h"

namespace tilery::plan {

using expr::Op;
using runtime::Opcode;

namespace {

std::optional<Opcode> opcode_for(Op op) {
  switch (op) {
    case Op::Add: return Opcode::Add;
    case Op::Sub: return Opcode::Sub;
    case Op::Mul: return Opcode::Mul;
    case Op::FloorDiv: return Opcode::FloorDiv;
    case Op::FloorMod: return Opcode::FloorMod;
    case Op::Min: return Opcode::Min;
    case Op::Max: return Opcode::Max;
    case Op::Equal: return Opcode::Equal;
    case Op::Less: return Opcode::Less;
    case Op::LessEqual: return Opcode::LessEqual;
    case Op::And: return Opcode::And;
    case Op::Or: return Opcode::Or;
    case Op::Xor: return Opcode::Xor;
    default: return std::nullopt;
  }
}

bool fits_a_register(DType type) {
  return type == DType::Index || type == DType::Int64 || type == DType::Bool;
}

}  // namespace

Assembler::Assembler(const std::vector<expr::Expr>& dimensions) : known_values_(dimensions.size()) {
  for (size_t i = 0; i < dimensions.size(); ++i) translated_.emplace(dimensions[i], i);
}

Register Assembler::define_register(Opcode opcode, std::vector<int64_t> operands) {
  const auto [entry, is_new] = computed_.try_emplace({opcode, operands}, known_values_.size());
  if (is_new) {
    known_values_.push_back(opcode == Opcode::Constant ? std::optional(operands[0]) : std::nullopt);
    operands.insert(operands.begin(), entry->second);
    function_.code.push_back({opcode, std::move(operands)});
  }
  return entry->second;
}

Register Assembler::constant(int64_t value) { return define_register(Opcode::Constant, {value}); }

Register Assembler::input_size(int64_t input, int64_t axis) {
  return define_register(Opcode::InputSize, {input, axis});
}

Register Assembler::apply(Opcode opcode, Register a, Register b) {
  if (known_value(a) && known_value(b)) {
    const auto result = runtime::evaluate(opcode, *known_value(a), *known_value(b));
    if (!result) throw unsupported("a tensor is too large: its size overflows 64 bits");
    return constant(*result);
  }
  if (opcode == Opcode::Max && a == b) return a;
  if (opcode == Opcode::Add && known_value(a) == 0) return b;
  return define_register(opcode, {a, b});
}

Register Assembler::value_of(const expr::Expr& e) {
  if (const auto found = translated_.find(e); found != translated_.end()) return found->second;
  const Register value = translate(e);
  translated_.emplace(e, value);
  return value;
}

Register Assembler::translate(const expr::Expr& e) {
  const auto refusal = [&] {
    return unsupported("the size {} cannot be computed at run time", to_string(e));
  };
  if (const auto value = e.as_integer()) return constant(*value);
  if (e.op() == Op::Variable) throw unsupported("the dimension '{}' is not an axis of any input", e.name());
  if (!fits_a_register(e.dtype())) throw refusal();

  std::vector<Register> operands;
  for (const expr::Expr& operand : e.operands()) operands.push_back(value_of(operand));
  if (const auto opcode = opcode_for(e.op())) return apply(*opcode, operands[0], operands[1]);
  const auto negate = [&](Register value) { return apply(Opcode::Sub, constant(0), value); };
  switch (e.op()) {
    case Op::Neg: return negate(operands[0]);
    case Op::Abs: return apply(Opcode::Max, operands[0], negate(operands[0]));
    case Op::Not: return apply(Opcode::Xor, operands[0], constant(e.dtype() == DType::Bool ? 1 : -1));
    case Op::Div: return truncating_divide(operands[0], operands[1]);
    case Op::Rem:
      return apply(Opcode::Sub, operands[0],
                   apply(Opcode::Mul, truncating_divide(operands[0], operands[1]), operands[1]));
    case Op::MulAdd: return apply(Opcode::Add, apply(Opcode::Mul, operands[0], operands[1]), operands[2]);
    case Op::Select:
    case Op::IfThenElse: return define_register(Opcode::Select, operands);
    case Op::Cast:
      if (e.dtype() != DType::Bool) return operands[0];
      return define_register(Opcode::Select, {operands[0], constant(1), constant(0)});
    case Op::Checked: require(operands[0], e.message()); return operands[1];
    default: throw refusal();
  }
}

// Flooring gives one less than truncating when the quotient is negative and inexact.
Register Assembler::truncating_divide(Register a, Register b) {
  const Register quotient = apply(Opcode::FloorDiv, a, b);
  const Register is_exact = apply(Opcode::Equal, apply(Opcode::FloorMod, a, b), constant(0));
  const Register is_negative = apply(Opcode::Less, quotient, constant(0));
  return define_register(Opcode::Select, {is_exact, quotient, apply(Opcode::Add, quotient, is_negative)});
}

int64_t Assembler::new_buffer(int64_t device) {
  function_.buffer_devices.push_back(device);
  return function_.buffer_count++;
}

int64_t Assembler::new_pool(int64_t device) {
  function_.pool_devices.push_back(device);
  return function_.pool_count++;
}

int64_t Assembler::define_buffer(int64_t device, Opcode opcode, std::vector<int64_t> operands) {
  const int64_t buffer = new_buffer(device);
  operands.insert(operands.begin(), buffer);
  function_.code.push_back({opcode, std::move(operands)});
  return buffer;
}

int64_t Assembler::place(int64_t pool, Register offset) {
  return define_buffer(function_.pool_devices[pool], Opcode::Place, {pool, offset});
}

int64_t Assembler::weight(int64_t device, int index) {
  const auto [entry, is_new] = weights_.try_emplace({device, index});
  if (is_new) entry->second = define_buffer(device, Opcode::Weight, {index});
  return entry->second;
}

Register Assembler::new_variable() {
  known_values_.emplace_back();
  return std::ssize(known_values_) - 1;
}

Register Assembler::define(const expr::Expr& dimension) { return translated_[dimension] = new_variable(); }

size_t Assembler::emit(Opcode opcode, std::vector<int64_t> operands) {
  function_.code.push_back({opcode, std::move(operands)});
  return position() - 1;
}

void Assembler::conditionally(const std::function<void()>& write) {
  auto before = std::tuple(computed_, translated_, required_, weights_);
  write();
  std::tie(computed_, translated_, required_, weights_) = std::move(before);
}

void Assembler::require(Register condition, std::string message) {
  if (known_value(condition) == 1 || !required_.insert(condition).second) return;
  function_.code.push_back({Opcode::Assert, {condition, std::ssize(function_.messages)}});
  function_.messages.push_back(std::move(message));
}

void Assembler::call(runtime::CallSite site, Register scratch_bytes, const std::vector<int64_t>& buffers,
                     const std::vector<Register>& dims) {
  std::vector<int64_t> operands{std::ssize(function_.sites), scratch_bytes};
  operands.insert(operands.end(), buffers.begin(), buffers.end());
  operands.insert(operands.end(), dims.begin(), dims.end());
  function_.code.push_back({Opcode::Call, std::move(operands)});
  function_.sites.push_back(std::move(site));
}

runtime::Function Assembler::finish() && {
  function_.register_count = std::ssize(known_values_);
  for (std::vector<int64_t>* devices : {&function_.buffer_devices, &function_.pool_devices}) {
    if (std::ranges::count(*devices, 0) == std::ssize(*devices)) devices->clear();
  }
  return std::move(function_);
}

}  // namespace tilery::plan
