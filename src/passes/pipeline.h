#pragma once

#include <functional>

#include "graph/backend.h"
#include "ops/integer.h"
#include "passes/devices.h"
#include "passes/group.h"

namespace tilery::passes {

// Either may be empty.
struct Observer {
  std::function<void(std::string_view pass, double seconds)> on_time;
  std::function<void(std::string_view pass, const std::string& text)> on_dump;
};

// Hands parts of the whole graph, its regions included, to other back ends.
using Partitioning = std::function<void(graph::Graph&, const Pins&)>;

// Runs the passes that come before partitioning.
void prepare(graph::Graph& graph, const Devices& devices, const Pins& pins, const Observer& observer,
             ops::Ties ties);

// Runs all the graph passes, and returns the fused groups in an order in which they can run. Afterwards each
// output of the graph is a different value, which a kernel writes. An input may be read by no
// group.
std::vector<Group> optimize(graph::Graph& graph, const Devices& devices, const Observer& observer = {},
                            ops::Ties ties = ops::Ties::ToEven, const Partitioning& partition = {});

// The same promises, but with a group for each node, and no rewrite other than to integers, which decides how
// a quantised model rounds.
std::vector<Group> keep_as_written(graph::Graph& graph, ops::Ties ties = ops::Ties::ToEven);

}  // namespace tilery::passes
