#include "api/graph_state.h"
#include "backend/external/loops.h"
#include "graph/control.h"
#include "graph/printer.h"
#include "loop/printer.h"

namespace tilery::api {
namespace {

template <class Result, class Argument>
void catch_errors_of(std::function<Result(const Argument&)>& function) {
  if (!function) return;
  function = [own = function](const Argument& argument) {
    try {
      return own(argument);
    } catch (const std::exception& error) {
      throw invalid_input("it threw: {}", error.what());
    }
  };
}

std::string graph_key(const graph::Graph& graph) {
  std::string text = to_string(graph);
  for (const auto& node : graph.nodes) {
    if (!as_host_operator(*node)) text += to_string(function_of(*node));
    if (node->op.schedule()) text += loop::to_text(*node->op.schedule());
  }
  return text;
}

}  // namespace

backends::Backend with_internal_errors(backends::Backend backend) {
  catch_errors_of(backend.implement);
  catch_errors_of(backend.variants);
  for (backends::Rule& rule : backend.rules) catch_errors_of(rule.accepts);
  return backend;
}

std::shared_ptr<const backends::Loops> backends::loops_of(const Graph& graph) {
  return guarded([&] {
    const auto emit = [graph](graph::Builder& g, const graph::Values& inputs) {
      return tensors_of(call(*graph.state(), g, {inputs.begin(), inputs.end()}));
    };
    return std::make_shared<const Loops>(Loops{emit, graph_key(graph.state()->make({}))});
  });
}

}  // namespace tilery::api
