#include "loop/grid/map_to_grids.h"

#include <algorithm>

#include "expr/simplify.h"
#include "expr/traverse.h"
#include "loop/grid/statements.h"
#include "loop/locate.h"
#include "loop/lower/update.h"
#include "loop/region.h"
#include "loop/walk.h"

namespace tilery::loop {
namespace {

// How many partial results one thread combines between two barriers.
constexpr int64_t kRadix = 16;

void resolve_for_threads(Body& body, bool is_in_thread, int64_t auto_unroll) {
  for (Stmt& stmt : body) {
    For* loop = stmt.as<For>();
    if (!loop) continue;
    if (std::holds_alternative<Parallel>(loop->kind)) loop->kind = Bound{0};
    if (std::holds_alternative<Tensorized>(loop->kind) ||
        (is_in_thread && std::holds_alternative<Vectorized>(loop->kind)))
      loop->kind = Serial{};
    loop->auto_unroll = std::max(loop->auto_unroll, auto_unroll);
    resolve_for_threads(loop->body, is_in_thread || is_thread_loop(*loop), loop->auto_unroll);
  }
}

bool is_shared_out(const Stmt& stmt) {
  const For* loop = stmt.as<For>();
  return loop && (is_thread_loop(*loop) || std::holds_alternative<Vectorized>(loop->kind));
}

bool has_threads(const Stmt& stmt) {
  bool found = is_shared_out(stmt);
  for (const Body* body : bodies_of(stmt)) found = found || std::ranges::any_of(*body, has_threads);
  return found;
}

void drop_last_barrier(Body& body) {
  if (body.empty()) return;
  if (If* branch = body.back().as<If>()) return drop_last_barrier(branch->then_body);
  if (const auto* call = body.back().as<Intrinsic>(); call && call->kind == Intrinsic::Kind::Barrier)
    body.pop_back();
}

class GridMapper {
 public:
  explicit GridMapper(int warp_size) : warp_size_(warp_size) {}

  Stmt map(Stmt root) {
    Body body{std::move(root)};
    const std::vector<Line> lines = lines_in(body[0], false);
    Body& inside = lines.empty() ? body : lines.back().stmt->as<For>()->body;
    inside = in_block(std::move(inside));
    const Expr blocks = enumerate(lines, block_);
    drop_last_barrier(body);
    for_each_stmt(body, [](Stmt& stmt) {
      if (For* loop = stmt.as<For>(); loop && std::holds_alternative<Bound>(loop->kind))
        loop->kind = Serial{};
      if (Store* store = stmt.as<Store>(); store && is_update(*store))
        store->value = fuse_multiply_add(store->value);
    });
    return grid(block_, blocks, thread_, threads_, std::move(body));
  }

 private:
  // A bound loop, and how many blocks or threads it takes.
  struct Line {
    Stmt* stmt;
    Expr count;
  };

  std::vector<Line> lines_in(Stmt& head, bool of_threads) {
    std::vector<Line> lines;
    std::vector<Expr> outer;
    for (Stmt* stmt = &head; stmt && stmt->as<For>() && (of_threads || !is_shared_out(*stmt));) {
      For& loop = *stmt->as<For>();
      if (std::holds_alternative<Bound>(loop.kind)) {
        const bool varies =
            of_threads || std::ranges::any_of(outer, [&](const Expr& v) { return contains(loop.extent, v); });
        const Expr count = varies ? Expr(std::max<int64_t>(largest_value(loop.extent, analyzer_), 0))
                                  : maximum(loop.extent, 0);
        if (count != INT64_MAX) lines.push_back({stmt, count});
      }
      analyzer_.bind(loop.variable, loop.extent);
      outer.push_back(loop.variable);
      stmt = loop.body.size() == 1 ? loop.body.data() : nullptr;
    }
    return lines;
  }

  // Replaces the loops by their bodies, for the iteration with that number. Returns how many there are.
  static Expr enumerate(const std::vector<Line>& lines, const Expr& number) {
    Shape counts;
    for (const Line& line : lines) counts.push_back(line.count);
    const Indices position = unflatten_index(number, counts);
    for (size_t i = lines.size(); i-- > 0;) {
      For loop = std::move(*lines[i].stmt->as<For>());
      substitute(loop.body, {{loop.variable, position[i]}});
      *lines[i].stmt = {If{loop.extent == counts[i] ? expr::boolean(true) : less(position[i], loop.extent),
                           std::move(loop.body)}};
    }
    return simplify(element_count(counts));
  }

