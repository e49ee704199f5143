#include "driver/host_program.h"

#include <algorithm>
#include <unordered_set>

#include "expr/simplify.h"
#include "graph/control.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::driver {
namespace {

using Kind = passes::Group::Kind;

const graph::External* external_in(const passes::Group& group) {
  return group.nodes.back()->op.as<graph::External>();
}

loop::Function kernel_function(const passes::Group& group) {
  loop::Function function = to_function(group);
  for (size_t i = 0; i < group.inputs.size(); ++i) {
    if (group.inputs[i].is_weight()) function.constants.push_back(function.inputs[i]);
  }
  return function;
}

std::string place_of(const passes::Group& group) {
  const std::vector<std::string> sources = sources_of(group);
  return sources.empty()
             ? "kernel " + name_of(group)
             : fmt::format("node{} {}", sources.size() > 1 ? "s" : "", comma_list(sources, in_quotes));
}

// The importer's limit, for sizes that it did not know. Allocation cannot stand in for this, since fusion
// leaves most tensors without memory.
void assert_size_limits(const graph::Graph& graph, plan::Scope& scope) {
  std::unordered_set<expr::Expr> seen;
  for (const auto& node : graph.nodes) {
    for (const graph::Value& result : node->results) {
      expr::Expr count = 1;
      for (const expr::Expr& size : result.shape()) count = count * maximum(size, 1);
      if (count.as_integer() || !seen.insert(count).second) continue;
      scope.assertions.push_back(
          {less_equal(count, graph::kMaxElements),
           fmt::format("{}: its result has more than {} elements", describe(*node), graph::kMaxElements)});
    }
  }
}

}  // namespace

HostProgram::HostProgram(const graph::Graph& graph, const std::vector<passes::Group>& groups,
                         KernelSet& kernels, const NominalCounts& nominal)
    : graph_(graph), groups_(groups), nominal_(nominal.share_out(groups)) {
  program_.default_device = tensors_.number_of(kernels.system().listed.front());
  add_kernels(groups, kernels);
}

void HostProgram::add_kernels(const std::vector<passes::Group>& groups, KernelSet& kernels) {
  for (const passes::Group& group : groups) {
    if (const graph::External* call = external_in(group)) {
      if (!call->code) throw invalid_input("{}: only a back end's module can call a driver", place_of(group));
      kernels.add(*call);
    } else if (group.kind == Kind::Kernel) {
      uses_.emplace(&group, kernels.add(kernel_function(group), place_of(group),
                                        group.nodes.back()->op.schedule(), group.device));
    }
    for (const std::vector<passes::Group>& region : group.regions) add_kernels(region, kernels);
  }
}

void HostProgram::connect(Weights& weights) {
  for (const auto& [name, value] : graph_.inputs) tensors_.add_input(name, value);
  entry_.scope = scope_of(graph_, groups_, weights);
  for (const auto& [name, value] : graph_.outputs) entry_.outputs.push_back({name, tensors_.home_of(value)});
}

plan::Scope HostProgram::scope_of(const graph::Graph& graph, const std::vector<passes::Group>& groups,
                                  Weights& weights) {
  plan::Scope scope;
  for (const graph::Assertion& assertion : graph.assertions)
    scope.assertions.push_back({assertion.condition, assertion.message});
  assert_size_limits(graph, scope);
  for (const passes::Group& group : groups) {
    switch (group.kind) {
      case Kind::Kernel: {
        plan::KernelCall call =
            external_in(group) ? external_call_of(group, weights, scope) : call_of(group, weights, scope);
        scope.steps.emplace_back().action = std::move(call);
        break;
      }
      case Kind::Host: scope.steps.push_back(host_step_of(group, weights, scope)); break;
      case Kind::Weight: {
        std::vector<Weights::Id> inputs;
        for (const graph::Value& input : group.inputs) inputs.push_back(weight_of(input, weights));
        const std::vector<Weights::Id> outputs = weights.add_derived(to_function(group), std::move(inputs));
        for (size_t i = 0; i < outputs.size(); ++i) weights_[group.outputs[i]] = outputs[i];
        break;
      }
      case Kind::Alias: tensors_.add_alias(group.outputs.at(0), group.inputs.at(0)); break;
    }
  }
  for (const graph::NamedValue& output : graph.outputs)
    scope.results.push_back(&graph == &graph_ ? tensors_.home_of(output.value)
                                              : tensors_.on(program_.default_device, output.value, scope));
  return scope;
}

plan::Step HostProgram::host_step_of(const passes::Group& group, Weights& weights, plan::Scope& scope) {
  const TensorTable::Device device = tensors_.number_of(group.device);
  const graph::Node& node = *group.nodes.at(0);
  std::vector<plan::TensorId> inputs, results;
  for (const graph::Value& input : node.inputs) inputs.push_back(tensor_on(device, input, weights, scope));
  for (const graph::Value& result : node.results) {
    results.push_back(
        tensors_.define(result, {result.dtype(), result.shape(), plan::Result{}, device}, node.sources));
  }
  // The regions take the node's inputs in turn.
  auto next_input = inputs.begin();
  const auto region = [&](size_t i) {
    for (const graph::NamedValue& input : node.regions[i].inputs) tensors_.bind(input.value, *next_input++);
    return scope_of(node.regions[i], group.regions[i], weights);
  };

  plan::Step step{{}, as_host_operator(node)->defines, describe(node)};
  if (const auto* branch = node.op.as<graph::If>()) {
    step.action = plan::Branch{branch->condition, {region(0), region(1)}, results};
  } else if (const auto* loop = node.op.as<graph::Loop>()) {
    const std::vector<plan::TensorId> initial(inputs.begin(), inputs.begin() + loop->carried);
    std::copy_n(results.begin(), loop->carried, inputs.begin());
    step.action = plan::Loop{loop->iteration, loop->limit, loop->proceeds, initial, region(0), results};
  } else {
    step.action = plan::ReadSizes{inputs.at(0)};
  }
  return step;
}

