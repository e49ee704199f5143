#include "loop/lower/update.h"

#include "support/error.h"

namespace tilery::loop {

using expr::Op;

Fold fold_of(Op update) {
  switch (update) {
    case Op::Add: return {Combiner::Sum, Op::SumLanes};
    case Op::Mul: return {Combiner::Product, Op::ProductLanes};
    case Op::Min: return {Combiner::Min, Op::MinLanes};
    case Op::Max: return {Combiner::Max, Op::MaxLanes};
    default: throw internal_error("a vectorized loop stores to one element without reducing");
  }
}

Expr fuse_multiply_add(const Expr& update) {
  if (update.op() != Op::Add || update.operand(1).op() != Op::Mul || !is_float(update.dtype())) return update;
  return mul_add(update.operand(1).operand(0), update.operand(1).operand(1), update.operand(0));
}

bool is_update(const Store& store) {
  return !store.value.operands().empty() && store.value.operand(0) == store.buffer(store.indices);
}

}  // namespace tilery::loop
