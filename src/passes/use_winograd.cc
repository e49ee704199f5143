#include <algorithm>

#include "graph/rewrite.h"
#include "ops/conv.h"
#include "ops/extend.h"
#include "ops/view.h"
#include "ops/winograd.h"
#include "passes/passes.h"

namespace tilery::passes {
namespace {

using graph::Node;
using graph::Shape;
using graph::Value;
using graph::Values;

// The most that whole sub-images may add to a dilated convolution's result.
constexpr double kMostWaste = 1.3;

bool is_eligible(const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv || conv->groups != 1 || !conv->window.channels_last || conv->window.ceil_mode) return false;
  // Weights that are known only when the model runs would be transformed in every call.
  return node.results[0].dtype() == DType::Float32 && node.inputs[1].is_weight() && !node.derives_weights &&
         std::ranges::none_of(conv->window.slides, [](const ops::Slide& s) {
           return ops::winograd_tiles({s.size, s.stride}).empty();
         });
}

// Undefined if the back end prefers the direct algorithm.
Value replace(graph::Builder& g, const Node& conv, const graph::Backend& backend) {
  const ops::WinogradConv fast{conv.op.as<ops::Conv>()->window, backend.winograd_tile(conv)};
  if (fast.tile.empty()) return {};
  Values inputs = conv.inputs;
  inputs[1] = winograd_weights(g, inputs[1], fast);
  return g.add(fast, inputs);
}

// A dilated convolution is a plain one on each of the sub-images that take every d-th pixel.
Value replace_dilated(graph::Builder& g, const Node& conv, const graph::Backend& backend) {
  const Value& x = conv.inputs[0];
  const Shape& result = conv.results[0].shape();
  ops::Window plain = conv.op.as<ops::Conv>()->window;
  ops::Pad pad{ops::Pad::Mode::Constant, Shape(x.rank(), 0), Shape(x.rank(), 0)};
  // Each spatial axis is split in two, and the second halves then join the batch.
  Shape split{result[0]};
  Shape batched{result[0]};
  Shape rejoined = result;
  graph::Axes order{0};
  double waste = 1;
  for (int axis = 1; axis + 1 < x.rank(); ++axis) {
    ops::Slide& slide = plain.slides[axis - 1];
    const int64_t extent = result[axis].as_integer().value_or(0);
    if (extent == 0) return {};
    const int64_t outputs = (extent + slide.dilation - 1) / slide.dilation;
    const int64_t inputs = outputs + slide.size - 1;
    waste *= static_cast<double>(outputs * slide.dilation) / static_cast<double>(extent);
    pad.before[axis] = slide.pad_before;
    pad.after[axis] = inputs * slide.dilation - slide.pad_before - x.shape()[axis];
    split.insert(split.end(), {inputs, slide.dilation});
    batched[0] = batched[0] * slide.dilation;
    batched.emplace_back(inputs);
    rejoined[axis] = outputs * slide.dilation;
    order.insert(order.begin() + axis, 2 * axis);
    order.push_back(2 * axis - 1);
    slide = {slide.size};
  }
  if (waste > kMostWaste) return {};
  for (Shape* shape : {&split, &batched}) shape->push_back(x.shape().back());
  order.push_back(static_cast<int>(order.size()));

  const Value phases =
      ops::transpose(g, ops::reshape(g, g.add(pad, {x, graph::scalar(x.dtype(), 0)}), split), order);
  Values inputs = conv.inputs;
  inputs[0] = ops::reshape(g, phases, batched);
  const Value direct = g.add(ops::Conv{plain}, inputs);
  const Value fast = direct.producer() ? replace(g, *direct.producer(), backend) : Value();
  if (!fast.defined()) return {};

  Shape unbatched = phases.shape();
  std::copy(fast.shape().begin() + 1, fast.shape().end(), unbatched.end() - (fast.rank() - 1));
  const Value pixels = ops::transpose(g, ops::reshape(g, fast, unbatched), ops::inverse_of(order));
  return ops::slice(g, ops::reshape(g, pixels, rejoined), ops::Slice::whole(result));
}

}  // namespace

void use_winograd(graph::Graph& graph, const graph::Backend& backend) {
  graph::rewrite(graph, [&](graph::Rewriter& g, const Node& node) -> std::optional<Values> {
    if (!is_eligible(node)) return std::nullopt;
    const bool is_dilated = std::ranges::any_of(node.op.as<ops::Conv>()->window.slides,
                                                [](const ops::Slide& slide) { return slide.dilation > 1; });
    const Value fast = is_dilated ? replace_dilated(g, node, backend) : replace(g, node, backend);
    return fast.defined() ? std::optional(Values{fast}) : std::nullopt;
  });
}

}  // namespace tilery::passes
