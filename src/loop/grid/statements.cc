#include "loop/grid/statements.h"

#include <algorithm>
#include <unordered_set>

#include "expr/polynomial.h"
#include "expr/simplify.h"
#include "expr/traverse.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

using expr::Op;

constexpr int64_t kWidestVector = 16;

class RunWriter {
 public:
  RunWriter(Expr lane, int64_t count) : lane_(std::move(lane)), count_(count) {
    analyzer_.bind(lane_, count);
  }

  Body write(const Expr& place, const Expr& unsimplified) {
    Expr value = analyzer_.simplify(unsimplified);
    if (value.op() == Op::IfThenElse && !contains(value.operand(0), lane_))
      return {{If{value.operand(0), write(place, value.operand(1)), write(place, value.operand(2))}}};
    if (is_vector(place) && is_vector(value)) return {copy(place, value)};

    Body body;
    for (const Expr& load : loads_always_made(value)) {
      if (!is_vector(load)) continue;
      const Expr held = new_registers(load.dtype(), body);
      body.push_back(copy(held, load));
      value = substitute(value, {{load, held}});
    }
    const Expr result = is_vector(place) ? new_registers(place.dtype(), body) : place;
    body.push_back({For{lane_, count_, Serial{}, {assign(result, value)}, kMostUnrolled}});
    if (result != place) body.push_back(copy(place, result));
    return body;
  }

 private:
  bool is_vector(const Expr& e) {
    if (count_ == 1 || e.op() != Op::Load || count_ * size_in_bytes(e.dtype()) > kWidestVector) return false;
    const Expr index = analyzer_.simplify(flatten_index(e.operands(), e.buffer().shape()));
    return !has_checks(index) && stride_of(index, lane_) == Expr(1) &&
           analyzer_.simplify(floor_mod(first(index), count_)) == 0;
  }

  static std::vector<Expr> loads_always_made(const Expr& value) {
    std::vector<Expr> loads;
    std::unordered_set<Expr> seen;
    for (std::vector<Expr> pending{value}; !pending.empty();) {
      const Expr e = pending.back();
      pending.pop_back();
      if (!seen.insert(e).second) continue;
      if (e.op() == Op::Load) loads.push_back(e);
      const auto always = e.op() == Op::IfThenElse ? e.operands().first(1) : e.operands();
      pending.insert(pending.end(), always.begin(), always.end());
    }
    return loads;
  }

  Expr first(const Expr& e) const { return substitute(e, {{lane_, 0}}); }

  Stmt copy(const Expr& to, const Expr& from) const {
    return {Intrinsic{Intrinsic::Kind::Copy, {first(to), first(from)}, count_}};
  }

  Expr new_registers(DType type, Body& body) const {
    const Buffer registers("run", type, {count_});
    body.push_back({Allocate{registers, Scope::Stack}});
    return registers({lane_});
  }

  Expr lane_;
  int64_t count_;
  expr::Analyzer analyzer_;
};

}  // namespace

Stmt repeated(const std::string& name, const Expr& extent, const Writer& body) {
  const Expr variable = expr::variable(name);
  return {For{variable, extent, Serial{}, body(variable)}};
}

Stmt unrolled(const std::string& name, int64_t extent, const Writer& body) {
  Stmt loop = repeated(name, extent, body);
  loop.as<For>()->auto_unroll = kMostUnrolled;
  return loop;
}

Stmt grid(const Expr& block, const Expr& blocks, const Expr& thread, int64_t threads, Body body) {
  const Bound thread_axis{position_of(Bound::kAxisNames, "threadIdx.x")};
  return {For{block, blocks, Bound{0}, {{For{thread, threads, thread_axis, std::move(body)}}}}};
}

Stmt assign(const Expr& place, const Expr& value) {
  return {Store{place.buffer(), {place.operands().begin(), place.operands().end()}, value}};
}

void append(Body& body, Body more) { std::ranges::move(more, std::back_inserter(body)); }

Body assign_run(const Expr& lane, int64_t count, const Expr& place, const Expr& value) {
  return RunWriter(lane, count).write(place, value);
}

}  // namespace tilery::loop
