#include "onnx/scope.h"

#include <algorithm>

#include "onnx/node_order.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

int checked_opset(std::optional<int64_t> opset, const NodeProto& node) {
  // Operators of other domains have one version, so a model of only those needs no standard opset.
  if (!opset && !is_standard_domain(node.domain)) return kNewestOpset;
  if (!opset) throw invalid_model("not an ONNX model, or a damaged one: it names no opset");
  if (*opset < kOldestOpset || *opset > kNewestOpset) {
    throw unsupported("opset {} is not supported; opsets {} to {} are", *opset, kOldestOpset, kNewestOpset);
  }
  return static_cast<int>(*opset);
}

}  // namespace

const FunctionProto* function_called_by(const NodeProto& node, const ModelProto& model) {
  const auto found =
      model.functions.find({is_standard_domain(node.domain) ? "" : node.domain, node.op_type, node.overload});
  return found == model.functions.end() ? nullptr : &found->second;
}

Scope::Scope(ImportContext& context, graph::Builder& builder, const GraphProto& source)
    : context_(context), builder_(builder), source_(source), opset_(context.model.opset) {
  if (source.has_sparse_initializers) throw unsupported("sparse initializers are not supported");
  for (const auto& [name, tensor] : source.initializers) {
    if (!initializers_.emplace(name, tensor).second)
      throw invalid_model("two initializers are named '{}'", name);
  }
}

std::vector<const NodeProto*> Scope::plan(const std::vector<std::string_view>& wanted) {
  std::vector<const NodeProto*> nodes = needed_nodes(source_, wanted, outer_ != nullptr);
  used_.insert(wanted.begin(), wanted.end());
  for (const NodeProto* node : nodes) {
    used_.insert(node->inputs.begin(), node->inputs.end());
    used_.insert(node->captures.begin(), node->captures.end());
  }
  return nodes;
}

void Scope::define(std::string_view name, Datum datum) { data_.insert_or_assign(name, std::move(datum)); }

// Initializers are read on first use, so that a pruned one may be of any type.
Datum Scope::lookup(std::string_view name) {
  if (name.empty()) return Value();
  if (const auto found = data_.find(name); found != data_.end()) return found->second;
  if (!is_initializer(name)) {
    if (!outer_) throw invalid_model("'{}' is not defined", name);
    return outer_->lookup(name);
  }
  try {
    return data_.emplace(name, context_.tensors.read(builder_, initializers_.at(name))).first->second;
  } catch (const Error& error) {
    throw error.within(fmt::format("initializer '{}'", name));
  }
}

void Scope::add_node(const NodeProto& node) {
  try {
    if (++context_.nodes_imported > kMostNodes)
      throw unsupported("with its functions and loops, the model has more than {} nodes", kMostNodes);
    Data inputs;
    for (const std::string_view name : node.inputs) inputs.push_back(lookup(name));
    builder_.set_sources({prefix_ + std::string(name_of(node))});
    const bool has_references =
        std::ranges::any_of(node.attributes, [](const AttributeProto& a) { return !a.reference.empty(); });
    const Data results = has_references ? convert(with_arguments(node), inputs) : convert(node, inputs);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string_view name = node.outputs[i];
      if (name.empty() || !is_used(name)) continue;
      if (i >= results.size() || is_left_out(results[i]))
        throw unsupported("output {}, '{}', is not supported", i, name);
      define(name, results[i]);
    }
  } catch (const Error& error) {
    throw error.within(describe(node));
  }
}

// A reference to an attribute that the call leaves out leaves this one out too.
NodeProto Scope::with_arguments(NodeProto node) const {
  for (AttributeProto& attribute : node.attributes) {
    const auto argument = std::ranges::find(arguments_, attribute.reference, &AttributeProto::name);
    if (attribute.reference.empty() || argument == arguments_.end()) continue;
    const std::string_view name = attribute.name;
    attribute = *argument;
    attribute.name = name;
  }
  std::erase_if(node.attributes,
                [](const AttributeProto& attribute) { return !attribute.reference.empty(); });
  return node;
}

Data Scope::convert(const NodeProto& node, const Data& inputs) {
  const FunctionProto* function = function_called_by(node, context_.model);
  if (function && !is_custom(node, context_.custom)) return call(*function, node, inputs);
  if (!has_converter(node, context_.custom)) throw unknown_operator(node);
  const auto import = [&](graph::Builder& builder, const GraphProto& source, const Data& arguments) {
    Data outputs = import_subgraph(builder, source, arguments);
    builder.set_sources({prefix_ + std::string(name_of(node))});
    return outputs;
  };
  return convert_node(builder_, node, inputs,
                      {checked_opset(opset_, node), context_.tensors, context_.custom, import});
}

Data Scope::import_subgraph(graph::Builder& builder, const GraphProto& source, const Data& inputs) {
  Scope inner(context_, builder, source);
  inner.outer_ = this;
  inner.opset_ = opset_;
  inner.arguments_ = arguments_;
  inner.prefix_ = prefix_;
  return inner.run(*this, inputs);
}

Data Scope::call(const FunctionProto& function, const NodeProto& node, Data inputs) {
  for (const AttributeProto& attribute : node.attributes) {
    if (std::ranges::count(function.attribute_names, attribute.name) == 0) {
      throw invalid_model("the function has no attribute '{}'", attribute.name);
    }
  }
  Scope inner(context_, builder_, function.body);
  inner.opset_ = function.opset ? function.opset : context_.model.opset;
  inner.arguments_ = node.attributes;
  inner.arguments_.insert(inner.arguments_.end(), function.defaults.begin(), function.defaults.end());
  inner.prefix_ = fmt::format("{}{}/", prefix_, name_of(node));
  if (inputs.size() < function.body.inputs.size()) inputs.resize(function.body.inputs.size());
  return inner.run(*this, inputs);
}

Data Scope::run(const Scope& parent, const Data& inputs) {
  depth_ = parent.depth_ + 1;
  if (depth_ > kDeepestNesting)
    throw unsupported("subgraphs and functions nest deeper than {} levels", kDeepestNesting);
  // Inputs beyond those given must have initializers.
  const auto extra = std::span(source_.inputs).subspan(std::min(inputs.size(), source_.inputs.size()));
  if (inputs.size() > source_.inputs.size() ||
      !std::ranges::all_of(extra, [&](const auto& input) { return is_initializer(input.name); })) {
    throw invalid_model("'{}' takes {} inputs, but is given {}", source_.name, source_.inputs.size(),
                        inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) define(source_.inputs[i].name, inputs[i]);
  std::vector<std::string_view> wanted;
  wanted.reserve(source_.outputs.size());
  for (const ValueInfoProto& output : source_.outputs) wanted.push_back(output.name);
  for (const NodeProto* node : plan(wanted)) add_node(*node);
  Data outputs;
  for (const std::string_view name : wanted) outputs.push_back(lookup(name));
  return outputs;
}

}  // namespace tilery::onnx
