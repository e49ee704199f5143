#include "loop/lower/widen.h"

#include "expr/polynomial.h"
#include "expr/simplify.h"
#include "expr/traverse.h"

namespace tilery::loop {
namespace {

using expr::Op;

class Widener {
 public:
  explicit Widener(Lanes lanes) : lanes_(std::move(lanes)) {}

  // What is the same in every lane stays scalar.
  Expr visit(const Expr& e) {
    if (auto found = done_.find(e); found != done_.end()) return found->second;
    return done_[e] = contains(e, lanes_.variable) ? widen_root(e) : e;
  }

  Expr vector(const Expr& e) { return broadcast(visit(e), lanes_.count); }

 private:
  Expr widen_root(const Expr& e) {
    if (e.dtype() == DType::Index) {
      // A ramp tells the code generator that a load is contiguous.
      if (const std::optional<Expr> stride = stride_of(e, lanes_.variable)) {
        return ramp(substitute(e, {{lanes_.variable, 0}}), *stride, lanes_.count);
      }
    }
    switch (e.op()) {
      case Op::Load: return load(e);
      case Op::Checked: return checked(visit(e.operand(0)) | ~lanes_.mask, vector(e.operand(1)), e.message());
      case Op::IfThenElse: {
        const Expr condition = visit(e.operand(0));
        if (condition.lanes() == 1)
          return if_then_else(condition, vector(e.operand(1)), vector(e.operand(2)));
        return select(condition, only_where(condition, e.operand(1)), only_where(~condition, e.operand(2)));
      }
      default: {
        std::vector<Expr> operands;
        for (const Expr& operand : e.operands()) operands.push_back(visit(operand));
        return with_operands(e, std::move(operands));
      }
    }
  }

  Expr load(const Expr& e) {
    const Expr index = vector(e.operand(0));
    if (index.op() != Op::Ramp || bounds(index.operand(1)) != expr::Interval{0, 1})
      return masked_load(e.buffer(), index, lanes_.mask);
    // An axis that may be broadcast: a branch is far cheaper than a load for each lane.
    const Expr& first = index.operand(0);
    return if_then_else(equal(index.operand(1), 0), e.buffer()({first}),
                        masked_load(e.buffer(), ramp(first, 1, lanes_.count), lanes_.mask));
  }

  Expr only_where(const Expr& condition, const Expr& arm) {
    if (!can_fail(arm)) return vector(arm);
    // The arm's scalar loads have no mask, and are valid only if some lane wants them.
    const Expr mask = lanes_.mask & condition;
    return if_then_else(apply(Op::MaxLanes, {mask}), widen(arm, {lanes_.variable, lanes_.count, mask}),
                        expr::integer(arm.dtype(), 0));
  }

  Lanes lanes_;
  expr::Substitution done_;
};

}  // namespace

Expr first_lanes(const Expr& active, int count) {
  if (active.as_integer() == count) return expr::boolean(true);
  // In 32 bits, so that the comparison is as wide as a vector of floats.
  return less(ramp(expr::integer(DType::Int32, 0), expr::integer(DType::Int32, 1), count),
              cast(DType::Int32, active));
}

Expr widen(const Expr& scalar, const Lanes& lanes) { return Widener(lanes).vector(scalar); }

Store store_lanes(const Buffer& buffer, const Expr& index, const Expr& vector, const Lanes& lanes) {
  return {buffer, {widen(index, lanes)}, vector, lanes.mask.as_integer() == 1 ? Expr() : lanes.mask};
}

}  // namespace tilery::loop
