#pragma once

#include "driver/nominal_counts.h"
#include "driver/tensor_table.h"
#include "driver/weights.h"
#include "passes/group.h"
#include "plan/program.h"

namespace tilery::driver {

// Turns fused groups into the calls of a plan, in the steps between which kernels are compiled.
class HostProgram {
 public:
  // Adds a kernel for each group that runs with the model.
  HostProgram(const graph::Graph& graph, const std::vector<passes::Group>& groups, KernelSet& kernels,
              const NominalCounts& nominal);
  HostProgram(const HostProgram&) = delete;
  HostProgram& operator=(const HostProgram&) = delete;

  // Once the kernels are lowered: makes the calls, and adds the recipes of the weights that they read.
  void connect(Weights& weights);

  const std::vector<Weights::Id>& weights_read() const { return weights_read_; }
  // Given the artifact's index for each of `weights_read`.
  plan::Program finish(std::span<const int> weight_indices) &&;

 private:
  void add_kernels(const std::vector<passes::Group>& groups, KernelSet& kernels);
  // The graph's inputs must have their tensors.
  plan::Scope scope_of(const graph::Graph& graph, const std::vector<passes::Group>& groups, Weights& weights);
  plan::KernelCall call_of(const passes::Group& group, Weights& weights, plan::Scope& scope);
  plan::KernelCall external_call_of(const passes::Group& group, Weights& weights, plan::Scope& scope);
  plan::TensorId tensor_on(TensorTable::Device device, const graph::Value& value, Weights& weights,
                           plan::Scope& scope);
  void add_results(const passes::Group& group, plan::KernelCall& call);
  plan::Step host_step_of(const passes::Group& group, Weights& weights, plan::Scope& scope);
  void assert_buffer_limit(const plan::KernelCall& call, const passes::Group& group,
                           plan::Scope& scope) const;
  Weights::Id weight_of(const graph::Value& value, Weights& weights);
  plan::TensorId weight_tensor(Weights::Id weight, const expr::Buffer& as, TensorTable::Device device);

  const graph::Graph& graph_;
  const std::vector<passes::Group>& groups_;
  std::unordered_map<const passes::Group*, KernelUse> uses_;
  NominalCounts::Shares nominal_;

  plan::Program program_;
  plan::Entry entry_;
  TensorTable tensors_{program_, entry_};
  std::unordered_map<graph::Value, Weights::Id> weights_;
  std::unordered_map<Weights::Id, int> positions_;  // in `weights_read_`
  std::vector<Weights::Id> weights_read_;
};

}  // namespace tilery::driver
