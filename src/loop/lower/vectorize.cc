#include "loop/lower/vectorize.h"

#include "loop/lower/partition.h"
#include "loop/lower/update.h"
#include "loop/lower/widen.h"
#include "loop/walk.h"
#include "support/error.h"

namespace tilery::loop {
namespace {

// Up to this many whole vectors are written out, so that a small buffer can live in registers.
constexpr int64_t kMostUnrolledVectors = 4;

class LoopVectorizer {
 public:
  LoopVectorizer(const For& loop, expr::Analyzer& analyzer)
      : loop_(loop),
        store_(*loop.body.at(0).as<Store>()),
        count_(std::get<Vectorized>(loop.kind).lanes),
        analyzer_(analyzer) {}

  Body run() {
    if (contains(store_.indices[0], loop_.variable)) {
      const Expr value = is_update(store_) ? fuse_multiply_add(store_.value) : store_.value;
      return cover([&](const Expr& first, const Lanes& lanes) {
        return store_lanes(store_.buffer, at(first, store_.indices[0]), widen(at(first, value), lanes),
                           lanes);
      });
    }
    const Fold fold = fold_of(store_.value.op());
    const Buffer partial(store_.buffer.name() + ".lanes", store_.buffer.dtype(), {count_});
    const Indices all{expr::ramp(0, 1, count_)};
    Body body{{Allocate{partial, Scope::Stack}},
              {Store{partial, all, broadcast(identity_of(fold.combiner, partial.dtype()), count_)}}};
    for (Stmt& stmt : cover([&](const Expr& first, const Lanes& lanes) {
           const Expr updated =
               combine(fold.combiner, partial(all), widen(at(first, store_.value.operand(1)), lanes));
           return Store{partial, all, select(lanes.mask, fuse_multiply_add(updated), partial(all))};
         })) {
      body.push_back(std::move(stmt));
    }
    const Expr total =
        combine(fold.combiner, store_.value.operand(0), apply(fold.across_lanes, {partial(all)}));
    body.push_back({Store{store_.buffer, store_.indices, total}});
    return body;
  }

 private:
  Expr at(const Expr& first, const Expr& e) {
    return analyzer_.simplify(substitute(e, {{loop_.variable, first + lane_}}));
  }

  // Runs `step` on every vector of iterations, given the first of them.
  Body cover(const std::function<Store(const Expr& first, const Lanes&)>& step) {
    const Expr extent = analyzer_.simplify(maximum(loop_.extent, 0));
    const Expr whole = analyzer_.simplify(floor_div(extent, count_));
    const Expr rest = analyzer_.simplify(floor_mod(extent, count_));
    const Expr index = expr::variable(loop_.variable.name());
    analyzer_.bind(index, whole);
    analyzer_.bind(lane_, count_);
    const bool is_short = whole.as_integer().value_or(INT64_MAX) <= kMostUnrolledVectors;
    Body body{{For{index,
                   whole,
                   is_short ? LoopKind(Unrolled{}) : Serial{},
                   {{step(index * count_, {lane_, count_})}}}}};
    if (rest != 0)
      body.push_back(
          {If{less(0, rest), {{step(whole * count_, {lane_, count_, first_lanes(rest, count_)})}}}});
    return body;
  }

  const For& loop_;
  const Store& store_;
  int count_;
  expr::Analyzer& analyzer_;
  Expr lane_ = expr::variable("lane");
};

void vectorize_loops(Body& body, expr::Analyzer& outer) {
  const auto expand = [](For& loop, expr::Analyzer& analyzer) -> std::optional<Body> {
    const auto* vectorized = std::get_if<Vectorized>(&loop.kind);
    if (!vectorized) return std::nullopt;
    const Store& store = *loop.body.at(0).as<Store>();
    std::optional<Body> parts = specialize_extent(loop, analyzer);
    if (!parts) parts = partition(loop, analyzer);
    if (parts) {
      vectorize_loops(*parts, analyzer);
      return parts;
    }
    // Neither holds once the variable of a loop with at most one iteration has been simplified away.
    if (vectorized->lanes > 1 && (is_update(store) || contains(store.indices[0], loop.variable)))
      return LoopVectorizer(loop, analyzer).run();
    loop.kind = Serial{};
    return std::nullopt;
  };
  expand_loops(body, expand, outer);
}

}  // namespace

void vectorize_loops(Body& body) {
  expr::Analyzer analyzer;
  vectorize_loops(body, analyzer);
}

}  // namespace tilery::loop
