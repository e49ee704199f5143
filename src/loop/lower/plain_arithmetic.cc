#include "loop/lower/plain_arithmetic.h"

#include <algorithm>
#include "expr/ranges.h"
#include "expr/traverse.h"
#include "loop/walk.h"

namespace tilery::loop {
namespace {

using expr::Op;

// Zero unless it is a power that is multiplied out.
int small_exponent(const Expr& e) {
  for (int exponent = 1; e.op() == Op::Pow && exponent <= 4; ++exponent) {
    if (e.operand(1).as_float() == exponent) return exponent;
  }
  return 0;
}

Expr is_nan(const Expr& x) { return ~equal(x, x); }

Expr saturating_cast(DType type, const Expr& x) {
  const Expr least = expr::lowest(type);
  const Expr most = expr::highest(type);
  const Expr inside = select(is_nan(x), expr::integer(type, 0), cast(type, x));
  return select(less_equal(x, cast(x.dtype(), least)), least,
                select(less_equal(cast(x.dtype(), most), x), most, inside));
}

Expr on_floats(const Expr& e) {
  const Expr& x = e.operand(0);
  switch (e.op()) {
    case Op::Cast: return is_integer(e.dtype()) ? saturating_cast(e.dtype(), x) : e;
    case Op::Min: return select(less(x, e.operand(1)) | is_nan(x), x, e.operand(1));
    case Op::Max: return select(less(e.operand(1), x) | is_nan(x), x, e.operand(1));
    case Op::Pow: {
      Expr product = small_exponent(e) > 0 ? x : e;
      for (int factors = 1; factors < small_exponent(e); ++factors) product = product * x;
      return product;
    }
    default: return e;
  }
}

Expr on_bools(const Expr& e) {
  const Expr& x = e.operand(0);
  switch (e.op()) {
    case Op::Min:
    case Op::Mul: return x & e.operand(1);
    case Op::Max: return x | e.operand(1);
    case Op::Add:
    case Op::Sub: return x ^ e.operand(1);
    case Op::Less: return ~x & e.operand(1);
    case Op::LessEqual: return ~x | e.operand(1);
    default: return e;
  }
}

// What the types alone say about an integer.
expr::Interval range_of(const Expr& e, expr::Ranges& ranges) {
  if (e.dtype() == DType::Index) return ranges.bounds(e);
  // The largest int64 stands for all that is larger.
  const auto value = [](const Expr& x) {
    return x.dtype() == DType::UInt64 && *x.as_integer() < 0 ? INT64_MAX : *x.as_integer();
  };
  if (e.as_integer()) return {value(e), value(e)};
  const expr::Interval own{value(expr::lowest(e.dtype())), value(expr::highest(e.dtype()))};
  if (e.op() != Op::Cast || is_float(e.operand(0).dtype())) return own;
  const expr::Interval source = range_of(e.operand(0), ranges);
  return source.min >= own.min && source.max <= own.max ? source : own;
}

// C compilers warn of comparisons that the types decide. Those in 32 bits are faster, and Mesa 22 gets the
// wide form of them wrong.
Expr compared(const Expr& e, expr::Ranges& ranges) {
  if (e.operands().size() != 2 || e.operand(0).dtype() == DType::Index) return e;
  const Expr& x = e.operand(0);
  const Expr& y = e.operand(1);

  const expr::Interval a = range_of(x, ranges), b = range_of(y, ranges);
  const auto is_at_most = [&](expr::Interval low, expr::Interval high) {
    return x == y || (low.max <= high.min && low.max != INT64_MAX);
  };
  if (!has_checks(e)) {
    const bool are_apart = a.max < b.min || b.max < a.min;
    if (e.op() == Op::Equal && (are_apart || x == y)) return expr::boolean(x == y);
    if (e.op() == Op::Less && (a.max < b.min || is_at_most(b, a))) return expr::boolean(a.max < b.min);
    if (e.op() == Op::LessEqual && (b.max < a.min || is_at_most(a, b))) return expr::boolean(b.max >= a.min);
    if ((e.op() == Op::Min || e.op() == Op::Max) && (is_at_most(a, b) || is_at_most(b, a)))
      return is_at_most(a, b) == (e.op() == Op::Min) ? x : y;
  }
  if (x.dtype() != DType::Int64 || std::min(a.min, b.min) < INT32_MIN || std::max(a.max, b.max) > INT32_MAX)
    return e;
  // The sides are constants, or conversions of what fits.
  return cast(e.dtype(),
              apply(e.op(), {cast(DType::Int32, without_cast(x)), cast(DType::Int32, without_cast(y))}));
}

Expr shifted(const Expr& e, expr::Ranges& ranges) {
  const Expr& x = e.operand(0);
  const Expr& count = e.operand(1);
  const int widest = 8 * size_in_bytes(e.dtype()) - 1;
  if (count.op() == Op::And && count.operand(1).as_integer() == widest) return e;
  const Expr is_in_range =
      compared(less_equal(0, count), ranges) & compared(less_equal(count, widest), ranges);
  const Expr result = apply(e.op(), {x, select(is_in_range, count, widest)});
  return e.op() == Op::ShiftRight && is_signed_integer(e.dtype()) ? result : select(is_in_range, result, 0);
}

Expr divided(const Expr& e, expr::Ranges& ranges) {
  const bool wants_quotient = e.op() == Op::Div || e.op() == Op::FloorDiv;
  Expr x = e.operand(0);
  Expr y = e.operand(1);
  const bool is_signed = is_signed_integer(e.dtype());
  if (!is_signed || (ranges.bounds(x).min >= 0 && ranges.bounds(y).min >= 0))
    return apply(wants_quotient ? Op::Div : Op::Rem, {x, ranges.bounds(y).min > 0 ? y : maximum(y, 1)});

  // The lowest value over -1 traps too. Negating both operands gives the wrapped result.
  x = select(equal(y, -1), -x, x);
  y = select(equal(y, 0) | equal(y, -1), 1, y);
  const Expr quotient = x / y;
  const Expr remainder = x - quotient * y;
  if (e.op() == Op::Div || e.op() == Op::Rem) return wants_quotient ? quotient : remainder;
  const Expr rounded_up = ~equal(remainder, 0) & (less(x, 0) ^ less(y, 0));
  return wants_quotient ? select(rounded_up, quotient - 1, quotient)
                        : select(rounded_up, remainder + y, remainder);
}

Expr on_integers(const Expr& e, expr::Ranges& ranges) {
  const Expr& x = e.operand(0);
  switch (e.op()) {
    case Op::Div:
    case Op::Rem:
    case Op::FloorDiv:
    case Op::FloorMod: return divided(e, ranges);
    case Op::ShiftLeft:
    case Op::ShiftRight: return shifted(e, ranges);
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual:
    case Op::Min:
    case Op::Max: return compared(e, ranges);
    case Op::Abs: return is_signed_integer(e.dtype()) ? maximum(x, -x) : x;
    case Op::MulAdd: return x * e.operand(1) + e.operand(2);
    default: return e;
  }
}

}  // namespace

void plain_arithmetic(Body& body) {
  expr::Ranges ranges;
  for_each_stmt(body, [&](Stmt& stmt) {
    for (Expr* root : exprs_of(stmt)) {
      *root = rewrite(*root, [&](const Expr& e) {
        if (e.operands().empty() || e.op() == Op::Load) return e;
        const DType type = e.operands().back().dtype();
        return is_float(type) ? on_floats(e) : type == DType::Bool ? on_bools(e) : on_integers(e, ranges);
      });
    }
    if (const For* loop = stmt.as<For>()) ranges.bind(loop->variable, loop->extent);
  });
}

bool needs_math_library(const Expr& value) {
  return any_node(value, [](const Expr& e) {
    if (!is_float(e.dtype())) return false;
    if (e.op() >= Op::Exp && e.op() <= Op::Erf) return e.dtype() == DType::Float64;
    return e.op() == Op::Rem || (e.op() >= Op::Pow && e.op() <= Op::Atanh && small_exponent(e) == 0);
  });
}

}  // namespace tilery::loop
