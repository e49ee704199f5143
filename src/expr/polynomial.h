// The normal form of index arithmetic.
#pragma once

#include "expr/expr.h"

namespace tilery::expr {

// A sum of terms over atoms: variables, and whatever is not a sum or product, such as `x // 4` or `min(x,
// y)`. Arithmetic throws when a coefficient overflows.
class Polynomial {
 public:
  struct Term {
    int64_t coefficient;      // never zero
    std::vector<Expr> atoms;  // sorted; none in the constant term
    bool operator==(const Term&) const = default;
  };

  Polynomial() = default;
  Polynomial(int64_t constant);
  explicit Polynomial(Term term) : terms_{std::move(term)} {}
  explicit Polynomial(const Expr& index);

  // Sorted, with higher degrees first and so the constant last.
  const std::vector<Term>& terms() const { return terms_; }
  bool is_zero() const { return terms_.empty(); }
  std::optional<int64_t> as_constant() const;
  int64_t constant_term() const;
  // The atom, if the polynomial is nothing else.
  Expr as_atom() const;
  Expr to_expr() const;

  // Whether every term of `part` is a term of this.
  bool includes(const Polynomial& part) const;

  struct Division;
  // this = quotient * divisor + remainder, where the quotient takes the terms that the divisor goes into
  // exactly.
  Division divide(const Polynomial& divisor) const;

  friend Polynomial operator+(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b * -1; }
  bool operator==(const Polynomial&) const = default;

 private:
  void add(Term term);

  std::vector<Term> terms_;
};

struct Polynomial::Division {
  Polynomial quotient;
  Polynomial remainder;
};

// How much a simplified index grows when `variable` grows by one, if that is the same everywhere.
std::optional<Expr> stride_of(const Expr& index, const Expr& variable);

}  // namespace tilery::expr