plan::KernelCall HostProgram::call_of(const passes::Group& group, Weights& weights, plan::Scope& scope) {
  const TensorTable::Device device = tensors_.number_of(group.device);
  const KernelUse& use = uses_.at(&group);
  const Kernel& kernel = *use.kernel;
  std::unordered_map<expr::Buffer, Weights::Id> constants;
  std::unordered_map<expr::Buffer, plan::TensorId> variables;
  for (size_t i = 0; i < group.inputs.size(); ++i) {
    const graph::Value& input = group.inputs[i];
    if (input.is_weight()) {
      constants[kernel.reference.inputs[i]] = weight_of(input, weights);
    } else {
      variables[kernel.reference.inputs[i]] = tensors_.on(device, input, scope);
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
  call.device = device;
  call.launches = kernel.launches;
  for (const gpu::GridSource& grid : kernel.grids) call.blocks.push_back(use.for_caller(grid.blocks));
  call.work = use.work();
  call.work.nominal_operations = nominal_.at(&group);
  for (const expr::Buffer& input : kernel.schedule->function().inputs) {
    call.arguments.push_back(constants.contains(input) ? weight_tensor(constants.at(input), input, device)
                                                       : variables.at(input));
  }
  add_results(group, call);
  for (const expr::Buffer& workspace :
       std::span(kernel.lowered.function.outputs).last(kernel.lowered.workspaces)) {
    call.arguments.push_back(entry_.add(
        {workspace.dtype(), {use.for_caller(workspace.shape().at(0))}, plan::Temporary{}, device}));
  }
  assert_buffer_limit(call, group, scope);
  return call;
}

plan::KernelCall HostProgram::external_call_of(const passes::Group& group, Weights& weights,
                                               plan::Scope& scope) {
  const graph::External& external = *external_in(group);
  plan::KernelCall call{.symbol = external.function,
                        .dims = external.dims,
                        .checks = {fmt::format("the back end '{}' failed", external.backend)},
                        .nodes = sources_of(group),
                        .work = {nominal_.at(&group), nominal_.at(&group)},
                        .device = tensors_.number_of(group.device),
                        .backend = external.backend,
                        .takes_handle = external.takes_handle};
  for (const graph::Value& input : group.nodes.back()->inputs)
    call.arguments.push_back(tensor_on(call.device, input, weights, scope));
  add_results(group, call);
  for (const plan::TensorId argument : call.arguments)
    call.work.bytes = call.work.bytes + entry_.tensors[argument].bytes();
  for (const graph::TensorType& workspace : external.workspaces)
    call.arguments.push_back(entry_.add({workspace.dtype, workspace.shape, plan::Temporary{}, call.device}));
  return call;
}

plan::TensorId HostProgram::tensor_on(TensorTable::Device device, const graph::Value& value, Weights& weights,
                                      plan::Scope& scope) {
  return value.is_weight()
             ? weight_tensor(weight_of(value, weights), {"", value.dtype(), value.shape()}, device)
             : tensors_.on(device, value, scope);
}

void HostProgram::add_results(const passes::Group& group, plan::KernelCall& call) {
  for (const graph::Value& output : group.outputs) {
    call.arguments.push_back(tensors_.define(
        output, {output.dtype(), output.shape(), plan::Temporary{}, call.device}, call.nodes));
    call.results.push_back(call.arguments.back());
  }
}

void HostProgram::assert_buffer_limit(const plan::KernelCall& call, const passes::Group& group,
                                      plan::Scope& scope) const {
  const target::GpuTarget* gpu = uses_.at(&group).kernel->gpu;
  if (!gpu || gpu->largest_buffer == 0) return;
  const std::string message = fmt::format(
      "{}: a tensor has more than the {} bytes that the target {} can address (see its option "
      "max_storage_buffer_range)",
      place_of(group), gpu->largest_buffer, gpu->name());
  for (const plan::TensorId argument : call.arguments) {
    const plan::Tensor& tensor = entry_.tensors[argument];
    const expr::Expr fits = simplify(less_equal(tensor.bytes(), gpu->largest_buffer));
    if (fits.as_integer() == 0) throw unsupported("{}", message);
    if (!fits.as_integer()) scope.assertions.push_back({fits, message});
  }
}

Weights::Id HostProgram::weight_of(const graph::Value& value, Weights& weights) {
  if (!weights_.contains(value)) {
    TILERY_ASSERT(value.storage() != nullptr);
    weights_[value] = weights.add_stored(*value.storage());
  }
  return weights_[value];
}

plan::TensorId HostProgram::weight_tensor(Weights::Id weight, const expr::Buffer& as,
                                          TensorTable::Device device) {
  const auto [position, is_new] = positions_.try_emplace(weight, weights_read_.size());
  if (is_new) weights_read_.push_back(weight);
  return entry_.add({as.dtype(), as.shape(), plan::Weight{position->second}, device});
}

plan::Program HostProgram::finish(std::span<const int> weight_indices) && {
  for (plan::Tensor& tensor : entry_.tensors) {
    if (auto* weight = std::get_if<plan::Weight>(&tensor.source))
      weight->index = weight_indices[weight->index];
  }
  program_.entries.push_back(std::move(entry_));
  return std::move(program_);
}

}  // namespace tilery::driver