  Stmt by_threads(int64_t count, Body body) {
    threads_ = std::max(threads_, count);
    return {If{less(thread_, count), std::move(body)}};
  }

  // All the threads of the block reach these statements.
  Body in_block(Body body) {
    Body out;
    for (Stmt& stmt : body) {
      For* loop = stmt.as<For>();
      if (stmt.as<Allocate>()) {
        out.push_back(std::move(stmt));
      } else if (!has_threads(stmt)) {
        append(out, {by_threads(1, {std::move(stmt)}), barrier()});
      } else if (!is_shared_out(stmt)) {
        analyzer_.bind(loop->variable, loop->extent);
        loop->body = in_block(std::move(loop->body));
        out.push_back(std::move(stmt));
      } else if (is_thread_loop(*loop)) {
        const int64_t count = *enumerate(lines_in(stmt, true), thread_).as_integer();
        append(out, {by_threads(count, {std::move(stmt)}), barrier()});
      } else {
        append(out, share_out(*loop));
        out.push_back(barrier());
      }
    }
    return out;
  }

  Body share_out(const For& loop) {
    const Store& store = *loop.body.at(0).as<Store>();
    const int64_t lanes = std::get<Vectorized>(loop.kind).lanes;
    const auto cover = [&](const Stmt& step) {
      Stmt rounds = repeated(loop.variable.name(), ceil_div(loop.extent, lanes), [&](const Expr& round) {
        Body body{{If{less(loop.variable, loop.extent), {step}}}};
        substitute(body, {{loop.variable, round * lanes + thread_}});
        return body;
      });
      return by_threads(lanes, {std::move(rounds)});
    };
    if (!is_update(store) || contains(store.indices[0], loop.variable)) return {cover({store})};

    const Combiner combiner = fold_of(store.value.op()).combiner;
    const Expr part = Buffer("part", store.buffer.dtype(), {1})({0});
    Body body{{Allocate{part.buffer(), Scope::Stack}},
              assign(part, identity_of(combiner, part.dtype())),
              cover(assign(part, combine(combiner, part, store.value.operand(1))))};
    append(body, combine_parts(combiner, part, lanes));
    body.push_back(
        by_threads(1, {assign(store.value.operand(0), combine(combiner, store.value.operand(0), part))}));
    return body;
  }

  // Leaves the first thread with the parts of all.
  Body combine_parts(Combiner combiner, const Expr& part, int64_t lanes) {
    Body body;
    int64_t spacing = 1;  // between the threads that still have a part
    if (warp_size_ > 1 && lanes >= warp_size_ && size_in_bytes(part.dtype()) == 4) {
      const Expr other = Buffer("other", part.dtype(), {1})({0});
      Body shuffles{{Allocate{other.buffer(), Scope::Stack}}};
      for (; spacing < warp_size_; spacing *= 2)
        append(shuffles, {{Intrinsic{Intrinsic::Kind::Shuffle, {other, part}, spacing}},
                          assign(part, combine(combiner, part, other))});
      body.push_back(by_threads(lanes, std::move(shuffles)));
    }
    for (int64_t count = lanes / spacing; count > 1; spacing = 1) {
      const Buffer parts("parts", part.dtype(), {count});
      const int64_t left = std::max<int64_t>(count / kRadix, 1);
      append(body, {{Allocate{parts, Scope::Shared}},
                    by_threads(count * spacing, {{If{equal(floor_mod(thread_, spacing), 0),
                                                     {assign(parts({floor_div(thread_, spacing)}), part)}}}}),
                    barrier(),
                    by_threads(left, {assign(part, parts({thread_})),
                                      unrolled("other", count / left - 1, [&](const Expr& i) -> Body {
                                        return {assign(part, combine(combiner, part,
                                                                     parts({(i + 1) * left + thread_})))};
                                      })})});

      count = left;
    }
    return body;
  }

  int warp_size_;
  Expr block_ = expr::variable("block");
  Expr thread_ = expr::variable("thread");
  int64_t threads_ = 1;
  expr::Analyzer analyzer_;
};

}  // namespace

void resolve_marks_for_gpu(Body& body) { resolve_for_threads(body, false, 0); }

void map_to_grids(Body& body, int warp_size) {
  for (Stmt& root : body) root = GridMapper(warp_size).map(std::move(root));
}

}  // namespace tilery::loop
