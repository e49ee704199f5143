#pragma once

#include "ops/computation.h"

namespace tilery::ops {

// Writes plain loops that hand out the numbers 0 to count - 1 in some order. Building costs O(count), and
// each later step O(log count).
class Heap {
 public:
  // Must be a strict total order. It may add statements.
  using Precedes = std::function<Expr(const Expr& i, const Expr& j)>;

  Heap(loop::Builder& b, const Expr& count, Precedes precedes);

  Expr has_more() const { return less(0, *size_); }
  Expr take() const;
  // Puts another number in place of the first, if it comes after that one. The heap must not be empty.
  void offer(const Expr& item) const;

 private:
  void sink(const Expr& slot) const;

  loop::Builder& b_;
  Precedes precedes_;
  Buffer items_;
  Variable size_;
};

// Less, except that NaN comes after every number, as when NumPy sorts.
Expr sorts_before(const Expr& a, const Expr& b);

}  // namespace tilery::ops
