#include "driver/host_program.h"

#include "support/error.h"

namespace tilery::driver {
namespace {

using Kind = passes::Group::Kind;

loop::Function kernel_function(const passes::Group& group) {
  loop::Function function = to_function(group);
  for (size_t i = 0; i < group.inputs.size(); ++i) {
    if (group.inputs[i].is_weight()) function.constants.push_back(function.inputs[i]);
  }
  return function;
}

}  // namespace

HostProgram::HostProgram(const graph::Graph& graph, const std::vector<passes::Group>& groups,
                         KernelSet& kernels)
    : graph_(graph), groups_(groups) {
  for (const passes::Group& group : groups) {
    if (group.kind == Kind::Kernel) uses_.emplace(&group, kernels.add(kernel_function(group)));
  }
}

void HostProgram::connect(Weights& weights) {
  for (const auto& [name, value] : graph_.inputs) {
    tensors_[value] = entry_.add({value.dtype(), value.shape(), plan::Input{}});
    entry_.inputs.push_back({name, tensors_[value]});
  }
  for (const graph::Assertion& assertion : graph_.assertions)
    entry_.assertions.push_back({assertion.condition, assertion.message});

  for (const passes::Group& group : groups_) {
    const graph::Value& first_output = group.outputs.at(0);
    if (group.kind == Kind::Kernel) {
      add_call(group, uses_.at(&group), weights);
    } else if (group.kind == Kind::Weight) {
      std::vector<Weights::Id> inputs;
      for (const graph::Value& input : group.inputs) inputs.push_back(weight_of(input, weights));
      const std::vector<Weights::Id> outputs = weights.add_derived(to_function(group), std::move(inputs));
      for (size_t i = 0; i < outputs.size(); ++i) weights_[group.outputs[i]] = outputs[i];
    } else if (const graph::Value& source = group.inputs.at(0); first_output.is_weight()) {
      weights_[first_output] = weight_of(source, weights);
    } else {
      const plan::TensorId of =
          source.is_weight()
              ? weight_tensor(weight_of(source, weights), expr::Buffer("", source.dtype(), source.shape()))
              : tensors_.at(source);
      tensors_[first_output] = entry_.add({first_output.dtype(), first_output.shape(), plan::Alias{of}});
    }
  }
  for (const auto& [name, value] : graph_.outputs) entry_.outputs.push_back({name, tensors_.at(value)});
}

void HostProgram::add_call(const passes::Group& group, const KernelUse& use, Weights& weights) {
  const Kernel& kernel = *use.kernel;
  std::unordered_map<expr::Buffer, Weights::Id> constants;
  std::unordered_map<expr::Buffer, plan::TensorId> variables;
  for (size_t i = 0; i < group.inputs.size(); ++i) {
    const graph::Value& input = group.inputs[i];
    if (input.is_weight()) {
      constants[kernel.reference.inputs[i]] = weight_of(input, weights);
    } else {
      variables[kernel.reference.inputs[i]] = tensors_.at(input);
    }
  }
  for (const loop::Function& precomputed : kernel.schedule->precomputed()) {
    std::vector<Weights::Id> inputs;
    for (const expr::Buffer& input : precomputed.inputs) inputs.push_back(constants.at(input));
    constants[precomputed.outputs.at(0)] = weights.add_derived(precomputed, std::move(inputs)).at(0);
  }

  plan::KernelCall call{
      kernel.reference.name, {}, use.dims, use.for_caller(kernel.lowered.scratch_bytes), use.checks,
      sources_of(group)};
  for (const expr::Buffer& input : kernel.schedule->function().inputs) {
    call.arguments.push_back(constants.contains(input) ? weight_tensor(constants.at(input), input)
                                                       : variables.at(input));
  }
  for (const graph::Value& output : group.outputs) {
    call.arguments.push_back(tensors_[output] =
                                 entry_.add({output.dtype(), output.shape(), plan::Temporary{}}));
  }
  for (const expr::Buffer& workspace :
       std::span(kernel.lowered.function.outputs).last(kernel.lowered.workspaces)) {
    call.arguments.push_back(
        entry_.add({workspace.dtype(), {use.for_caller(workspace.shape().at(0))}, plan::Temporary{}}));
  }
  entry_.calls.push_back(std::move(call));
}

Weights::Id HostProgram::weight_of(const graph::Value& value, Weights& weights) {
  if (!weights_.contains(value)) {
    TILERY_ASSERT(value.storage() != nullptr);
    weights_[value] = weights.add_stored(*value.storage());
  }
  return weights_[value];
}

plan::TensorId HostProgram::weight_tensor(Weights::Id weight, const expr::Buffer& as) {
  const auto [position, is_new] = positions_.try_emplace(weight, weights_read_.size());
  if (is_new) weights_read_.push_back(weight);
  return entry_.add({as.dtype(), as.shape(), plan::Weight{position->second}});
}

plan::Entry HostProgram::finish(std::span<const int> weight_indices) && {
  for (plan::Tensor& tensor : entry_.tensors) {
    if (auto* weight = std::get_if<plan::Weight>(&tensor.source))
      weight->index = weight_indices[weight->index];
  }
  return std::move(entry_);
}

}  // namespace tilery::driver
