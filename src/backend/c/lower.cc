#include <algorithm>

#include "backend/c/backend.h"
#include "expr/traverse.h"
#include "loop/lower/flatten.h"
#include "loop/lower/inline_math.h"
#include "loop/lower/plain_arithmetic.h"
#include "loop/lower/resolve_marks.h"
#include "loop/lower/short_floats.h"
#include "loop/lower/simplify_loops.h"
#include "loop/verifier.h"
#include "loop/walk.h"

namespace tilery::c {
namespace {

using namespace loop;
using expr::Op;

void make_serial(Body& body) {
  for_each_stmt(body, [](Stmt& stmt) {
    For* loop = stmt.as<For>();
    if (loop && !std::holds_alternative<Unrolled>(loop->kind)) loop->kind = Serial{};
  });
}

// Tests for padding once, and not in each iteration of an innermost loop.
std::optional<Body> hoist_condition(For& loop, expr::Analyzer&) {
  const Store* store = loop.body.size() == 1 ? loop.body[0].as<Store>() : nullptr;
  if (!store) return std::nullopt;
  const auto is_unsafe = [&](const Expr& e) {
    return e == loop.variable || e.op() == Op::Load || e.op() == Op::Checked;
  };
  Expr condition;
  for_each_node(store->value, [&](const Expr& e) {
    if (e.op() == Op::IfThenElse && !any_node(e.operand(0), is_unsafe)) condition = e.operand(0);
  });
  if (!condition.defined()) return std::nullopt;
  If branch{condition, {{loop}}, {{loop}}};
  substitute(branch.then_body, {{condition, expr::boolean(true)}});
  substitute(branch.else_body, {{condition, expr::boolean(false)}});
  return Body{{std::move(branch)}};
}

// Without the instruction, C's fma is a slow function; and rounding twice gives the same bits everywhere.
void separate_multiply_adds(Body& body) {
  map_exprs(body, [](const Expr& root) {
    return rewrite(root, [](const Expr& e) {
      return e.op() == Op::MulAdd ? e.operand(0) * e.operand(1) + e.operand(2) : e;
    });
  });
}

}  // namespace

Lowered lower(Function scheduled, const PassObserver& observe) {
  verify(scheduled);
  resolve_marks(scheduled.body);
  make_serial(scheduled.body);
  Lowered lowered = flatten(std::move(scheduled), Processor::Microcontroller);
  const PassRunner run(lowered.function, observe);
  run("hoist-conditions", [](Body& body) { expand_loops(body, hoist_condition); });
  run("simplify", simplify_loops);
  run("widen-short-floats", [](Body& body) { widen_short_floats(body); });
  run("inline-math", inline_math);
  run("separate-multiply-adds", separate_multiply_adds);
  run("plain-arithmetic", plain_arithmetic);  // last, since the others make what it spells out
  verify(lowered.function);
  return lowered;
}

void lower_program(Function& program) {
  make_serial(program.body);
  simplify_loops(program.body);
  plain_arithmetic(program.body);
}

}  // namespace tilery::c
