// A builder adds each node to a graph at once, for its types and its errors, and notes how. A finished graph
// plays those notes back.
#include <algorithm>

#include "api/graph_state.h"
#include "driver/modules.h"
#include "expr/printer.h"
#include "expr/simplify.h"
#include "graph/external.h"
#include "onnx/proto.h"
#include "ops/on_device.h"
#include "support/lists.h"

namespace tilery::api {
namespace {

constexpr size_t kLeftOut = SIZE_MAX;

// `sizes` gives the builder's dimensions their values in this graph.
using Action =
    std::function<onnx::Data(graph::Builder& g, const onnx::Data& inputs, const expr::Substitution& sizes)>;

struct Note {
  std::vector<size_t> inputs;
  Action action;                    // none for an input of the graph
  std::vector<expr::Shape> shapes;  // of its results, in the builder
};

onnx::Data pick(const onnx::Data& data, const std::vector<size_t>& ids) {
  onnx::Data picked;
  for (const size_t id : ids) picked.push_back(id == kLeftOut ? graph::Value() : data[id]);
  return picked;
}

expr::Shape shape_of(const onnx::Datum& datum) {
  const auto* tensor = std::get_if<graph::Value>(&datum);
  return tensor ? tensor->shape() : expr::Shape();
}

// So that the sizes of values can still be found in them.
expr::Shape unsimplified(const te::Shape& sizes) {
  expr::Shape shape;
  for (const te::Expr& size : sizes) {
    te::size_of(size);
    shape.push_back(size.state()->value);
  }
  return shape;
}

onnx::Data play(const std::vector<Note>& notes, graph::Builder& g, const onnx::Data& arguments,
                expr::Substitution sizes) {
  onnx::Data data;
  auto argument = arguments.begin();
  for (const Note& note : notes) {
    const onnx::Data results =
        note.action ? note.action(g, pick(data, note.inputs), sizes) : onnx::Data{*argument++};
    TILERY_ASSERT(results.size() == note.shapes.size());
    // This finds the sizes that depend on data.
    for (size_t i = 0; i < results.size(); ++i) {
      const expr::Shape shape = shape_of(results[i]);
      for (size_t axis = 0; axis < std::min(shape.size(), note.shapes[i].size()); ++axis) {
        if (!note.shapes[i][axis].as_integer()) sizes.emplace(note.shapes[i][axis], shape[axis]);
      }
    }
    data.insert(data.end(), results.begin(), results.end());
  }
  return data;
}

}  // namespace

struct BuilderState {
  std::string name;
  graph::Graph graph;
  graph::Builder builder{graph};
  onnx::Data data;                 // by the ids of values
  expr::Substitution known_sizes;  // each stands for itself
  std::vector<Parameter> parameters;
  std::vector<Note> notes;
  int depth = 0;

  // Returns the id of its first result.
  size_t add(std::vector<size_t> inputs, Action action, const onnx::Data& given = {}) {
    if (notes.size() >= onnx::kMostNodes) throw unsupported("a graph has at most {} nodes", onnx::kMostNodes);
    const onnx::Data results = action ? action(builder, pick(data, inputs), known_sizes) : given;
    Note& note = notes.emplace_back(Note{std::move(inputs), std::move(action)});
    for (const onnx::Datum& result : results) {
      for (const expr::Expr& size : note.shapes.emplace_back(shape_of(result)))
        known_sizes.emplace(size, size);
      data.push_back(result);
    }
    return data.size() - results.size();
  }

  void require_known(const std::vector<expr::Expr>& elements) const {
    for (const expr::Expr& element : elements) {
      expr::Substitution hidden;
      for_each_node(element, [&](const expr::Expr& e) {
        if (known_sizes.contains(e) && !e.as_integer()) hidden[e] = 1;
      });
      if (!variables_in(substitute(element, hidden)).empty())
        throw invalid_input("{} uses a dimension that no value of this graph has", to_string(element));
    }
  }

