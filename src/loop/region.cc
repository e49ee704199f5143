#include "loop/region.h"

#include <algorithm>

#include "loop/walk.h"

namespace tilery::loop {
namespace {

using expr::Op;

// How an index moves when a variable grows. These are bit sets: an index that rises and falls is Unknown.
enum Trend : unsigned { Flat = 0, Rising = 1, Falling = 2, Unknown = 3 };

Trend joined(Trend a, Trend b) { return static_cast<Trend>(a | b); }
Trend reversed(Trend trend) { return trend == Rising ? Falling : trend == Falling ? Rising : trend; }

Trend trend_of(const Expr& index, const Expr& variable, expr::Analyzer& analyzer) {
  if (index == variable) return Rising;
  if (!contains(index, variable)) return Flat;
  auto of = [&](size_t i) { return trend_of(index.operand(i), variable, analyzer); };
  auto scaled = [&](size_t i, size_t by) {
    if (contains(index.operand(by), variable)) return Unknown;
    const expr::Interval factor = analyzer.bounds(index.operand(by));
    return factor.min >= 0 ? of(i) : factor.max <= 0 ? reversed(of(i)) : Unknown;
  };
  switch (index.op()) {
    case Op::Add:
    case Op::Min:
    case Op::Max: return joined(of(0), of(1));
    case Op::Sub: return joined(of(0), reversed(of(1)));
    case Op::Mul: return contains(index.operand(0), variable) ? scaled(0, 1) : scaled(1, 0);
    case Op::FloorDiv: return scaled(0, 1);
    default: return Unknown;
  }
}

}  // namespace

std::optional<Span> span_of(const Expr& index, std::span<For* const> loops, expr::Analyzer& analyzer) {
  if (!loads_in(index).empty()) return std::nullopt;
  Span span{analyzer.simplify(index), analyzer.simplify(index)};
  for (size_t i = loops.size(); i-- > 0;) {
    const For& loop = *loops[i];
    if (!contains(span.first, loop.variable) && !contains(span.last, loop.variable)) continue;
    Expr extent = loop.extent;
    // The inner half of a split has an extent that moves with the outer half, which would hide the trend.
    if (std::ranges::any_of(loops.first(i),
                            [&](const For* outer) { return contains(extent, outer->variable); })) {
      const int64_t most = analyzer.bounds(extent).max;
      if (most == INT64_MAX) return std::nullopt;
      extent = most;
      span.is_tight = false;
    }
    for (const auto& [end, outwards] : {std::pair(&span.first, Falling), std::pair(&span.last, Rising)}) {
      const Trend trend = trend_of(*end, loop.variable, analyzer);
      if (trend == Unknown) return std::nullopt;
      *end = analyzer.simplify(substitute(*end, {{loop.variable, trend == outwards ? extent - 1 : 0}}));
    }
  }
  return span;
}

}  // namespace tilery::loop
