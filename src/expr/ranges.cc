#include "expr/ranges.h"

#include <algorithm>

#include "expr/traverse.h"
#include "support/error.h"

namespace tilery::expr {
namespace {

// Each step of a proof may split it in two, so this caps the work.
constexpr int kProofSteps = 7;
// Each step may multiply the terms, too.
constexpr size_t kMostTermsInProof = 32;

__extension__ using Wide = __int128;

bool is_unbounded(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }
int64_t saturate(Wide value) { return static_cast<int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX)); }

Interval add(Interval a, Interval b) {
  return {a.min == INT64_MIN || b.min == INT64_MIN ? INT64_MIN : saturate(Wide{a.min} + b.min),
          a.max == INT64_MAX || b.max == INT64_MAX ? INT64_MAX : saturate(Wide{a.max} + b.max)};
}

Interval multiply(Interval a, Interval b) {
  // The extra one keeps an unbounded end unbounded under a factor of -1.
  auto wide = [](int64_t bound) { return bound == INT64_MAX ? Wide{bound} + 1 : Wide{bound}; };
  auto corner = [&](int64_t x, int64_t y) { return saturate(wide(x) * wide(y)); };
  const auto [low, high] =
      std::minmax({corner(a.min, b.min), corner(a.min, b.max), corner(a.max, b.min), corner(a.max, b.max)});
  return {low, high};
}

Interval floor_divide(Interval a, Interval b) {
  if (b.min < 0) return {};
  auto corner = [](int64_t x, int64_t y) {
    y = std::max<int64_t>(y, 1);
    return is_unbounded(x) ? x : x / y - (x % y < 0 ? 1 : 0);
  };
  return {std::min(corner(a.min, b.min), corner(a.min, b.max)),
          std::max(corner(a.max, b.min), corner(a.max, b.max))};
}

Interval range_of_type(DType type) {
  if (is_float(type) || size_in_bytes(type) == 8) return {};
  return {*lowest(type).as_integer(), *highest(type).as_integer()};
}

}  // namespace

bool Ranges::bind(const Expr& variable, const Expr& extent) {
  Binding& binding = bindings_[variable];
  const bool is_news = binding.extent != extent;
  binding = {extent, ++next_order_};
  if (is_news) known_bounds_.clear();
  return is_news;
}

Interval Ranges::bounds(const Expr& index) {
  if (auto value = index.as_integer()) return {*value, *value};
  if (auto found = known_bounds_.find(index); found != known_bounds_.end()) return found->second;
  const Interval result = compute_bounds(index);
  known_bounds_[index] = result;
  return result;
}

Interval Ranges::compute_bounds(const Expr& index) {
  if (index.dtype() != DType::Index) return range_of_type(index.dtype());
  auto of = [&](size_t i) { return bounds(index.operand(i)); };
  auto last_below = [](int64_t limit) {
    return limit == INT64_MAX ? limit : std::max<int64_t>(limit, 1) - 1;
  };
  switch (index.op()) {
    case Op::Variable: {
      const auto found = bindings_.find(index);
      return found == bindings_.end() ? index.declared_range()
                                      : Interval{0, last_below(bounds(found->second.extent).max)};
    }
    case Op::Cast: return range_of_type(index.operand(0).dtype());
    case Op::Add: return add(of(0), of(1));
    case Op::Sub: {
      // Intervals forget that the two sides may move together, as in `n - min(n, 4)`. The sign matters most.
      const Interval range = add(of(0), multiply(of(1), {-1, -1}));
      return range.min < 0 && is_at_most(index.operand(1), index.operand(0)) ? Interval{0, range.max} : range;
    }
    case Op::Neg: return multiply(of(0), {-1, -1});
    case Op::Mul: return multiply(of(0), of(1));
    case Op::FloorDiv: return floor_divide(of(0), of(1));
    // Lowering makes these of the floored ones, where the two agree.
    case Op::Div:
    case Op::Rem:
      if (of(0).min < 0) return {};
      return bounds(
          apply(index.op() == Op::Div ? Op::FloorDiv : Op::FloorMod, {index.operand(0), index.operand(1)}));
    case Op::FloorMod:
      if (of(1).min < 0) return {};
      return {0, std::min(last_below(of(1).max), of(0).min >= 0 ? of(0).max : INT64_MAX)};
    case Op::Min: return {std::min(of(0).min, of(1).min), std::min(of(0).max, of(1).max)};
    case Op::Max: return {std::max(of(0).min, of(1).min), std::max(of(0).max, of(1).max)};
    case Op::Select:
    case Op::IfThenElse: return {std::min(of(1).min, of(2).min), std::max(of(1).max, of(2).max)};
    case Op::Checked: return of(1);
    default: return {};
  }
}

