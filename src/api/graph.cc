// Finished graphs: of ONNX models, of kernels, and what all kinds share.
#include <algorithm>

#include "api/graph_state.h"
#include "graph/printer.h"
#include "onnx/inputs.h"
#include "onnx/tensor_reader.h"
#include "support/bytes.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::api {
namespace {

// As a model would declare them, so that `shapes` and `dims` mean the same for every graph.
onnx::Data add_inputs(graph::Builder& g, const std::vector<Parameter>& parameters,
                      onnx::ImportOptions options) {
  std::vector<onnx::ValueInfoProto> declared;
  std::map<std::string, expr::Interval> ranges;
  std::vector<std::string> shaped;
  for (const auto& [name, type] : parameters) {
    onnx::ValueInfoProto& input = declared.emplace_back();
    input.is_known = true;
    input.name = name;
    input.elem_type = onnx::dtype_to_onnx(type.dtype);
    input.shape.emplace();
    for (const expr::Expr& size : type.shape) {
      const bool is_dimension = size.op() == expr::Op::Variable;
      input.shape->push_back({size.as_integer(), is_dimension ? std::string_view(size.name()) : ""});
      if (is_dimension) ranges.emplace(size.name(), size.declared_range());
      if (is_dimension && options.shapes.contains(name)) shaped.push_back(size.name());
    }
  }
  for (const std::string& name : shaped) ranges.erase(name);
  options.dims.merge(ranges);
  onnx::InputBinder binder(declared, options);
  onnx::Data inputs;
  for (const onnx::ValueInfoProto& input : declared) inputs.push_back(binder.add(g, input));
  return inputs;
}

void require_distinct_dimensions(const std::vector<Parameter>& parameters) {
  std::map<std::string, expr::Expr> by_name;
  for (const Parameter& parameter : parameters) {
    for (const expr::Expr& size : parameter.type.shape) {
      if (size.op() == expr::Op::Variable && by_name.emplace(size.name(), size).first->second != size)
        throw invalid_input("the dimension '{}' is given two different ranges", size.name());
    }
  }
}

// Tensors may share a name, and inputs and outputs may not.
std::vector<std::string> distinct_names(const std::vector<te::TensorPointer>& tensors) {
  std::vector<std::string> names;
  for (const te::TensorPointer& tensor : tensors) {
    std::string name = tensor->buffer.name();
    for (int suffix = 1; name.empty() || has(names, name); ++suffix)
      name = fmt::format("{}_{}", tensor->buffer.name(), suffix);
    names.push_back(name);
  }
  return names;
}

Graph graph_of(const std::shared_ptr<const te::KernelState>& kernel) {
  GraphState graph{kernel->name, {distinct_names(kernel->inputs), distinct_names(kernel->outputs)}};
  graph.call = [kernel](graph::Builder& g, const onnx::Data& arguments) {
    g.set_sources({kernel->name});
    const graph::Values results = te::call(kernel, g, tensors_of(arguments));
    return onnx::Data(results.begin(), results.end());
  };
  std::vector<Parameter> parameters;
  for (const te::TensorPointer& input : kernel->inputs)
    parameters.push_back(
        {graph.names.inputs[parameters.size()], {input->buffer.dtype(), input->buffer.shape()}});
  return with_parameters(std::move(graph), parameters);
}

Graph graph_of(const onnx::ModelFile& model, const CustomOperators& custom) {
  const onnx::CustomOperators converters = to_converters(custom);
  GraphState graph{"the ONNX model", interface_of(model)};
  graph.call = [=](graph::Builder& g, const onnx::Data& arguments) {
    return call_model(g, model, arguments, converters);
  };
  graph.make = [=](onnx::ImportOptions options) {
    options.custom_ops.insert(converters.begin(), converters.end());
    return import_model(model, options);
  };
  return Graph(std::make_shared<const GraphState>(std::move(graph)));
}

}  // namespace

graph::Values tensors_of(const onnx::Data& data) {
  graph::Values tensors;
  for (const onnx::Datum& datum : data) tensors.push_back(onnx::as_tensor(datum));
  return tensors;
}

onnx::Data call(const GraphState& graph, graph::Builder& g, const onnx::Data& arguments) {
  try {
    if (arguments.size() != graph.names.inputs.size()) {
      throw invalid_model("it takes {} inputs ({}), but is given {}", graph.names.inputs.size(),
                          comma_list(graph.names.inputs, in_quotes), arguments.size());
    }
    return graph.call(g, arguments);
  } catch (const tilery::Error& error) {
    throw error.within("calling " + graph.name);
  }
}

Graph with_parameters(GraphState graph, const std::vector<Parameter>& parameters) {
  require_distinct_dimensions(parameters);
  graph.make = [parameters, name = graph.name, outputs = graph.names.outputs,
                add_nodes = graph.call](const onnx::ImportOptions& options) {
    graph::Graph made{.name = name};
    graph::Builder g(made);
    const graph::Values results = tensors_of(add_nodes(g, add_inputs(g, parameters, options)));
    for (const std::string& wanted : options.output_names.empty() ? outputs : options.output_names) {
      if (!has(outputs, wanted))
        throw invalid_input("the graph has no output '{}', only {}", wanted, comma_list(outputs, in_quotes));
      if (std::ranges::count(made.outputs, wanted, &graph::NamedValue::name) > 0)
        throw invalid_input("the output '{}' is asked for twice", wanted);
      g.output(wanted, results[position_of(outputs, wanted)]);
    }
    return made;
  };
  return Graph(std::make_shared<const GraphState>(std::move(graph)));
}

Graph::Graph(const te::Kernel& kernel) : Graph(guarded([&] { return graph_of(kernel.state()); })) {}

Graph Graph::from_onnx(const std::string& path, const CustomOperators& custom) {
  return guarded([&] { return graph_of({onnx::map_file(path), std::filesystem::absolute(path)}, custom); });
}

Graph Graph::from_onnx_bytes(std::string model, const CustomOperators& custom) {
  const auto owner = std::make_shared<const std::string>(std::move(model));
  return guarded([&] { return graph_of({{bytes_of(*owner), owner}}, custom); });
}

std::vector<std::string> Graph::input_names() const { return state()->names.inputs; }
std::vector<std::string> Graph::output_names() const { return state()->names.outputs; }

std::string Graph::text() const {
  return guarded([&] { return to_string(state()->make({})); });
}

}  // namespace tilery::api
