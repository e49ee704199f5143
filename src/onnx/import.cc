#include "onnx/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "onnx/converters.h"
#include "onnx/inputs.h"
#include "onnx/node_order.h"
#include "onnx/tensor_reader.h"
#include "support/bytes.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

constexpr int kOldestOpset = 6;
constexpr int kNewestOpset = 27;

using Names = std::unordered_set<std::string_view>;

std::string key_of(const NodeProto& node) {
  return is_standard_domain(node.domain) ? std::string(node.op_type)
                                         : fmt::format("{}::{}", node.domain, node.op_type);
}

Names tensor_names(const GraphProto& graph) {
  Names names;
  for (const ValueInfoProto& input : graph.inputs) names.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) names.insert(name);
  for (const NodeProto& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
  return names;
}

std::vector<std::string_view> choose_outputs(const GraphProto& graph, const std::vector<std::string>& asked) {
  std::vector<std::string_view> declared;
  Names seen;
  for (const ValueInfoProto& output : graph.outputs) {
    // Outputs are returned by name, so one that is listed twice is one output.
    if (seen.insert(output.name).second) declared.push_back(output.name);
  }
  if (asked.empty() && declared.empty()) throw invalid_model("the model has no outputs");
  if (asked.empty()) return declared;

  Names available = tensor_names(graph);
  seen.clear();
  for (const std::string& name : asked) {
    if (!available.contains(name)) {
      throw invalid_input("the model has no tensor named '{}'; its own outputs are '{}'", name,
                          fmt::join(declared, "', '"));
    }
    if (!seen.insert(name).second) throw invalid_input("the output '{}' is asked for twice", name);
  }
  return {asked.begin(), asked.end()};
}

class Importer {
 public:
  Importer(const graph::Storage& model, std::optional<std::filesystem::path> path,
           const ImportOptions& options)
      : options_(options), model_(parse_model(text_of(model.bytes))), tensors_(model, std::move(path)) {}

  graph::Graph run() && {
    const GraphProto& source = model_.graph;
    if (source.has_sparse_initializers) throw unsupported("sparse initializers are not supported");
    for (const auto& [name, tensor] : source.initializers) {
      if (!initializers_.emplace(name, tensor).second)
        throw invalid_model("two initializers are named '{}'", name);
    }

    std::vector<std::string_view> outputs = choose_outputs(source, options_.output_names);
    std::vector<const NodeProto*> nodes = needed_nodes(source, outputs);
    used_.insert(outputs.begin(), outputs.end());
    for (const NodeProto* node : nodes) used_.insert(node->inputs.begin(), node->inputs.end());
    // Before the inputs, so that nobody binds dimensions for a model that cannot be compiled anyway.
    for (const NodeProto* node : nodes) check_operator(*node);

    graph_.name = source.name;
    graph_.metadata = {model_.metadata.begin(), model_.metadata.end()};
    add_inputs();
    for (const NodeProto* node : nodes) add_node(*node);
    for (std::string_view name : outputs) builder_.output(std::string(name), value_named(name));
    return std::move(graph_);
  }

 private:
  void check_operator(const NodeProto& node) const {
    if (!model_.opset) throw invalid_model("not an ONNX model, or a damaged one: it names no opset");
    if (*model_.opset < kOldestOpset || *model_.opset > kNewestOpset) {
      throw unsupported("opset {} is not supported; opsets {} to {} are", *model_.opset, kOldestOpset,
                        kNewestOpset);
    }
    if (!all_converters().contains(key_of(node)))
      throw unsupported("{}: this operator is not supported", describe(node));
  }

  void add_inputs() {
    // An input that has an initializer is a weight; older exporters list them all.
    std::vector<ValueInfoProto> inputs = model_.graph.inputs;
    std::erase_if(inputs, [&](const ValueInfoProto& input) { return initializers_.contains(input.name); });
    InputBinder binder(inputs, options_);
    for (const ValueInfoProto& input : inputs) {
      if (options_.output_names.empty() || used_.contains(input.name))
        values_[input.name] = binder.add(builder_, input);
    }
  }

  void add_node(const NodeProto& node) {
    Values inputs;
    for (std::string_view name : node.inputs) inputs.push_back(name.empty() ? Value() : value_named(name));
    builder_.set_sources({std::string(name_of(node))});
    try {
      NodeReader reader(builder_, node, std::move(inputs), static_cast<int>(*model_.opset), tensors_);
      Values results = all_converters().at(key_of(node))(builder_, reader);
      reader.check_all_read();
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        std::string_view name = node.outputs[i];
        if (name.empty() || !used_.contains(name)) continue;
        if (i >= results.size() || !results[i].defined())
          throw unsupported("output {}, '{}', is not supported", i, name);
        values_[name] = results[i];
      }
    } catch (const Error& error) {
      throw error.within(describe(node));
    }
  }

  // Initializers are read on first use, so that a pruned one may be of any type.
  Value value_named(std::string_view name) {
    Value& value = values_[name];
    try {
      if (!value.defined()) value = tensors_.read(builder_, initializers_.at(name));
    } catch (const Error& error) {
      throw error.within(fmt::format("initializer '{}'", name));
    }
    return value;
  }

  const ImportOptions& options_;
  ModelProto model_;
  TensorReader tensors_;
  std::unordered_map<std::string_view, std::string_view> initializers_;
  Names used_;
  std::unordered_map<std::string_view, Value> values_;
  graph::Graph graph_;
  graph::Builder builder_{graph_};
};

}  // namespace

graph::Graph import_file(const std::filesystem::path& path, const ImportOptions& options) {
  return Importer(map_file(path), path, options).run();
}

graph::Graph import_bytes(const graph::Storage& model, const ImportOptions& options) {
  return Importer(model, std::nullopt, options).run();
}

}  // namespace tilery::onnx
