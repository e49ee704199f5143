#include <algorithm>

#include "graph/fold.h"
#include "graph/pattern.h"
#include "graph/rewrite.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "support/lists.h"

namespace tilery::passes {
namespace {

using graph::Node;
using graph::Shape;
using graph::Value;
using graph::Values;

// Stops the list of sources from growing without bound along a chain of scales.
constexpr size_t kMostSources = 16;

bool varies_only_by_channel(const Value& constant, const Value& result, const ops::Window& window) {
  int channel_axis = window.channels_last ? result.rank() - 1 : 1;
  int skipped = result.rank() - constant.rank();
  for (int axis = 0; axis < constant.rank(); ++axis) {
    if (skipped + axis != channel_axis && constant.shape()[axis] != 1) return false;
  }
  return true;
}

// An infinite scale would turn inf into NaN: inf * (a - b) is not inf * a - inf * b.
bool can_absorb(const graph::Rewriter& g, const Value& convolved, const Value& constant) {
  const Node& conv = *convolved.producer();
  // In a 16-bit type, scaled weights would lose precision that the model has.
  bool is_wide_float = convolved.dtype() == DType::Float32 || convolved.dtype() == DType::Float64;
  return is_wide_float && g.has_one_use(convolved) && conv.sources.size() < kMostSources &&
         std::all_of(conv.inputs.begin() + 1, conv.inputs.end(), std::mem_fn(&Value::is_weight)) &&
         varies_only_by_channel(constant, convolved, conv.op.as<ops::Conv>()->window) && is_finite(constant);
}

std::optional<Values> absorb(graph::Rewriter& g, const Node& node, const Pins& pins) {
  using namespace graph::pattern;
  if (node.results.size() != 1) return std::nullopt;
  const Value& y = node.results[0];
  Value convolved, constant;
  Pattern conv = any_made_by<ops::Conv>(convolved);
  bool scales = made_by_either_order(ops::kMul, conv, any_constant(constant))(y);
  bool matches = scales || made_by_either_order(ops::kAdd, conv, any_constant(constant))(y) ||
                 made_by(ops::kSub, {conv, any_constant(constant)})(y);
  if (!matches || y.type() != convolved.type() || !can_absorb(g, convolved, constant)) return std::nullopt;

  const Node& old = *convolved.producer();
  if (pins.of(node) && pins.of(node) != pins.of(old)) return std::nullopt;
  std::vector<std::string> sources = old.sources;
  add_each_once(sources, node.sources);
  g.set_sources(sources);

  Values inputs = old.inputs;
  Shape column(inputs[1].rank(), 1);
  column[0] = *graph::static_element_count(constant.shape());
  if (scales) inputs[1] = g.add(ops::kMul, {inputs[1], ops::reshape(g, constant, column)});
  if (!scales && inputs.size() == 2)
    inputs.push_back(ops::expand(g, graph::scalar(y.dtype(), 0), {inputs[1].shape()[0]}));
  if (inputs.size() == 3) inputs[2] = g.add(node.op, {inputs[2], ops::reshape(g, constant, {column[0]})});
  return Values{g.add(old.op, inputs)};
}

}  // namespace

void fold_into_convolutions(graph::Graph& graph, const Pins& pins) {
  graph::rewrite(graph, [&](graph::Rewriter& g, const Node& node) { return absorb(g, node, pins); });
}

}  // namespace tilery::passes
