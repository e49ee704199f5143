#include "loop/lower/simplify_loops.h"

#include <algorithm>

#include "loop/region.h"
#include "loop/walk.h"

namespace tilery::loop {
namespace {

using expr::Op;

class LoopSimplifier {
 public:
  void append(Body body, Body& out) {
    for (Stmt& stmt : body) append(std::move(stmt), out);
  }

 private:
  void append(Stmt stmt, Body& out) {
    for (Expr* e : exprs_of(stmt)) *e = analyzer_.simplify(*e);
    if (If* branch = stmt.as<If>(); branch && branch->condition.as_integer()) {
      append(std::move(branch->condition.as_integer() == 1 ? branch->then_body : branch->else_body), out);
      return;
    }
    if (For* loop = stmt.as<For>()) {
      const std::optional<int64_t> extent = loop->extent.as_integer();
      // A parallel loop stays even with one iteration: its body may use a worker's scratch memory.
      // So does a grid's.
      const bool is_single = extent == 1 && !std::holds_alternative<Parallel>(loop->kind) &&
                             !std::holds_alternative<Bound>(loop->kind);
      if (extent && (*extent <= 0 || is_single || std::holds_alternative<Unrolled>(loop->kind))) {
        for (int64_t i = 0; i < *extent; ++i) {
          Body copy = loop->body;
          substitute(copy, {{loop->variable, i}});
          append(std::move(copy), out);
        }
        return;
      }
      if (std::holds_alternative<Unrolled>(loop->kind)) {
        append(unrolled_with_guards(*loop), out);
        return;
      }
      analyzer_.bind(loop->variable, loop->extent);
    }
    for (Body* inner : bodies_of(stmt)) {
      Body simplified;
      append(std::move(*inner), simplified);
      *inner = std::move(simplified);
    }
    for (Expr* e : exprs_of(stmt)) *e = truncate_divisions(*e);
    out.push_back(std::move(stmt));
  }

  // The guards nest, so that an iteration can share what the ones before it computed.
  Body unrolled_with_guards(const For& loop) {
    const int64_t most = largest_value(loop.extent, analyzer_);
    if (most > kMostUnrolled) return {{For{loop.variable, loop.extent, Serial{}, loop.body}}};
    Body rest;
    for (int64_t i = most; i-- > 0;) {
      Body copy = loop.body;
      substitute(copy, {{loop.variable, i}});
      std::ranges::move(rest, std::back_inserter(copy));
      rest = {{If{less(i, loop.extent), std::move(copy)}}};
    }
    return rest;
  }

  Expr truncate_divisions(const Expr& root) {
    // Decided before any operand changes, since the analyzer knows nothing of Div and Rem.
    expr::Substitution done;
    for_each_node(root, [&](const Expr& e) {
      std::vector<Expr> operands;
      for (const Expr& operand : e.operands()) operands.push_back(done.at(operand));
      const bool is_floored =
          (e.op() == Op::FloorDiv || e.op() == Op::FloorMod) && e.type() == expr::Type{DType::Index};
      if (is_floored && analyzer_.bounds(e.operand(0)).min >= 0 && analyzer_.bounds(e.operand(1)).min >= 0) {
        done[e] = apply(e.op() == Op::FloorDiv ? Op::Div : Op::Rem, std::move(operands));
      } else {
        done[e] = with_operands(e, std::move(operands));
      }
    });
    return done.at(root);
  }

  expr::Analyzer analyzer_;
};

}  // namespace

void simplify_loops(Body& body) {
  Body simplified;
  LoopSimplifier().append(std::move(body), simplified);
  body = std::move(simplified);
}

}  // namespace tilery::loop
