#include "backend/vta/alu.h"

#include <algorithm>

#include "expr/printer.h"
#include "support/error.h"

namespace tilery::vta {
namespace {

using expr::Expr;
using expr::Op;
using runtime::vta::AluOp;

// The boards take five bits of a shift.
constexpr int64_t kLongestShift = 15;
constexpr int64_t kWordBits = 32;

bool is_leaf(const Expr& e) { return e.op() == Op::Load || e.op() == Op::Constant; }

AluChain::Step with_immediate(AluOp op, int64_t immediate) {
  if (immediate < INT16_MIN || immediate > INT16_MAX)
    throw invalid_input("the ALU's constants have 16 bits, and {} does not fit", immediate);
  return {op, immediate};
}

AluChain shift_chain(const Expr& value) {
  AluChain chain = chain_of(value.operand(0));
  const int64_t count = value.operand(1).as_integer().value_or(-1);
  if (count < 0 || count >= kWordBits)
    throw invalid_input("the ALU shifts by a constant from 0 to {}, not by {}", kWordBits - 1,
                        to_string(value.operand(1)));
  for (int64_t left = count; left > 0; left -= kLongestShift)
    chain.steps.push_back(
        {AluOp::ShiftRight, std::min(left, kLongestShift) * (value.op() == Op::ShiftLeft ? -1 : 1)});
  return chain;
}

AluChain combined(const Expr& value, AluOp op) {
  Expr left = value.operand(0), right = value.operand(1);
  if (!is_leaf(right) || left.op() == Op::Constant) std::swap(left, right);
  if (!is_leaf(right))
    throw invalid_input("the ALU works in place, so one operand of {} must be a tensor of its own",
                        to_string(value));
  AluChain chain = chain_of(left);
  const std::optional<int64_t> number = right.as_integer();
  chain.steps.push_back(number ? with_immediate(op, *number) : AluChain::Step{op, 0, right});
  return chain;
}

}  // namespace

AluChain chain_of(const Expr& value) {
  if (const std::optional<int64_t> number = value.as_integer())
    return {{}, {with_immediate(AluOp::Add, *number)}};
  if (value.op() == Op::Sub && value.operand(1).as_integer()) {
    AluChain chain = chain_of(value.operand(0));
    chain.steps.push_back(with_immediate(AluOp::Add, -value.operand(1).as_integer().value_or(0)));
    return chain;
  }
  switch (value.op()) {
    case Op::Load: return {value, {}};
    case Op::Add: return combined(value, AluOp::Add);
    case Op::Mul: return combined(value, AluOp::Mul);
    case Op::Min: return combined(value, AluOp::Min);
    case Op::Max: return combined(value, AluOp::Max);
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift_chain(value);
    default:
      throw invalid_input("the ALU has min, max, +, * and shifts, and cannot compute {}", to_string(value));
  }
}

}  // namespace tilery::vta
