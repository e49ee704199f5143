#include "expr/simplify.h"

#include <algorithm>
#include <numeric>

#include "expr/polynomial.h"
#include "expr/ranges.h"
#include "expr/traverse.h"

namespace tilery::expr {
namespace {

constexpr Type kIndex{DType::Index};

using Division = Polynomial::Division;

bool is_op(const Expr& e, Op op) { return e.defined() && e.op() == op; }

}  // namespace

class Analyzer::Simplifier {
 public:
  void bind(const Expr& variable, const Expr& extent) {
    if (ranges_.bind(variable, simplify(extent))) done_.clear();
  }

  Interval bounds(const Expr& index) { return ranges_.bounds(simplify(index)); }

  Expr simplify(const Expr& e) {
    if (e.op() == Op::Constant) return e;
    if (auto found = done_.find(e); found != done_.end()) return found->second;
    std::vector<Expr> operands;
    for (const Expr& operand : e.operands()) operands.push_back(simplify(operand));
    Expr result = with_operands(e, std::move(operands));
    // Otherwise the operation folded away, leaving a constant or a simplified operand.
    if (result.op() == e.op()) result = simplify_root(result);
    done_[e] = result;
    return result;
  }

 private:
  Expr simplify_root(const Expr& e) {
    if (e.op() >= Op::Equal && e.op() <= Op::LessEqual && e.operand(0).type() == kIndex) return compare(e);
    if (e.type() != kIndex) return e;
    switch (e.op()) {
      case Op::Variable: {
        const Interval range = ranges_.bounds(e);
        return range.min == range.max ? Expr(range.min) : e;
      }
      case Op::Add:
      case Op::Sub:
      case Op::Mul:
      case Op::Neg: return rejoin_remainders(Polynomial(e)).to_expr();
      case Op::FloorDiv: return divide(Polynomial(e.operand(0)), Polynomial(e.operand(1))).quotient.to_expr();
      case Op::FloorMod:
        return divide(Polynomial(e.operand(0)), Polynomial(e.operand(1))).remainder.to_expr();
      case Op::Min:
      case Op::Max: return extreme(e.op(), e.operand(0), e.operand(1));
      case Op::Cast: {
        // Sizes pass through int64 tensors and come back.
        const Expr& from = e.operand(0);
        const bool round_trip =
            is_op(from, Op::Cast) && from.dtype() == DType::Int64 && from.operand(0).type() == kIndex;
        return round_trip ? from.operand(0) : e;
      }
      default: return e;
    }
  }

  Expr extreme(Op op, const Expr& a, const Expr& b) {
    if (ranges_.is_at_most(a, b)) return op == Op::Min ? a : b;
    if (ranges_.is_at_most(b, a)) return op == Op::Min ? b : a;
    return precedes(a, b) ? apply(op, {b, a}) : apply(op, {a, b});
  }

  bool is_less(const Expr& a, const Expr& b) {
    if (ranges_.bounds(a).max < ranges_.bounds(b).min) return true;
    return a.as_integer() != INT64_MAX && ranges_.is_at_most(a + 1, b);
  }

  Expr compare(const Expr& e) {
    const Expr& a = e.operand(0);
    const Expr& b = e.operand(1);
    if (e.op() == Op::Equal) {
      if (is_less(a, b) || is_less(b, a)) return boolean(false);
      return ranges_.is_at_most(a, b) && ranges_.is_at_most(b, a) ? boolean(true) : e;
    }
    const bool strict = e.op() == Op::Less;
    if (strict ? is_less(a, b) : ranges_.is_at_most(a, b)) return boolean(true);
    if (strict ? ranges_.is_at_most(b, a) : is_less(b, a)) return boolean(false);
    return e;
  }

  bool is_below(const Polynomial& value, const Polynomial& limit) {
    return ranges_.is_nonnegative(limit - value - 1) && ranges_.is_nonnegative(value);
  }

  // The floored quotient and the remainder, derived together so that they can be recognised and rejoined.
  Division divide(const Polynomial& dividend, const Polynomial& divisor) {
    if (divisor.is_zero() || ranges_.bounds(divisor.to_expr()).min < 0)
      return leave_divided(dividend, divisor);
    Division parts = dividend.divide(divisor);
    if (const std::optional<int64_t> by = divisor.as_constant()) {
      const int64_t constant = parts.remainder.constant_term();
      const int64_t whole = constant / *by - (constant % *by < 0 ? 1 : 0);
      parts = {parts.quotient + whole, parts.remainder - divisor * whole};
    }
    const Division rest = divide_remainder(parts.remainder, divisor);
    return {parts.quotient + rest.quotient, rest.remainder};
  }

  static Division leave_divided(const Polynomial& dividend, const Polynomial& divisor) {
    const Expr a = dividend.to_expr();
    const Expr b = divisor.to_expr();
    return {Polynomial(floor_div(a, b)), Polynomial(floor_mod(a, b))};
  }

