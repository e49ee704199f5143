#include "loop/region.h"

#include <algorithm>
#include <set>

#include "loop/walk.h"

namespace tilery::loop {
namespace {

using expr::Op;

// How an index moves when a variable grows. These are bit sets: an index that rises and falls is Unknown.
enum Trend : unsigned { Flat = 0, Rising = 1, Falling = 2, Unknown = 3 };

Trend either_trend(Trend a, Trend b) { return static_cast<Trend>(a | b); }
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
    case Op::Max: return either_trend(of(0), of(1));
    case Op::Sub: return either_trend(of(0), reversed(of(1)));
    case Op::Mul: return contains(index.operand(0), variable) ? scaled(0, 1) : scaled(1, 0);
    case Op::FloorDiv: return scaled(0, 1);
    default: return Unknown;
  }
}

constexpr int64_t kMostTrials = 8192;
constexpr int64_t kLargestProvenBound = 256;

// A part of `index` to try every value of. A remainder has few, even if its dividend has no bound.
Expr unknown_in(const Expr& index) {
  Expr unknown;
  for_each_node(index, [&](const Expr& e) {
    if (e.op() == Op::FloorMod && e.operand(1).as_integer()) unknown = e;
  });
  if (unknown.defined()) return unknown;
  const std::vector<Expr> variables = variables_in(index);
  return variables.empty() ? Expr() : variables.front();
}

// Shows `is_enough` one value after another. `run` returns whether it saw them all, or had enough.
class ValueSearch {
 public:
  ValueSearch(expr::Analyzer& analyzer, std::function<bool(int64_t)> is_enough)
      : analyzer_(analyzer), is_enough_(std::move(is_enough)) {}

  bool run(const Expr& index) {
    return loads_in(index).empty() && visit(analyzer_.simplify(index), kMostTrials);
  }

 private:
  bool visit(const Expr& index, int64_t trials) {
    if (const std::optional<int64_t> value = index.as_integer()) {
      is_done_ = is_enough_(*value);
      return true;
    }
    const Expr unknown = unknown_in(index);
    if (!unknown.defined()) return false;
    const expr::Interval range = analyzer_.bounds(unknown);
    if (range.min < 0 || range.max < range.min || range.max - range.min >= trials) return false;
    const int64_t count = range.max - range.min + 1;
    for (int64_t i = 0; i < count && !is_done_; ++i) {
      if (!visit(substitute(index, {{unknown, range.min + i}}), trials / count)) return false;
    }
    return true;
  }

  expr::Analyzer& analyzer_;
  std::function<bool(int64_t)> is_enough_;
  bool is_done_ = false;
};

}  // namespace

std::optional<std::vector<int64_t>> possible_values(const Expr& index, expr::Analyzer& analyzer) {
  const expr::Interval range = analyzer.bounds(index);
  std::set<int64_t> values;
  const bool is_complete = ValueSearch(analyzer, [&](int64_t value) {
                             if (value >= range.min && value <= range.max) values.insert(value);
                             return !values.empty() && range.min == range.max - (std::ssize(values) - 1);
                           }).run(index);
  return is_complete ? std::optional(std::vector(values.begin(), values.end())) : std::nullopt;
}

int64_t largest_value(const Expr& index, expr::Analyzer& analyzer) {
  const int64_t bound = analyzer.bounds(index).max;
  int64_t largest = INT64_MIN;
  const bool is_complete = ValueSearch(analyzer, [&](int64_t value) {
                             return (largest = std::max(largest, value)) >= bound;
                           }).run(index);
  if (is_complete) return std::min(largest, bound);
  // The simplifier drops the limit of `min(x, 6)` if it can prove it, and then only a proof finds it again.
  if (bound <= 1) return bound;
  int64_t proven = std::min(bound - 1, kLargestProvenBound);
  if (!analyzer.can_prove(less_equal(index, proven))) return bound;
  for (int64_t step = kLargestProvenBound / 2; step > 0; step /= 2) {
    if (proven > step && analyzer.can_prove(less_equal(index, proven - step))) proven -= step;
  }
  return proven;
}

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
      const int64_t most = largest_value(extent, analyzer);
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
