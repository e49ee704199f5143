#include "loop/lower/resolve_marks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "loop/walk.h"

namespace tilery::loop {
namespace {

// What the loops around a body say about it.
struct Around {
  bool is_parallel = false;
  int64_t auto_unroll = 0;
};

// Returns how many statements run, with a vector's lanes as one. It is infinite for what cannot be unrolled.
double resolve(Body& body, Around around);

double resolve(For& loop, Around around) {
  if (const auto* bound = std::get_if<Bound>(&loop.kind))
    loop.kind = bound->is_thread() || around.is_parallel ? LoopKind(Serial{}) : Parallel{};
  if (std::holds_alternative<Cooperative>(loop.kind)) loop.kind = Serial{};
  if (std::holds_alternative<Tensorized>(loop.kind)) return INFINITY;
  const bool is_parallel = std::holds_alternative<Parallel>(loop.kind);
  around = {around.is_parallel || is_parallel,
            std::max(around.auto_unroll, std::exchange(loop.auto_unroll, 0))};
  const double inner = resolve(loop.body, around);
  const std::optional<int64_t> extent = loop.extent.as_integer();
  if (!extent || is_parallel) return INFINITY;

  const auto* vectors = std::get_if<Vectorized>(&loop.kind);
  const double steps =
      std::max(std::ceil(static_cast<double>(*extent) / (vectors ? vectors->lanes : 1)), 1.0) * inner;
  if (std::holds_alternative<Serial>(loop.kind) && around.auto_unroll > 0 &&
      steps <= static_cast<double>(around.auto_unroll))
    loop.kind = Unrolled{};
  return steps;
}

double resolve(Body& body, Around around) {
  double steps = 0;
  for (Stmt& stmt : body) {
    if (For* loop = stmt.as<For>()) {
      steps += resolve(*loop, around);
    } else {
      steps += stmt.as<Block>() ? 1 : INFINITY;
    }
  }
  return steps;
}

}  // namespace

void drop_accelerator_marks(Body& body) {
  for_each_stmt(body, [](Stmt& stmt) {
    if (Block* block = stmt.as<Block>(); block && is_on_chip(block->scope))
      block->scope = MemoryScope::Global;
    For* loop = stmt.as<For>();
    if (loop &&
        (std::holds_alternative<VirtualThread>(loop->kind) || std::holds_alternative<Offloaded>(loop->kind)))
      loop->kind = Serial{};
  });
}

void resolve_marks(Body& body) {
  drop_accelerator_marks(body);
  resolve(body, {});
}

}  // namespace tilery::loop