  // As `divide`, once no term is a multiple of the divisor.
  Division divide_remainder(const Polynomial& dividend, const Polynomial& divisor) {
    if (dividend.is_zero() || is_below(dividend, divisor)) return {0, dividend};
    if (is_below(dividend - divisor, divisor)) return {1, dividend - divisor};
    if (is_below(dividend + divisor, divisor)) return {-1, dividend + divisor};

    // (g * a + b) // (g * c) is a // c when 0 <= b < g.
    for (const int64_t common : common_factors(dividend, divisor)) {
      const auto [a, b] = dividend.divide(common);
      if (!is_below(b, common)) continue;
      const Division reduced = divide(a, *divisor.as_constant() / common);
      return {reduced.quotient, reduced.remainder * common + b};
    }

    Division result = leave_divided(dividend, divisor);
    const int64_t offset = dividend.constant_term();
    const Expr atom = (dividend - offset).as_atom();
    if (is_op(atom, Op::FloorDiv) && ranges_.bounds(atom.operand(1)).min >= 0) {
      // (x // a + k) // b is (x + k * a) // (a * b).
      const Polynomial a(atom.operand(1));
      result.quotient = divide(Polynomial(atom.operand(0)) + a * offset, a * divisor).quotient;
    } else if (is_op(atom, Op::FloorMod) && offset == 0 && ranges_.bounds(atom.operand(1)).min >= 0) {
      // x % (a * b) has the quotient x // a % b and the remainder x % a.
      if (const auto [b, inexact] = Polynomial(atom.operand(1)).divide(divisor); inexact.is_zero()) {
        const Division inner = divide(Polynomial(atom.operand(0)), divisor);
        return {divide(inner.quotient, b).remainder, inner.remainder};
      }
    }
    return result;
  }

  // What a constant divisor shares with each coefficient, largest first.
  static std::vector<int64_t> common_factors(const Polynomial& dividend, const Polynomial& divisor) {
    std::vector<int64_t> factors;
    const std::optional<int64_t> by = divisor.as_constant();
    if (!by) return factors;
    for (const Polynomial::Term& term : dividend.terms()) {
      if (const int64_t common = std::gcd(term.coefficient % *by, *by); common > 1) factors.push_back(common);
    }
    std::ranges::sort(factors, std::greater());
    return factors;
  }

  // Undoes unflattening: k * (x // c * c + x % c) is k * x, and k * (x // c % d * c + x % c) is k * (x % (c *
  // d)).
  Polynomial rejoin_remainders(const Polynomial& sum) {
    if (sum.terms().size() < 2) return sum;
    for (const Polynomial::Term& term : sum.terms()) {
      for (const Expr& atom : term.atoms) {
        if (atom.op() != Op::FloorMod || ranges_.bounds(atom.operand(1)).min < 0) continue;
        if (const std::optional<Polynomial> joined = rejoin(sum, Polynomial(term), atom))
          return rejoin_remainders(*joined);
      }
    }
    return sum;
  }

  std::optional<Polynomial> rejoin(const Polynomial& sum, const Polynomial& term, const Expr& remainder) {
    const Polynomial x(remainder.operand(0));
    const Polynomial c(remainder.operand(1));
    const Polynomial k = term.divide(Polynomial(remainder)).quotient;
    const Polynomial quotient = divide(x, c).quotient;
    const Polynomial others = sum - term;
    if (const Polynomial whole = k * c * quotient; !whole.is_zero() && others.includes(whole))
      return others - whole + k * x;
    for (const Polynomial::Term& other : others.terms()) {
      for (const Expr& atom : other.atoms) {
        if (atom.op() != Op::FloorMod || Polynomial(atom.operand(0)) != quotient) continue;
        const Polynomial middle = k * c * Polynomial(atom);
        if (ranges_.bounds(atom.operand(1)).min < 0 || !others.includes(middle)) continue;
        // Left undivided: dividing could split it again.
        return others - middle + k * leave_divided(x, c * Polynomial(atom.operand(1))).remainder;
      }
    }
    return std::nullopt;
  }

  Ranges ranges_;
  Substitution done_;
};

Analyzer::Analyzer() : simplifier_(std::make_unique<Simplifier>()) {}
Analyzer::~Analyzer() = default;

void Analyzer::bind(const Expr& variable, const Expr& extent) { simplifier_->bind(variable, extent); }
Expr Analyzer::simplify(const Expr& e) { return simplifier_->simplify(e); }
Interval Analyzer::bounds(const Expr& index) { return simplifier_->bounds(index); }
bool Analyzer::can_prove(const Expr& condition) { return simplify(condition).as_integer() == 1; }

Expr simplify(const Expr& e) { return e.op() == Op::Constant ? e : Analyzer().simplify(e); }
Interval bounds(const Expr& index) { return Analyzer().bounds(index); }
bool can_prove(const Expr& condition) { return simplify(condition).as_integer() == 1; }

}  // namespace tilery::expr