Interval Ranges::bounds(const Polynomial& polynomial) {
  Interval sum{0, 0};
  for (const Polynomial::Term& term : polynomial.terms()) {
    Interval product{term.coefficient, term.coefficient};
    for (const Expr& atom : term.atoms) product = multiply(product, bounds(atom));
    sum = add(sum, product);
  }
  return sum;
}

// The atom to replace by its bound next. An inner loop's extent may mention outer variables, which can then
// cancel, so inner ones go first; and `i // 4` goes before `i`.
Expr Ranges::innermost_atom(const Polynomial& polynomial) const {
  Expr best;
  int best_rank = 0;
  for (const Polynomial::Term& term : polynomial.terms()) {
    for (const Expr& atom : term.atoms) {
      const bool is_compound = atom.op() >= Op::FloorDiv && atom.op() <= Op::Max;
      if (!is_compound && !bindings_.contains(atom)) continue;
      int order = 0;
      for (const Expr& variable : variables_in(atom)) {
        if (auto found = bindings_.find(variable); found != bindings_.end())
          order = std::max(order, found->second.order);
      }
      if (const int rank = 2 * order + (is_compound ? 1 : 0); rank > best_rank) {
        best = atom;
        best_rank = rank;
      }
    }
  }
  return best;
}

bool Ranges::prove_nonnegative(const Polynomial& polynomial, int steps_left) {
  const Interval range = bounds(polynomial);
  if (range.min >= 0) return true;
  if (range.max < 0 || steps_left == 0 || polynomial.terms().size() > kMostTermsInProof) return false;
  const Expr atom = innermost_atom(polynomial);
  if (!atom.defined()) return false;

  // polynomial = factor * atom + rest, which is least at one end of the atom's range.
  const Polynomial::Division parts = polynomial.divide(Polynomial(atom));
  const Polynomial& factor = parts.quotient;
  const bool least_at_low_end = bounds(factor).min >= 0;
  if (!least_at_low_end && bounds(factor).max > 0) return false;
  auto holds_at = [&](const Polynomial& end) {
    return prove_nonnegative(factor * end + parts.remainder, steps_left - 1);
  };

  if (atom.op() == Op::Variable)
    return holds_at(least_at_low_end ? 0 : Polynomial(bindings_.at(atom).extent) - 1);
  const Polynomial a(atom.operand(0));
  const Polynomial b(atom.operand(1));
  if (atom.op() == Op::Min || atom.op() == Op::Max) {
    const bool either_is_a_bound = least_at_low_end == (atom.op() == Op::Max);
    return either_is_a_bound ? holds_at(a) || holds_at(b) : holds_at(a) && holds_at(b);
  }
  if (bounds(b).min < 0) return false;
  if (atom.op() == Op::FloorMod) return holds_at(least_at_low_end ? 0 : b - 1);
  // a - b < b * (a // b) <= a, and a multiple of b that exceeds -b is not negative.
  const Polynomial scaled_end = least_at_low_end ? a - b + 1 : a;
  return prove_nonnegative(factor * scaled_end + parts.remainder * b + b - 1, steps_left - 1);
}

bool Ranges::is_nonnegative(const Polynomial& polynomial) {
  try {
    return prove_nonnegative(polynomial, kProofSteps);
  } catch (const Error&) {
    return false;  // the proof overflowed, which says nothing about the model
  }
}

bool Ranges::is_at_most(const Expr& a, const Expr& b) {
  if (a == b || bounds(a).max <= bounds(b).min) return true;
  try {
    return prove_nonnegative(Polynomial(b) - Polynomial(a), kProofSteps);
  } catch (const Error&) {
    return false;  // as above
  }
}

}  // namespace tilery::expr
