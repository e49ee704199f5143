// Random tensor expressions of a few stages, whose arithmetic is exact in any order.
#pragma once

#include <random>

#include "common/functions.h"
#include "support/lists.h"

namespace tilery::test {

class RandomFunction {
 public:
  explicit RandomFunction(std::mt19937& random) : random_(random) {}

  Function make() && {
    for (int stages = 1 + below(4); stages > 0; --stages)
      computed_.push_back(below(4) == 0 ? product() : stage());
    Function function = std::move(b_).finish({computed_.back()});
    for (const Buffer& input : function.inputs) {
      if (element_count(input.shape()).as_integer() && below(2) == 0) function.constants.push_back(input);
    }
    return function;
  }

 private:
  int below(size_t count) { return static_cast<int>(random_() % count); }

  Expr size() {
    const std::array<Expr, 12> sizes{1, 1, 2, 3, 4, 5, 7, 8, 9, 17, n_, n_ + 1};
    return below(40) == 0 ? Expr(0) : sizes[below(sizes.size())];
  }

  loop::Shape shape(int rank) {
    loop::Shape sizes;
    while (std::ssize(sizes) < rank) sizes.push_back(size());
    return sizes;
  }

  // A new input, read along some of the axes in any order, perhaps through a sliding window.
  Expr load_input(const Indices& axes, const loop::Shape& extents) {
    Indices at;
    loop::Shape sizes;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (below(4) == 0) continue;
      const size_t other = below(axes.size());
      const int stride = 1 + below(2);
      const bool slides = below(5) == 0;
      const size_t place = below(3) == 0 ? below(at.size() + 1) : at.size();
      at.insert(at.begin() + place, slides ? axes[i] * stride + axes[other] : axes[i]);
      sizes.insert(sizes.begin() + place, slides ? extents[i] * stride + extents[other] : extents[i]);
    }
    return b_.input("x", type_, sizes)(at);
  }

  // An earlier stage, read in place where the sizes agree, and otherwise reversed, wrapped or padded.
  Expr load_stage(const Buffer& source, const Indices& axes, const loop::Shape& extents) {
    Indices at;
    Expr is_inside = expr::boolean(true);
    for (const Expr& size : source.shape()) {
      const bool is_in_place = at.size() < axes.size() && extents[at.size()] == size && below(6) > 0;
      const size_t axis = is_in_place ? at.size() : below(axes.size() + 1);
      Expr index = axis == axes.size() ? Expr(0) : axes[axis];
      if (axis < axes.size() && extents[axis] == size) {
        if (!is_in_place && below(3) == 0) index = size - 1 - index;
      } else if (size.as_integer() > 0 && below(2) == 0) {
        index = below(2) == 0 ? floor_mod(index, size) : minimum(floor_div(index, 2), size - 1);
      } else {
        index = index + below(3) - 1;
        is_inside = is_inside & less_equal(0, index) & less(index, size);
      }
      at.push_back(index);
    }
    return if_then_else(is_inside, source(at), expr::integer(type_, -1));
  }

  Expr formula(const Indices& axes, const loop::Shape& extents, int depth) {
    if (depth == 0) {
      if (computed_.empty() || below(3) == 0) return load_input(axes, extents);
      return load_stage(below(3) == 0 ? computed_[below(computed_.size())] : computed_.back(), axes, extents);
    }
    const Expr a = formula(axes, extents, below(depth));
    const Expr b = formula(axes, extents, below(depth));
    switch (below(6)) {
      case 0: return a - b;
      case 1: return maximum(a, b);
      case 2: return select(less(a, b), a + 1, b);
      case 3: return axes.empty() ? a : a + cast(type_, axes[below(axes.size())]);
      case 4: return is_float(type_) ? a * 2 : a * b;
      default: return a + b;
    }
  }

  Buffer stage() {
    const loop::Shape spatial =
        !computed_.empty() && below(2) == 0 ? computed_.back().shape() : shape(below(4));
    const loop::Shape over = shape(below(2) == 0 ? 0 : 1 + below(2));
    // The maximum of nothing is infinite, and a sum of those depends on its order.
    const bool may_be_empty = has(over, Expr(0)) || has(over, n_);
    const std::array for_floats{Combiner::Sum, may_be_empty ? Combiner::Sum : Combiner::Max};
    const Combiner combiner = is_float(type_) ? for_floats[below(2)] : static_cast<Combiner>(below(4));
    return b_.reduce("t", spatial, combiner, over, [&](const Indices& at, const Indices& k) {
      return formula(concatenated(at, k), concatenated(spatial, over), below(3));
    });
  }

  Buffer product() {
    const loop::Shape spatial = shape(2 + below(2));
    const loop::Shape over = shape(1 + below(2));
    const Buffer second = b_.input("w", type_, concatenated(over, {spatial.back()}));
    return b_.reduce("p", spatial, Combiner::Sum, over, [&](const Indices& at, const Indices& k) {
      const Expr first =
          formula(concatenated(Indices(at.begin(), at.end() - 1), k),
                  concatenated(loop::Shape(spatial.begin(), spatial.end() - 1), over), below(2));
      return first * second(concatenated(k, {at.back()}));
    });
  }

  std::mt19937& random_;
  Builder b_{"random"};
  DType type_ = std::array{DType::Int32, DType::Int8, DType::Int64, f32, DType::Float64}[below(5)];
  Expr n_ = expr::dimension("n");
  std::vector<Buffer> computed_;
};

}  // namespace tilery::test
