#include <algorithm>

#include "graph/rewrite.h"
#include "ops/conv.h"
#include "ops/winograd.h"
#include "passes/passes.h"

namespace tilery::passes {
namespace {

bool is_eligible(const graph::Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv || conv->groups != 1 || !conv->window.channels_last || conv->window.ceil_mode) return false;
  // Weights that are known only when the model runs would be transformed in every call.
  return node.results[0].dtype() == DType::Float32 && node.inputs[1].is_weight() && !node.derives_weights &&
         std::ranges::none_of(conv->window.slides,
                              [](const ops::Slide& s) { return winograd_tiles(s).empty(); });
}

}  // namespace

void use_winograd(graph::Graph& graph, const graph::Backend& backend) {
  graph::rewrite(graph, [&](graph::Rewriter& g, const graph::Node& node) -> std::optional<graph::Values> {
    if (!is_eligible(node)) return std::nullopt;
    const ops::WinogradConv fast{node.op.as<ops::Conv>()->window, backend.winograd_tile(node)};
    if (fast.tile.empty()) return std::nullopt;
    graph::Values inputs = node.inputs;
    inputs[1] = winograd_weights(g, inputs[1], fast);
    return graph::Values{g.add(fast, inputs)};
  });
}

}  // namespace tilery::passes
