#include "loop/count.h"

#include <algorithm>
#include <unordered_set>

#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

using expr::Op;

int64_t own_operations(const Expr& e) {
  if (!is_float(e.dtype())) return 0;
  switch (e.op()) {
    case Op::Constant:
    case Op::Variable:
    case Op::Load:
    case Op::Cast:
    case Op::Bitcast:
    case Op::Neg:
    case Op::Abs:
    case Op::Select:
    case Op::IfThenElse:
    case Op::Checked: return 0;
    case Op::MulAdd: return 2;
    default: return 1;
  }
}

bool depends_on_data(const Expr& e) {
  return any_node(e, [](const Expr& part) { return part.op() == Op::Load || is_float(part.dtype()); });
}

Count single(const Expr& value) { return value == 0 ? Count{} : Count{{{{}, value}}}; }

class OperationCounter {
 public:
  std::optional<Count> count(const Body& body) {
    Count total;
    for (const Stmt& stmt : body) {
      const std::optional<Count> part = count(stmt);
      if (!part) return std::nullopt;
      total.add(*part);
    }
    return total;
  }

 private:
  std::optional<Count> count(const Stmt& stmt) {
    int64_t own = 0;
    for (const Expr& e : exprs_of(stmt)) own += operations_in(e);
    if (const Block* block = stmt.as<Block>()) own += block->combiner && is_float(block->output.dtype());
    if (const Let* let = stmt.as<Let>()) lets_[let->variable] = resolved(let->value);
    if (const While* loop = stmt.as<While>()) {
      const std::optional<Count> inner = count(loop->body);
      return own == 0 && inner && inner->terms.empty() ? inner : std::nullopt;
    }

    Count total = single(own);
    if (const For* loop = stmt.as<For>()) {
      if (!add_repeated(total, loop->body, loop->variable, maximum(resolved(loop->extent), 0)))
        return std::nullopt;
    } else if (const If* branch = stmt.as<If>()) {
      const Expr condition = resolved(branch->condition);
      if (!add_repeated(total, branch->then_body, {}, select(condition, 1, 0)) ||
          !add_repeated(total, branch->else_body, {}, select(condition, 0, 1))) {
        return std::nullopt;
      }
    }
    return total;
  }

  // Returns whether that can be counted. `variable` numbers the repeats, if it is defined.
  bool add_repeated(Count& total, const Body& body, const Expr& variable, const Expr& times) {
    std::optional<Count> inner = count(body);
    if (!inner || (!inner->terms.empty() && depends_on_data(times))) return false;
    const auto varies = [&](const Expr& e) { return variable.defined() && contains(e, variable); };
    for (Count::Term& term : inner->terms) {
      if (varies(term.value) || std::ranges::any_of(term.over, varies, &Count::Range::extent)) {
        term.over.insert(term.over.begin(), {variable, times});
      } else {
        term.value = term.value * times;
      }
    }
    total.add(*inner);
    return true;
  }

  Expr resolved(const Expr& e) const { return lets_.empty() ? e : substitute(e, lets_); }

  // A shared subexpression is computed once. Of a guarded choice, the costlier arm counts.
  int64_t operations_in(const Expr& root) {
    if (const auto known = operations_.find(root); known != operations_.end()) return known->second;
    int64_t total = 0;
    std::unordered_set<Expr> seen;
    for (std::vector<Expr> pending{root}; !pending.empty();) {
      const Expr e = pending.back();
      pending.pop_back();
      if (!seen.insert(e).second) continue;
      total += own_operations(e);
      if (e.op() == Op::IfThenElse) {
        total += std::max(operations_in(e.operand(1)), operations_in(e.operand(2)));
        pending.push_back(e.operand(0));
      } else {
        pending.insert(pending.end(), e.operands().begin(), e.operands().end());
      }
    }
    return operations_[root] = total;
  }

  expr::Substitution lets_;
  std::unordered_map<Expr, int64_t> operations_;
};

// An upper bound: a load reaches a new element only when an axis in its indices moves. It stops at the size
// of the buffer after each factor, so that it cannot overflow.
Expr elements_reached(const Block& block, const Expr& load) {
  const Expr all = element_count(load.buffer().shape());
  Expr reached = 1;
  for (const std::vector<Axis>* axes : {&block.spatial, &block.reduced}) {
    for (const Axis& axis : *axes)
      reached =
          minimum(reached * (contains(load, axis.variable) ? axis.extent : minimum(axis.extent, 1)), all);
  }
  return reached;
}

}  // namespace

void Count::add(const Count& other) {
  for (const Term& term : other.terms) {
    const auto alike = std::ranges::find(terms, term.over, &Term::over);
    if (alike == terms.end()) {
      terms.push_back(term);
    } else {
      alike->value = alike->value + term.value;
    }
  }
}

std::optional<Count> count_operations(const Function& function) {
  return OperationCounter().count(function.body);
}

Expr count_bytes(const Function& function) {
  std::vector<Expr> reached(function.inputs.size(), 0);
  for_each_stmt(function.body, [&](const Stmt& stmt) {
    const Block* block = stmt.as<Block>();
    for (const Expr& root : exprs_of(stmt)) {
      for (const Expr& load : loads_in(root)) {
        const size_t input = position_of(function.inputs, load.buffer());
        if (input == reached.size()) continue;
        reached[input] =
            reached[input] + (block ? elements_reached(*block, load) : element_count(load.buffer().shape()));
      }
    }
  });
  Expr bytes = 0;
  for (size_t i = 0; i < reached.size(); ++i) {
    const Buffer& input = function.inputs[i];
    bytes = bytes + minimum(reached[i], element_count(input.shape())) * size_in_bytes(input.dtype());
  }
  for (const Buffer& output : function.outputs) bytes = bytes + size_in_bytes(output);
  return bytes;
}

bool computes_in_float64(const Function& function) {
  bool found = false;
  for_each_stmt(function.body, [&](const Stmt& stmt) {
    const Buffer written = buffer_written_by(stmt);
    found |= written.defined() && written.dtype() == DType::Float64;
  });
  return found;
}

}  // namespace tilery::loop
