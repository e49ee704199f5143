#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "graph/backend.h"
#include "graph/graph.h"
#include "runtime/bytecode.h"

namespace tilery::passes {

using runtime::VirtualDevice;

// Where a model's nodes can run.
struct Devices {
  // The host alone.
  Devices(const graph::Backend& host);

  VirtualDevice usual;
  // Throws for a device that the target lacks.
  std::function<VirtualDevice(std::string_view spelling)> named;
  std::function<const graph::Backend&(const VirtualDevice&)> backend_of;
  // Spellings of devices, by the name of a node or by the start of names and "*".
  std::map<std::string, std::string> pins;
};

// The devices that the user gave to nodes by name.
class Pins {
 public:
  Pins() = default;
  // Throws for a pin that matches no node.
  Pins(const graph::Graph& graph, const Devices& devices);

  // That of the first of its sources that has one.
  std::optional<VirtualDevice> of(const graph::Node& node) const;

 private:
  std::unordered_map<std::string, VirtualDevice> by_name_;
};

// The nodes that have no choice: those that are pinned, and those that only the host can run.
using FixedNodes = std::unordered_map<const graph::Node*, VirtualDevice>;

// Throws Unsupported for a node that cannot run where it must.
FixedNodes find_fixed_nodes(const graph::Graph& graph, const Devices& devices, const Pins& pins);
void require_support(const graph::Node& node, const graph::Backend& backend);

}  // namespace tilery::passes
