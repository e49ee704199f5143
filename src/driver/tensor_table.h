#pragma once

#include <map>
#include <unordered_map>

#include "graph/graph.h"
#include "plan/program.h"

namespace tilery::driver {

// The tensors of a plan that hold a graph's values, on each device that needs them. It knows no weights.
class TensorTable {
 public:
  using Device = int64_t;  // a position in Program::devices

  TensorTable(plan::Program& program, plan::Entry& entry) : program_(program), entry_(entry) {}

  Device number_of(const runtime::VirtualDevice& device);

  void add_input(const std::string& name, const graph::Value& value);
  // `nodes` are those that compute it.
  plan::TensorId define(const graph::Value& value, plan::Tensor tensor, std::vector<std::string> nodes);
  // For an input of a region. Its copies last no longer than the region.
  void bind(const graph::Value& value, plan::TensorId tensor);
  void add_alias(const graph::Value& alias, const graph::Value& of);

  // Where the value is first.
  plan::TensorId home_of(const graph::Value& value);
  // One that the device's kernels can read, in whatever scope. If there is none yet, `scope` gets a transfer.
  plan::TensorId on(Device device, const graph::Value& value, plan::Scope& scope);

 private:
  struct Holders {
    std::vector<plan::TensorId> tensors;
    std::vector<std::string> nodes;
    bool is_callers = false;
    bool is_used = false;
  };

  graph::Value owner_of(const graph::Value& value) const;
  plan::TensorId shown_as(const graph::Value& value, plan::TensorId owner);

  plan::Program& program_;
  plan::Entry& entry_;
  std::unordered_map<graph::Value, Holders> holders_;
  std::unordered_map<graph::Value, graph::Value> owners_;  // of aliases
};

}  // namespace tilery::driver
