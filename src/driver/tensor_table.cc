#include "driver/tensor_table.h"

#include "runtime/placement.h"
#include "support/lists.h"

namespace tilery::driver {

using graph::Value;
using plan::TensorId;

TensorTable::Device TensorTable::number_of(const runtime::VirtualDevice& device) {
  add_once(program_.devices, device);
  return static_cast<Device>(position_of(program_.devices, device));
}

void TensorTable::add_input(const std::string& name, const Value& value) {
  const plan::Input source{entry_.inputs.size()};
  entry_.inputs.push_back({name, define(value, {value.dtype(), value.shape(), source}, {name})});
  holders_[value].is_callers = true;
}

TensorId TensorTable::define(const Value& value, plan::Tensor tensor, std::vector<std::string> nodes) {
  holders_[value] = {{entry_.add(std::move(tensor))}, std::move(nodes)};
  return holders_[value].tensors.front();
}

void TensorTable::bind(const Value& value, TensorId tensor) { holders_[value] = {{tensor}}; }

void TensorTable::add_alias(const Value& alias, const Value& of) { owners_[alias] = owner_of(of); }

Value TensorTable::owner_of(const Value& value) const {
  const auto found = owners_.find(value);
  return found == owners_.end() ? value : found->second;
}

TensorId TensorTable::shown_as(const Value& value, TensorId owner) {
  if (!owners_.contains(value)) return owner;
  return entry_.add({value.dtype(), value.shape(), plan::Alias{owner}, entry_.tensors[owner].device});
}

TensorId TensorTable::home_of(const Value& value) {
  return shown_as(value, holders_.at(owner_of(value)).tensors.front());
}

TensorId TensorTable::on(Device device, const Value& value, plan::Scope& scope) {
  Holders& holders = holders_.at(owner_of(value));
  const TensorId home = holders.tensors.front();
  // The caller's tensor goes straight to each device that reads it, and to no other.
  if (holders.is_callers && !std::exchange(holders.is_used, true)) entry_.tensors[home].device = device;
  for (const TensorId tensor : holders.tensors) {
    if (are_one_device(program_.devices[entry_.tensors[tensor].device], program_.devices[device]))
      return shown_as(value, tensor);
  }
  plan::Tensor there = entry_.tensors[home];
  there.device = device;
  if (!holders.is_callers) there.source = plan::Temporary{};
  const TensorId copy = holders.tensors.emplace_back(entry_.add(std::move(there)));
  if (!holders.is_callers)
    scope.steps.emplace_back().action.emplace<plan::Transfer>(home, copy, holders.nodes);
  return shown_as(value, copy);
}

}  // namespace tilery::driver
