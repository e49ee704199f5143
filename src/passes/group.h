#pragma once

#include "graph/graph.h"
#include "loop/ir.h"
#include "runtime/bytecode.h"

namespace tilery::passes {

// Nodes that are compiled together. It points into the graph, which must outlive it.
struct Group {
  enum class Kind {
    Kernel,  // runs with the model
    Weight,  // reads only weights and has static shapes, so it runs once, when the model is compiled
    Alias,   // needs no code: its one output is the bytes of its one input
    Host,    // one node of graph/control.h, with that node's own inputs and results
  };

  Kind kind = Kind::Kernel;
  std::vector<const graph::Node*> nodes;  // in an order in which they can run
  // Each is listed once. Constants of one element are part of the code, and are not inputs.
  graph::Values inputs;
  graph::Values outputs;
  std::vector<std::vector<Group>> regions;  // of a Host group
  runtime::VirtualDevice device;            // that runs it, and holds its outputs
};

// An identifier made of operator names: "conv_add_relu".
std::string name_of(const Group& group);
// The nodes of the user's model that the group came from, each listed once.
std::vector<std::string> sources_of(const Group& group);

// The group's reference computation, unscheduled. The user's names appear only in the messages of checks, so
// groups that do the same work print the same.
loop::Function to_function(const Group& group);

// One line for each group: its kind, its operators and its sources.
std::string to_string(const std::vector<Group>& groups);

// Also looks into regions.
bool any_kernel(const std::vector<Group>& groups, bool (*test)(const Group&));

}  // namespace tilery::passes
