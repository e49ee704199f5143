#include "ops/extend.h"

#include <algorithm>
#include <array>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

// An element of a concatenation is a chain of choices as long as the list of parts.
constexpr size_t kMostPartsInNode = 32;

// The element that stands at `position`, which may lie outside an axis of `extent` elements.
Expr folded_back(Pad::Mode mode, const Expr& position, const Expr& extent) {
  if (mode == Pad::Mode::Edge) return minimum(maximum(position, 0), extent - 1);
  if (mode == Pad::Mode::Wrap) return floor_mod(position, extent);
  Expr period = maximum(2 * (extent - 1), 1);
  Expr phase = floor_mod(position, period);
  return minimum(phase, period - phase);
}

void check_amounts(const Pad& padding, const Shape& shape) {
  if (padding.before.size() != shape.size() || padding.after.size() != shape.size()) {
    throw invalid_model("cannot pad {} axes of {}", padding.before.size(), expr::to_string(shape));
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    for (const Expr& amount : {padding.before[i], padding.after[i]}) {
      int64_t known = amount.as_integer().value_or(0);
      if (known < -graph::kMaxElements || known > graph::kMaxElements)
        throw invalid_model("a padding of {} is too large", known);
    }
  }
}

}  // namespace

TensorType Concat::infer(Types inputs, Assertions& assertions) const {
  expect_count(inputs, 1, SIZE_MAX);
  expect_axes({axis}, inputs[0].rank());
  Shape shape = inputs[0].shape;
  for (const TensorType& part : inputs.subspan(1)) {
    auto mismatch = [&] {
      return fmt::format("cannot join {} and {} along axis {}", expr::to_string(inputs[0].shape),
                         expr::to_string(part.shape), axis);
    };
    if (part.shape.size() != shape.size()) throw invalid_model("{}", mismatch());
    for (int i = 0; i < part.rank(); ++i) {
      if (i == axis) {
        shape[i] = shape[i] + part.shape[i];
      } else if (shape[i] != part.shape[i]) {
        assertions.require(equal(shape[i], part.shape[i]), mismatch());
        if (part.shape[i].as_integer()) shape[i] = part.shape[i];
      }
    }
  }
  return {expect_same_dtype(inputs, Domain::Any), shape};
}

Buffer Concat::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return b.compute(name, result.shape, [&](const Indices& at) {
    Expr chosen;
    Expr end = result.shape[axis];
    for (size_t i = inputs.size(); i-- > 0;) {
      const Expr& extent = inputs[i].shape()[axis];
      if (extent == 0) continue;
      Expr start = expr::simplify(end - extent);
      Expr element = inputs[i](replaced(at, {axis}, at[axis] - start));
      chosen = chosen.defined() ? if_then_else(less(at[axis], end), element, chosen) : element;
      end = start;
    }
    return chosen.defined() ? chosen : expr::integer(result.dtype, 0);
  });
}

Value concat(graph::Builder& g, graph::Values parts, int axis) {
  if (parts.empty()) throw invalid_model("there is nothing to join");
  while (parts.size() > 1) {
    graph::Values joined;
    for (size_t first = 0; first < parts.size(); first += kMostPartsInNode) {
      graph::Values some(parts.begin() + first,
                         parts.begin() + std::min(first + kMostPartsInNode, parts.size()));
      joined.push_back(some.size() == 1 ? some[0] : g.add(Concat{axis}, some));
    }
    parts = std::move(joined);
  }
  return parts[0];
}

std::string Pad::attributes() const {
  constexpr std::array kModes{"constant", "edge", "reflect", "wrap"};
  return fmt::format("{}, before={}, after={}", kModes.at(static_cast<size_t>(mode)), expr::to_string(before),
                     expr::to_string(after));
}

TensorType Pad::infer(Types inputs, Assertions& assertions) const {
  size_t arity = mode == Mode::Constant ? 2 : 1;
  expect_count(inputs, arity, arity);
  if (arity == 2 && inputs[1].rank() != 0) throw invalid_model("the value to pad with must be a scalar");
  Shape shape = inputs[0].shape;
  check_amounts(*this, shape);

  std::string impossible = fmt::format("cannot pad {} by {} and {}", expr::to_string(shape),
                                       expr::to_string(before), expr::to_string(after));
  for (size_t i = 0; i < shape.size(); ++i) {
    if (mode != Mode::Constant) {
      assertions.require(less_equal(0, before[i]) & less_equal(0, after[i]), impossible);
      assertions.require(less(0, shape[i]) | equal(before[i] + after[i], 0), impossible);
    }
    shape[i] = before[i] + shape[i] + after[i];
    assertions.require(less_equal(0, shape[i]), impossible);
  }
  return {expect_same_dtype(inputs, Domain::Any), shape};
}

Buffer Pad::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Buffer& x = inputs[0];
  return b.compute(name, result.shape, [&](Indices at) {
    Expr inside = expr::boolean(true);
    for (size_t i = 0; i < at.size(); ++i) {
      if (before[i] == 0 && after[i] == 0) continue;
      at[i] = at[i] - before[i];
      inside = inside & less_equal(0, at[i]) & less(at[i], x.shape()[i]);
      if (mode != Mode::Constant) at[i] = folded_back(mode, at[i], x.shape()[i]);
    }
    return mode == Mode::Constant ? if_then_else(inside, x(at), inputs[1]({})) : x(at);
  });
}

Value pad(graph::Builder& g, const Value& x, Pad padding, const Value& fill) {
  check_amounts(padding, x.shape());
  Shape none(x.rank(), 0);
  if (padding.before == none && padding.after == none) return x;
  if (padding.mode == Pad::Mode::Constant) return g.add(std::move(padding), {x, fill});

  Slice kept;
  for (int i = 0; i < x.rank(); ++i) {
    Expr start = expr::simplify(maximum(-padding.before[i], 0));
    Expr size = expr::simplify(x.shape()[i] - start + minimum(padding.after[i], 0));
    g.require(less_equal(0, size),
              fmt::format("cannot crop more than all of axis {} of {}", i, expr::to_string(x.shape())));
    kept.runs.push_back({start, size});
    padding.before[i] = expr::simplify(maximum(padding.before[i], 0));
    padding.after[i] = expr::simplify(maximum(padding.after[i], 0));
  }
  return g.add(std::move(padding), {slice(g, x, kept)});
}

}  // namespace tilery::ops
