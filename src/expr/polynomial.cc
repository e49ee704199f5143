#include "expr/polynomial.h"

#include <algorithm>

#include "expr/traverse.h"
#include "support/error.h"

namespace tilery::expr {
namespace {

using Term = Polynomial::Term;

constexpr size_t kMostTerms = 4096;
// Multiplied out, five sizes that are sums of three would have 243.
constexpr size_t kMostTermsOfProduct = 16;

bool sorts_before(const Term& a, const Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, precedes);
}

Error overflow() { return invalid_model("a size overflows 64 bits"); }

std::optional<Term> divide_term(const Term& term, const Term& divisor) {
  if (term.coefficient == INT64_MIN || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  if (!std::ranges::includes(term.atoms, divisor.atoms, precedes)) return std::nullopt;
  Term quotient{term.coefficient / divisor.coefficient};
  std::ranges::set_difference(term.atoms, divisor.atoms, std::back_inserter(quotient.atoms), precedes);
  return quotient;
}

Expr product(const std::vector<Expr>& atoms, int64_t coefficient) {
  Expr result = 1;
  for (const Expr& atom : atoms) result = result * atom;
  return result * coefficient;
}

}  // namespace

Polynomial::Polynomial(int64_t constant) { add({constant}); }

Polynomial::Polynomial(const Expr& index) {
  auto operand = [&](size_t i) { return Polynomial(index.operand(i)); };
  switch (index.op()) {
    case Op::Constant: add({*index.as_integer()}); break;
    case Op::Add: {
      // In place, since a long sum nests to the left.
      *this = operand(0);
      for (Term& term : operand(1).terms_) add(std::move(term));
      break;
    }
    case Op::Sub: *this = operand(0) - operand(1); break;
    case Op::Mul: {
      const Polynomial a = operand(0), b = operand(1);
      const size_t fewer = std::min(a.terms_.size(), b.terms_.size());
      *this = fewer > 1 && a.terms_.size() * b.terms_.size() > kMostTermsOfProduct
                  ? Polynomial(Term{1, {index}})
                  : a * b;
      break;
    }
    case Op::Neg: *this = operand(0) * -1; break;
    default: add({1, {index}});
  }
}

void Polynomial::add(Term term) {
  if (term.coefficient == 0) return;
  const auto place = std::ranges::lower_bound(terms_, term, sorts_before);
  if (place == terms_.end() || place->atoms != term.atoms) {
    if (terms_.size() == kMostTerms) throw unsupported("a size is a sum of more than {} terms", kMostTerms);
    terms_.insert(place, std::move(term));
  } else if (__builtin_add_overflow(place->coefficient, term.coefficient, &place->coefficient)) {
    throw overflow();
  } else if (place->coefficient == 0) {
    terms_.erase(place);
  }
}

Polynomial operator+(const Polynomial& a, const Polynomial& b) {
  Polynomial sum = a;
  for (const Term& term : b.terms_) sum.add(term);
  return sum;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const Term& x : a.terms_) {
    for (const Term& y : b.terms_) {
      Term term{};
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) throw overflow();
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(term.atoms), precedes);
      result.add(std::move(term));
    }
  }
  return result;
}

int64_t Polynomial::constant_term() const {
  return !is_zero() && terms_.back().atoms.empty() ? terms_.back().coefficient : 0;
}

std::optional<int64_t> Polynomial::as_constant() const {
  if (!is_zero() && !terms_.front().atoms.empty()) return std::nullopt;
  return constant_term();
}

Expr Polynomial::as_atom() const {
  const bool alone = terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].atoms.size() == 1;
  return alone ? terms_[0].atoms[0] : Expr();
}

Expr Polynomial::to_expr() const {
  // Terms of older variables come first, and so do those of outer loops: LLVM can hoist that partial sum.
  Expr sum = 0;
  for (const Term& term : terms_) {
    if (term.coefficient > 0 || term.coefficient == INT64_MIN)
      sum = sum + product(term.atoms, term.coefficient);
  }
  for (const Term& term : terms_) {
    if (term.coefficient < 0 && term.coefficient != INT64_MIN)
      sum = sum - product(term.atoms, -term.coefficient);
  }
  return sum;
}

bool Polynomial::includes(const Polynomial& part) const {
  return std::ranges::all_of(
      part.terms_, [&](const Term& term) { return std::ranges::find(terms_, term) != terms_.end(); });
}

Polynomial::Division Polynomial::divide(const Polynomial& divisor) const {
  Division result{0, *this};
  if (divisor.is_zero()) return result;
  for (const Term& term : terms_) {
    const std::optional<Term> factor = divide_term(term, divisor.terms_.front());
    if (!factor) continue;
    const Polynomial multiple = Polynomial(*factor) * divisor;
    if (!result.remainder.includes(multiple)) continue;
    result.quotient.add(*factor);
    result.remainder = result.remainder - multiple;
  }
  return result;
}

std::optional<Expr> stride_of(const Expr& index, const Expr& variable) {
  const auto [quotient, remainder] = Polynomial(index).divide(Polynomial(variable));
  Expr stride = quotient.to_expr();
  if (contains(stride, variable) || contains(remainder.to_expr(), variable)) return std::nullopt;
  return stride;
}

}  // namespace tilery::expr
