#include <algorithm>
#include <unordered_map>

#include "graph/control.h"
#include "ops/on_device.h"
#include "passes/fewest_copies.h"
#include "passes/passes.h"
#include "runtime/placement.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::passes {
namespace {

using graph::Node;
using graph::Value;
using Kind = Group::Kind;

// Such work is what a device is for, so it never leaves one to save a copy.
bool is_heavy(const Node* node) {
  return node->op.structure() == graph::Structure::Contraction ||
         node->op.structure() == graph::Structure::Window ||
         (node->op.structure() == graph::Structure::Opaque && !node->op.as<ops::OnDevice>());
}

class Placer {
 public:
  Placer(std::vector<Group>& groups, const Devices& devices, const FixedNodes& fixed)
      : groups_(groups), devices_(devices), fixed_(fixed), pins_(groups.size()) {}

  // A region takes and gives its values on the usual device.
  void place(const graph::Graph& graph, bool is_region) && {
    for (size_t i = 0; i < groups_.size(); ++i) visit(i);
    Placing placing;
    std::unordered_map<Value, size_t> tensors;
    const auto use = [&](const Value& value, size_t kernel) {
      // A weight is on every device that needs it, and the caller's tensors may be on any.
      if (value.is_weight()) return;
      const auto [tensor, is_new] = tensors.try_emplace(owner_of(value), tensors.size());
      if (is_new) placing.tensors.emplace_back();
      placing.tensors[tensor->second].push_back(kernel);
    };
    for (size_t i = 0; i < groups_.size(); ++i) {
      const std::optional<VirtualDevice> required = required_device(i);
      groups_[i].device = required.value_or(devices_.usual);
      placing.devices.push_back(number_of(groups_[i].device));
      placing.is_free.push_back(!required);
      if (groups_[i].kind != Kind::Kernel && groups_[i].kind != Kind::Host) continue;
      for (const Value& value : concatenated(groups_[i].inputs, groups_[i].outputs)) use(value, i);
    }
    if (is_region) {
      placing.devices.push_back(number_of(devices_.usual));
      placing.is_free.push_back(false);
      for (const graph::NamedValue& end : concatenated(graph.inputs, graph.outputs))
        use(end.value, groups_.size());
    }
    const std::vector<int> before = placing.devices;
    if (processors_.size() > 1) keep_where_all_can_run(placing);
    make_fewest_copies(placing);
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (placing.devices[i] != before[i]) groups_[i].device = processors_[placing.devices[i]];
    }
  }

 private:
  void visit(size_t i) {
    Group& group = groups_[i];
    for (size_t r = 0; r < group.regions.size(); ++r)
      Placer(group.regions[r], devices_, fixed_).place(group.nodes[0]->regions[r], true);
    if (const auto found = fixed_.find(group.nodes.back()); found != fixed_.end()) pins_[i] = found->second;
    if (group.kind == Kind::Kernel && group.nodes[0]->op.as<ops::OnDevice>() &&
        pin_producer(*group.nodes[0], *pins_[i]))
      group.kind = Kind::Alias;
    if (group.kind == Kind::Alias) owners_[group.outputs[0]] = owner_of(group.inputs[0]);
    if (group.kind != Kind::Kernel) return;
    for (const Value& output : group.outputs) producers_[output] = i;
  }

  // Returns whether the marker then has nothing left to do.
  bool pin_producer(const Node& marker, const VirtualDevice& device) {
    const auto producer = producers_.find(owner_of(marker.inputs[0]));
    if (producer == producers_.end()) return false;
    for (const Node* node : groups_[producer->second].nodes)
      require_support(*node, devices_.backend_of(device));
    std::optional<VirtualDevice>& pin = pins_[producer->second];
    if (!pin) pin = device;
    return pin == device;
  }

  Value owner_of(const Value& value) const {
    const auto found = owners_.find(value);
    return found == owners_.end() ? value : found->second;
  }

  bool fits(const Group& group, const VirtualDevice& device) const {
    return runtime::is_host(device) ||
           devices_.backend_of(device).supports_arguments(group.inputs.size() + group.outputs.size(),
                                                          to_function(group).dims.size());
  }

  std::optional<VirtualDevice> required_device(size_t i) const {
    const Group& group = groups_[i];
    if (group.kind == Kind::Host)
      return group.nodes[0]->op.as<graph::ReadSizes>() ? VirtualDevice() : devices_.usual;
    if (group.kind != Kind::Kernel) return devices_.usual;
    if (!fits(group, pins_[i].value_or(devices_.usual))) {
      if (!pins_[i]) return VirtualDevice();
      throw unsupported("{}: it takes too many tensors or sizes for {}", describe(*group.nodes.back()),
                        to_string(*pins_[i]));
    }
    return !pins_[i] && std::ranges::any_of(group.nodes, is_heavy) ? devices_.usual : pins_[i];
  }

  // The usual device and the host can run any free kernel, but a third kind might not.
  void keep_where_all_can_run(Placing& placing) const {
    for (const VirtualDevice& device : processors_) {
      if (runtime::is_host(device) || device.code == devices_.usual.code) continue;
      const auto is_supported = [&](const Node* node) { return devices_.backend_of(device).supports(*node); };
      for (size_t i = 0; i < groups_.size(); ++i) {
        if (placing.is_free[i] &&
            !(fits(groups_[i], device) && std::ranges::all_of(groups_[i].nodes, is_supported)))
          placing.is_free[i] = false;
      }
    }
  }

  // A kernel reads every scope of its own device, so scopes do not count.
  int number_of(const VirtualDevice& device) {
    const auto is_same = [&](const VirtualDevice& other) { return are_one_device(device, other); };
    if (std::ranges::none_of(processors_, is_same)) {
      processors_.push_back(device);
      processors_.back().scope = VirtualDevice().scope;
    }
    return static_cast<int>(std::ranges::find_if(processors_, is_same) - processors_.begin());
  }

  std::vector<Group>& groups_;
  const Devices& devices_;
  const FixedNodes& fixed_;
  std::vector<std::optional<VirtualDevice>> pins_;  // for each group
  std::unordered_map<Value, Value> owners_;         // of aliases
  std::unordered_map<Value, size_t> producers_;     // that are kernels
  std::vector<VirtualDevice> processors_;
};

}  // namespace

void place(std::vector<Group>& groups, const graph::Graph& graph, const Devices& devices,
           const FixedNodes& fixed) {
  Placer(groups, devices, fixed).place(graph, false);
}

}  // namespace tilery::passes