  // A tensor of expressions of sizes.
  size_t add_elements(const graph::TensorType& type, const std::vector<expr::Expr>& elements) {
    require_known(elements);
    return add({}, [=](graph::Builder& g, const onnx::Data&, const expr::Substitution& sizes) {
      std::vector<expr::Expr> here;
      for (const expr::Expr& element : elements) here.push_back(simplify(substitute(element, sizes)));
      return onnx::Data{g.elements(type, here)};
    });
  }

  void nest(const Graph& inner) {
    if (inner.state()->depth >= onnx::kDeepestNesting)
      throw unsupported("graphs call each other at most {} deep", onnx::kDeepestNesting);
    depth = std::max(depth, inner.state()->depth + 1);
  }
};

GraphBuilder Value::builder() const { return GraphBuilder(builder_); }
bool Value::is_tensor() const { return std::holds_alternative<graph::Value>(builder_->data[id_]); }

std::string Value::dtype() const {
  return guarded([&] { return std::string(name_of(onnx::as_tensor(builder_->data[id_]).dtype())); });
}

te::Shape Value::shape() const {
  return guarded([&] { return te::wrap(onnx::as_tensor(builder_->data[id_]).shape()); });
}

GraphBuilder::GraphBuilder(const std::string& name) : Handle(std::make_shared<BuilderState>()) {
  state()->name = name;
}

size_t GraphBuilder::id_of(const Value& value) const {
  if (value.builder_ != state())
    throw invalid_input("a value of the graph '{}' is used in another, '{}'", value.builder_->name,
                        state()->name);
  return value.id_;
}

std::vector<Value> GraphBuilder::values_from(size_t first) const {
  std::vector<Value> values;
  for (size_t id = first; id < state()->data.size(); ++id) values.push_back(Value(state(), id));
  return values;
}

Value GraphBuilder::input(const std::string& name, const te::Shape& shape, const std::string& dtype) {
  return guarded([&] {
    if (name.empty()) throw invalid_input("an input needs a name");
    if (std::ranges::count(state()->parameters, name, &Parameter::name) > 0)
      throw invalid_input("two inputs are named '{}'", name);
    graph::TensorType type{parse_dtype(dtype)};
    for (const te::Expr& size : shape) {
      const expr::Expr& value = type.shape.emplace_back(te::size_of(size));
      if (!value.as_integer() && value.op() != expr::Op::Variable)
        throw invalid_input("a size of input '{}' must be an integer or a dimension, not {}", name,
                            size.text());
    }
    const size_t id = state()->add({}, {}, {state()->builder.input(name, type)});
    state()->parameters.push_back({name, type});
    return Value(state(), id);
  });
}

Value GraphBuilder::constant(Constant value) {
  return guarded([&] {
    const auto action = [stored = to_value(std::move(value))](auto&&...) { return onnx::Data{stored}; };
    return Value(state(), state()->add({}, action));
  });
}

Value GraphBuilder::sizes(const te::Shape& sizes) {
  return guarded([&] {
    const expr::Shape elements = unsimplified(sizes);
    return Value(state(), state()->add_elements({DType::Int64, {elements.size()}}, elements));
  });
}

Value GraphBuilder::scalar(const te::Expr& number, const Value& like) {
  return guarded([&] {
    const DType dtype = onnx::as_tensor(state()->data[id_of(like)]).dtype();
    if (!number.state()->tensors.empty())
      throw invalid_input("an element of a kernel's tensor cannot be used in a graph");
    if (is_storage_only(dtype)) throw invalid_input("there is no arithmetic on {}; cast it", name_of(dtype));
    return Value(state(), state()->add_elements({dtype, {}}, {converted(*number.state(), dtype)}));
  });
}

Value GraphBuilder::on_device(const Value& value, const std::string& device) {
  return guarded([&] {
    const std::string name = fmt::format("on_device_{}", state()->notes.size());
    const auto action = [=](graph::Builder& g, const onnx::Data& data, const auto&) {
      g.set_sources({name});
      return onnx::Data{g.add(ops::OnDevice{device}, {onnx::as_tensor(data[0])})};
    };
    return Value(state(), state()->add({id_of(value)}, action));
  });
}

Value GraphBuilder::call_driver(const std::string& function, const std::vector<Value>& inputs,
                                const te::Shape& shape, const std::string& dtype) {
  return guarded([&] {
    driver::require_identifier(function);
    std::vector<size_t> ids;
    for (const Value& input : inputs) ids.push_back(id_of(input));
    const graph::TensorType type{parse_dtype(dtype), unsimplified(shape)};
    state()->require_known(type.shape);
    const auto action = [=](graph::Builder& g, const onnx::Data& data, const expr::Substitution& sizes) {
      graph::External call{.function = function, .results = {type}, .takes_handle = true};
      for (expr::Expr& size : call.results[0].shape) size = simplify(substitute(size, sizes));
      for (const graph::Value& input : tensors_of(data)) call.dims = concatenated(call.dims, input.shape());
      call.dims = concatenated(call.dims, call.results[0].shape);
      g.set_sources({function});
      return onnx::Data{g.add(call, tensors_of(data))};
    };
    return Value(state(), state()->add(std::move(ids), action));
  });
}

std::vector<Value> GraphBuilder::node(const std::string& type,
                                      const std::vector<std::optional<Value>>& inputs,
                                      const Attributes& attributes, const NodeOptions& options) {
  return guarded([&] {
    std::vector<size_t> ids;
    for (const std::optional<Value>& input : inputs) ids.push_back(input ? id_of(*input) : kLeftOut);
    for (const Value& value : options.captured) ids.push_back(id_of(value));
    for (const auto& attribute : attributes) {
      if (const auto* subgraph = std::get_if<Graph>(&attribute.second.value)) state()->nest(*subgraph);
    }
    const std::string name =
        options.name.empty() ? fmt::format("{}_{}", type, state()->notes.size()) : options.name;
    const NodeRecipe recipe{type, name, attributes, options.outputs, options.captured.size()};
    return values_from(state()->add(
        std::move(ids),
        [recipe](graph::Builder& g, const onnx::Data& data, const auto&) { return recipe.add_to(g, data); }));
  });
}

std::vector<Value> GraphBuilder::call(const Graph& graph, const std::vector<Value>& inputs) {
  return guarded([&] {
    std::vector<size_t> ids;
    for (const Value& input : inputs) ids.push_back(id_of(input));
    state()->nest(graph);
    return values_from(
        state()->add(std::move(ids), [graph](graph::Builder& g, const onnx::Data& data, const auto&) {
          return api::call(*graph.state(), g, data);
        }));
  });
}

Graph GraphBuilder::finish(const std::vector<std::pair<std::string, Value>>& outputs) const {
  return guarded([&] {
    if (outputs.empty()) throw invalid_input("a graph needs an output");
    GraphState graph{.name = state()->name, .depth = state()->depth};
    std::vector<size_t> ids;
    for (const auto& [name, value] : outputs) {
      if (name.empty()) throw invalid_input("an output needs a name");
      if (has(graph.names.outputs, name)) throw invalid_input("two outputs are named '{}'", name);
      graph.names.outputs.push_back(name);
      ids.push_back(id_of(value));
    }
    for (const Parameter& parameter : state()->parameters) graph.names.inputs.push_back(parameter.name);
    graph.call = [ids, parameters = state()->parameters,
                  notes = std::make_shared<const std::vector<Note>>(state()->notes)](
                     graph::Builder& g, const onnx::Data& arguments) {
      return pick(play(*notes, g, arguments, match_sizes(g, parameters, tensors_of(arguments))), ids);
    };
    return with_parameters(std::move(graph), state()->parameters);
  });
}

}  // namespace tilery::api
