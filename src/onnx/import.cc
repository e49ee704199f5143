#include "onnx/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "onnx/blockers.h"
#include "onnx/inputs.h"
#include "onnx/scope.h"
#include "support/bytes.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using Names = std::unordered_set<std::string_view>;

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

// For the tensors of the datum that was just added.
void add_roles(std::vector<Role>& roles, const std::vector<graph::NamedValue>& tensors, Role role) {
  roles.push_back(role);
  for (size_t i = roles.size(); i < tensors.size(); ++i) roles.push_back(Role::Part);
}

void expect_distinct_names(const std::vector<graph::NamedValue>& tensors) {
  Names seen;
  for (const graph::NamedValue& tensor : tensors) {
    if (!seen.insert(tensor.name).second)
      throw unsupported("the name '{}' is needed for a part of a sequence", tensor.name);
  }
}

class Importer {
 public:
  Importer(const graph::Storage& model, std::optional<std::filesystem::path> path,
           const ImportOptions& options, graph::Builder* caller = nullptr)
      : options_(options),
        model_(parse_model(text_of(model.bytes))),
        tensors_(model, std::move(path)),
        builder_(caller ? *caller : own_builder_),
        outputs_(choose_outputs(model_.graph, options.output_names)),
        nodes_(scope_.plan(outputs_)) {}

  graph::Graph run() && {
    graph_.name = model_.graph.name;
    graph_.metadata = {model_.metadata.begin(), model_.metadata.end()};
    InputBinder binder(inputs(), options_);
    for (const ValueInfoProto& input : inputs()) add_input(binder, input);
    for (const NodeProto* node : nodes_) scope_.add_node(*node);
    for (const std::string_view name : outputs_) add_output(name);
    expect_distinct_names(graph_.inputs);
    expect_distinct_names(graph_.outputs);
    return std::move(graph_);
  }

  std::vector<Error> check() && {
    BlockerSearch search(model_, scope_, builder_);
    InputBinder binder(inputs(), options_);
    for (const ValueInfoProto& input : inputs())
      search.try_input(input.name, [&] { add_input(binder, input); });
    for (const NodeProto* node : nodes_) search.try_node(*node);
    for (const std::string_view name : outputs_) search.try_output(name, [&] { add_output(name); });
    return std::move(search).blockers();
  }

  Interface interface() const {
    Interface names{{}, {outputs_.begin(), outputs_.end()}};
    for (const ValueInfoProto& input : inputs()) names.inputs.emplace_back(input.name);
    return names;
  }

  Data call(const Data& arguments) && {
    const std::vector<ValueInfoProto> parameters = inputs();
    TILERY_ASSERT(arguments.size() == parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      check_argument(builder_, parameters[i], arguments[i]);
      scope_.define(parameters[i].name, arguments[i]);
    }
    for (const NodeProto* node : nodes_) scope_.add_node(*node);
    Data results;
    for (const std::string_view name : outputs_) results.push_back(scope_.lookup(name));
    return results;
  }

 private:
  // An input that has an initializer is a weight; older exporters list them all.
  std::vector<ValueInfoProto> inputs() const {
    std::vector<ValueInfoProto> inputs = model_.graph.inputs;
    std::erase_if(inputs, [&](const ValueInfoProto& input) { return scope_.is_initializer(input.name); });
    return inputs;
  }

  void add_input(InputBinder& binder, const ValueInfoProto& input) {
    if (!options_.output_names.empty() && !scope_.is_used(input.name)) return;
    scope_.define(input.name, binder.add(builder_, input));
    add_roles(graph_.input_roles, graph_.inputs, form_of(input).role);
  }

  void add_output(std::string_view name) {
    const Datum datum = scope_.lookup(name);
    builder_.set_sources({std::string(name)});
    graph::Values parts;
    flatten(builder_, datum, parts);
    const Role role = form_of(datum).role;
    for (size_t i = 0; i < parts.size(); ++i)
      builder_.output(fmt::format("{}{}", name, part_suffixes(role)[i]), parts[i]);
    add_roles(graph_.output_roles, graph_.outputs, role);
  }

  const ImportOptions& options_;
  ModelProto model_;
  TensorReader tensors_;
  graph::Graph graph_;
  graph::Builder own_builder_{graph_};
  graph::Builder& builder_;
  ImportContext context_{model_, tensors_, options_.custom_ops};
  Scope scope_{context_, builder_, model_.graph};
  std::vector<std::string_view> outputs_;
  std::vector<const NodeProto*> nodes_;
};

}  // namespace

graph::Graph import_file(const std::filesystem::path& path, const ImportOptions& options) {
  return Importer(map_file(path), path, options).run();
}

graph::Graph import_bytes(const graph::Storage& model, const ImportOptions& options) {
  return Importer(model, std::nullopt, options).run();
}

graph::Graph import_model(const ModelFile& model, const ImportOptions& options) {
  return Importer(model.contents, model.path, options).run();
}

Interface interface_of(const ModelFile& model) {
  return Importer(model.contents, model.path, {}).interface();
}

Data call_model(graph::Builder& g, const ModelFile& model, const Data& arguments,
                const CustomOperators& custom) {
  return Importer(model.contents, model.path, {.custom_ops = custom}, &g).call(arguments);
}

std::vector<Error> find_blockers(const std::filesystem::path& path, const ImportOptions& options) {
  return Importer(map_file(path), path, options).check();
}

}  // namespace tilery::onnx
