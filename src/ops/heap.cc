#include "ops/heap.h"

namespace tilery::ops {

Heap::Heap(loop::Builder& b, const Expr& count, Precedes precedes)
    : b_(b),
      precedes_(std::move(precedes)),
      items_(mutable_array(b, "heap", {DType::Index, {count}}, [](const Indices& at) { return at[0]; })),
      size_(b, "size", count) {
  Expr parents = floor_div(count, 2);
  b.for_each({parents}, [&](const Indices& at) { sink(parents - 1 - at[0]); });
}

Expr Heap::take() const {
  Expr first = b_.let("first", items_({0}));
  size_.set(*size_ - 1);
  b_.store(items_, {0}, items_({*size_}));
  sink(0);
  return first;
}

void Heap::offer(const Expr& item) const {
  b_.when(precedes_(items_({0}), item), [&] {
    b_.store(items_, {0}, item);
    sink(0);
  });
}

void Heap::sink(const Expr& slot) const {
  Variable parent(b_, "parent", slot);
  b_.repeat_while(less(2 * *parent + 1, *size_), [&] {
    Expr left = b_.let("left", 2 * *parent + 1);
    Expr right = b_.let("right", minimum(left + 1, *size_ - 1));
    Expr child = b_.let("child", select(precedes_(items_({right}), items_({left})), right, left));
    Expr upper = b_.let("upper", items_({*parent}));
    Expr lower = b_.let("lower", items_({child}));
    b_.when(
        precedes_(lower, upper),
        [&] {
          b_.store(items_, {*parent}, lower);
          b_.store(items_, {child}, upper);
          parent.set(child);
        },
        [&] { parent.set(*size_); });
  });
}

Expr sorts_before(const Expr& a, const Expr& b) {
  if (a.dtype() == DType::Bool) return ~a & b;
  if (!is_float(a.dtype())) return less(a, b);
  return equal(widened(a), widened(a)) & ~less_equal(widened(b), widened(a));
}

}  // namespace tilery::ops
