#include "passes/pipeline.h"

#include <chrono>

#include "graph/printer.h"
#include "graph/verifier.h"
#include "passes/passes.h"
#include "support/error.h"

namespace tilery::passes {
namespace {

using graph::Graph;
using Clock = std::chrono::steady_clock;
using Pass = std::function<void(Graph&)>;

// Dead nodes would count as uses in the next pass, so each pass is followed by their removal.
void apply(const Pass& pass, Graph& graph) {
  for (const auto& node : graph.nodes) {
    for (Graph& region : node->regions) apply(pass, region);
  }
  pass(graph);
  remove_dead_code(graph);
}

class Runner {
 public:
  Runner(Graph& graph, const Observer& observer) : graph_(graph), observer_(observer) {}

  void run(std::string_view name, const Pass& pass) const {
    Clock::time_point start = Clock::now();
    apply(pass, graph_);
    report(name, start, [&] { return graph::to_string(graph_); });
    try {
      graph::verify(graph_);
    } catch (const Error& error) {
      throw error.within(fmt::format("after the pass {}", name));
    }
  }

  std::vector<Group> run_fusion(const Devices& devices, const Pins& pins) const {
    Clock::time_point start = Clock::now();
    const FixedNodes fixed = find_fixed_nodes(graph_, devices, pins);
    std::vector<Group> groups = fuse(graph_, fixed);
    place(groups, graph_, devices, fixed);
    chain(groups, graph_, devices);
    report("fuse", start, [&] { return to_string(groups); });
    return groups;
  }

 private:
  void report(std::string_view name, Clock::time_point start,
              const std::function<std::string()>& text) const {
    if (observer_.on_time)
      observer_.on_time(name, std::chrono::duration<double>(Clock::now() - start).count());
    if (observer_.on_dump) observer_.on_dump(name, text());
  }

  Graph& graph_;
  const Observer& observer_;
};

}  // namespace

// No pass folds constants: the graph's builder does, whenever a node is added or its inputs change.
void prepare(Graph& graph, const Devices& devices, const Pins& pins, const Observer& observer,
             ops::Ties ties) {
  const graph::Backend& backend = devices.backend_of(devices.usual);
  const Runner runner(graph, observer);
  runner.run("remove_dead_code", remove_dead_code);
  // First, while Quantize and Dequantize are where the model has them.
  runner.run("use_integers",
             [&](Graph& g) { use_integers(g, {ties, backend.factor_type(), backend.wants_tables()}); });
  runner.run("offload", [&](Graph& g) {
    backend.offload(g, [&](const graph::Node& node) {
      return pins.of(node).value_or(devices.usual).code != devices.usual.code;
    });
  });
  // Before layouts, while a convolution and its batch normalisation are still neighbours.
  runner.run("fold_into_convolutions", [&](Graph& g) { fold_into_convolutions(g, pins); });
  runner.run("choose_layouts", [&](Graph& g) { choose_layouts(g, backend); });
  // These two also clear up the transposes that the layouts left.
  runner.run("simplify", simplify);
  runner.run("merge_duplicates", merge_duplicates);
  runner.run("merge_projections", [&](Graph& g) { merge_projections(g, pins); });
}

std::vector<Group> optimize(Graph& graph, const Devices& devices, const Observer& observer, ops::Ties ties,
                            const Partitioning& partition) {
  const graph::Backend& backend = devices.backend_of(devices.usual);
  const Pins pins(graph, devices);
  prepare(graph, devices, pins, observer, ties);
  const Runner runner(graph, observer);
  // Other back ends see folded weights and settled layouts, but every convolution as it is defined.
  if (partition) {
    runner.run("partition", [&](Graph& g) {
      if (&g == &graph) partition(g, pins);
    });
    // For the transposes between regions that want the same layout.
    runner.run("simplify", simplify);
  }
  runner.run("use_winograd", [&](Graph& g) { use_winograd(g, backend); });
  // Last, because any rewrite would fold its copies away.
  runner.run("separate_outputs", separate_outputs);
  return runner.run_fusion(devices, pins);
}

std::vector<Group> keep_as_written(Graph& graph, ops::Ties ties) {
  apply([&](Graph& g) { use_integers(g, {ties}); }, graph);
  apply(separate_outputs, graph);
  return fuse(graph, {}, /*most_nodes=*/1);
}

}  // namespace tilery::passes
