#include "passes/devices.h"

#include <algorithm>
#include <set>

#include "graph/control.h"
#include "graph/external.h"
#include "ops/on_device.h"
#include "support/error.h"
#include "support/suggest.h"

namespace tilery::passes {
namespace {

void for_each_node(const graph::Graph& graph, const std::function<void(const graph::Node&)>& visit) {
  for (const auto& node : graph.nodes) {
    visit(*node);
    for (const graph::Graph& region : node->regions) for_each_node(region, visit);
  }
}

}  // namespace

Devices::Devices(const graph::Backend& host)
    : named([](std::string_view spelling) {
        if (spelling != "cpu") throw invalid_input("the target has no device '{}'", spelling);
        return VirtualDevice();
      }),
      backend_of([&host](const VirtualDevice&) -> const graph::Backend& { return host; }) {}

Pins::Pins(const graph::Graph& graph, const Devices& devices) {
  if (devices.pins.empty()) return;
  std::set<std::string> names;
  for_each_node(graph,
                [&](const graph::Node& node) { names.insert(node.sources.begin(), node.sources.end()); });
  std::unordered_map<std::string, size_t> matched;  // the length of the closest pattern, or SIZE_MAX
  for (const auto& [pattern, spelling] : devices.pins) {
    const VirtualDevice device = devices.named(spelling);
    const bool is_prefix = pattern.ends_with('*') && !names.contains(pattern);
    const std::string start = pattern.substr(0, pattern.size() - (is_prefix ? 1 : 0));
    const auto matches = [&](auto name) {
      return name != names.end() && (is_prefix ? name->starts_with(start) : *name == start);
    };
    auto name = names.lower_bound(start);
    if (!matches(name)) {
      throw invalid_input("cannot pin '{}': no node that runs with the model has that name{}", pattern,
                          suggestion(start, std::vector(names.begin(), names.end())));
    }
    for (const size_t closeness = is_prefix ? pattern.size() : SIZE_MAX; matches(name); ++name) {
      if (matched[*name] > closeness) continue;
      matched[*name] = closeness;
      by_name_[*name] = device;
    }
  }
}

std::optional<VirtualDevice> Pins::of(const graph::Node& node) const {
  for (const std::string& source : node.sources) {
    if (const auto found = by_name_.find(source); found != by_name_.end()) return found->second;
  }
  return std::nullopt;
}

void require_support(const graph::Node& node, const graph::Backend& backend) {
  if (!backend.supports(node))
    throw unsupported("{}: the {} back end cannot run this {}", describe(node), backend.name(),
                      node.op.name());
}

FixedNodes find_fixed_nodes(const graph::Graph& graph, const Devices& devices, const Pins& pins) {
  FixedNodes fixed;
  for_each_node(graph, [&](const graph::Node& node) {
    // Derived weights are computed on the host, whatever the target.
    if (node.derives_weights || as_host_operator(node)) return;
    if (const auto* external = node.op.as<graph::External>()) {
      fixed[&node] = devices.named(external->device);
      return;
    }
    const auto* marker = node.op.as<ops::OnDevice>();
    const std::optional<VirtualDevice> pin = marker ? devices.named(marker->device) : pins.of(node);
    if (!pin && devices.backend_of(devices.usual).supports(node)) return;
    fixed[&node] = pin.value_or(VirtualDevice());
    require_support(node, devices.backend_of(fixed[&node]));
  });
  return fixed;
}

}  // namespace tilery::passes
