// A user's index may be anything, and generated code trusts its indices.
#include <algorithm>

#include "api/te_state.h"
#include "expr/printer.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::api::te {
namespace {

using expr::Op;

// Index expressions that are known not to be negative.
using Facts = std::vector<expr::Expr>;

void add_facts(const expr::Expr& condition, bool holds, Facts& facts) {
  const Op op = condition.op();
  if (op == Op::Not) return add_facts(condition.operand(0), !holds, facts);
  if (op == (holds ? Op::And : Op::Or)) {
    for (const expr::Expr& part : condition.operands()) add_facts(part, holds, facts);
  }
  if ((op != Op::Less && op != Op::LessEqual && op != Op::Equal) ||
      condition.operand(0).dtype() != DType::Index)
    return;
  const expr::Expr gap = condition.operand(1) - condition.operand(0);
  if (op == Op::Equal && holds) facts.insert(facts.end(), {gap, -gap});
  if (op == Op::Less) facts.push_back(holds ? gap - 1 : -gap);
  if (op == Op::LessEqual) facts.push_back(holds ? gap : -gap - 1);
}

class LoadChecker {
 public:
  explicit LoadChecker(const loop::Block& block) : block_(block) {
    bind_axes(analyzer_, block);
    for_each_node(block.value, [&](const expr::Expr& e) {
      const bool is_doubtful =
          std::ranges::any_of(e.operands(), [&](const expr::Expr& o) { return doubtful_.contains(o); });
      if (is_doubtful || (e.op() == Op::Load && !is_inside(e, {}))) doubtful_.insert(e);
    });
  }

  expr::Expr check(const expr::Expr& root, const Facts& facts, bool is_conditional) {
    // Each branch is a context of its own, so a shared subexpression can be visited many times.
    constexpr int kMostBranches = 10'000;
    if (++branches_ > kMostBranches)
      throw invalid_input("its loads are under more than {} conditions", kMostBranches);
    expr::Substitution done;
    const std::function<expr::Expr(const expr::Expr&)> visit = [&](const expr::Expr& e) {
      if (!doubtful_.contains(e)) return e;
      if (done.contains(e)) return done.at(e);
      std::vector<expr::Expr> operands;
      for (const expr::Expr& operand : e.operands()) {
        const size_t position = operands.size();
        if (e.op() == Op::IfThenElse && position > 0) {
          Facts inside = facts;
          add_facts(e.operand(0), position == 1, inside);
          operands.push_back(check(operand, inside, true));
        } else {
          operands.push_back(visit(operand));
        }
        if (e.op() != Op::Load || is_inside(e, position, facts)) continue;
        if (!is_conditional) refuse_if_surely_outside(e, position);
        operands.back() = checked_index(operands.back(), e.buffer(), position);
      }
      return done[e] = with_operands(e, std::move(operands));
    };
    return visit(root);
  }

 private:
  bool is_nonnegative(const expr::Expr& e, const Facts& facts) {
    return analyzer_.can_prove(less_equal(0, e)) || std::ranges::any_of(facts, [&](const expr::Expr& fact) {
             return analyzer_.can_prove(less_equal(fact, e));
           });
  }

  bool is_inside(const expr::Expr& load, size_t axis, const Facts& facts) {
    const expr::Expr& index = load.operand(axis);
    return is_nonnegative(index, facts) && is_nonnegative(load.buffer().shape()[axis] - 1 - index, facts);
  }

  bool is_inside(const expr::Expr& load, const Facts& facts) {
    for (size_t axis = 0; axis < load.operands().size(); ++axis) {
      if (!is_inside(load, axis, facts)) return false;
    }
    return true;
  }

  // Tries the block's first and last positions.
  void refuse_if_surely_outside(const expr::Expr& load, size_t axis) const {
    const expr::Expr& size = load.buffer().shape()[axis];
    for (const bool is_last : {false, true}) {
      expr::Substitution corner;
      for (const loop::Axis& own : concatenated(block_.spatial, block_.reduced)) {
        corner[own.variable] = is_last ? own.extent - 1 : 0;
      }
      const expr::Expr index = simplify(substitute(load.operand(axis), corner));
      if (!can_prove(less(index, 0)) && !can_prove(less_equal(size, index))) continue;
      throw invalid_input("it reads {} at {} along axis {}, whose size is {}; guard that with `where`",
                          load.buffer().name(), to_string(index), axis, to_string(size));
    }
  }

  static expr::Expr checked_index(const expr::Expr& index, const expr::Buffer& buffer, size_t axis) {
    return checked(less_equal(0, index) & less(index, buffer.shape()[axis]), index,
                   fmt::format("an index along axis {} of '{}' is out of range", axis, buffer.name()));
  }

  const loop::Block& block_;
  expr::Analyzer analyzer_;
  std::unordered_set<expr::Expr> doubtful_;  // they hold a load that the axes' ranges alone do not make safe
  int branches_ = 0;
};

}  // namespace

expr::Expr with_safe_loads(const loop::Block& block) {
  const bool never_runs = has(extents_of(concatenated(block.spatial, block.reduced)), expr::Expr(0));
  return never_runs ? block.value : LoadChecker(block).check(block.value, {}, false);
}

}  // namespace tilery::api::te
