// Sequences and optionals.
#include "expr/simplify.h"
#include "onnx/structured.h"
#include "onnx/tensor_reader.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using ops::Sequence;

Expr position(Builder& g, const StructuredNode& node, size_t i) {
  return read_scalar(g, node.reader.input(i), "the position");
}

Data empty(Builder&, const StructuredNode& node) {
  return {Sequence(dtype_from_onnx(node.reader.integer("dtype", 1)), Values())};
}

Data construct(Builder&, const StructuredNode& node) {
  const Values items = node.reader.all_inputs();
  return {Sequence(items[0].dtype(), items)};
}

Data at(Builder& g, const StructuredNode& node) {
  return {as_sequence(node.input(0)).at(g, position(g, node, 1))};
}

Data insert(Builder& g, const StructuredNode& node) {
  const Sequence sequence = as_sequence(node.input(0));
  return {sequence.insert(g, node.reader.has_input(2) ? position(g, node, 2) : sequence.length(),
                          node.reader.input(1))};
}

Data erase(Builder& g, const StructuredNode& node) {
  return {as_sequence(node.input(0)).erase(g, node.reader.has_input(1) ? position(g, node, 1) : -1)};
}

Data sequence_length(Builder& g, const StructuredNode& node) {
  return {g.elements({DType::Int64, {}}, {as_sequence(node.input(0)).length()})};
}

Data sequence_concat(Builder& g, const StructuredNode& node) {
  const Sequence sequence = as_sequence(node.input(0));
  if (!sequence.rank())
    throw unsupported("the rank of the sequence's tensors is not known; declare their shape");
  const bool stacks = node.reader.flag("new_axis");
  const int axis = to_axis(node.reader.integer("axis"), *sequence.rank() + (stacks ? 1 : 0));
  return {stacks ? sequence.stack(g, axis) : sequence.concat(g, axis)};
}

Data sequence_split(Builder& g, const StructuredNode& node) {
  NodeReader& reader = node.reader;
  const Value x = reader.input(0);
  const int axis = to_axis(reader.integer("axis", 0), x.rank());
  const Expr& extent = x.shape()[axis];
  const bool drops_axis = !reader.flag("keepdims", true) && !reader.has_input(1);
  const auto piece = [&](Builder& builder, const Expr& start, const Expr& size) {
    ops::Slice part = ops::Slice::whole(x.shape());
    part.runs[axis] = {simplify(start), simplify(size)};
    const Value sliced = ops::slice(builder, x, part);
    return drops_axis ? ops::squeeze(builder, sliced, {axis}) : sliced;
  };

  if (reader.has_input(1) && reader.input(1).rank() > 0) {
    const Shape sizes = g.read_sizes(reader.input(1), {0, graph::kMaxElements});
    Shape starts{0};
    for (const Expr& size : sizes) starts.push_back(simplify(starts.back() + size));
    g.require(equal(starts.back(), extent), "the sizes do not add up to the length of the axis");
    Values pieces;
    for (size_t i = 0; i < sizes.size(); ++i) pieces.push_back(piece(g, starts[i], sizes[i]));
    return {Sequence(x.dtype(), pieces)};
  }
  const Expr size = reader.has_input(1) ? g.read_sizes(reader.input(1), {1, graph::kMaxElements})[0] : 1;
  return {Sequence::generate(g, ceil_div(extent, size), {x.dtype()}, [&](Builder& builder, const Expr& i) {
    return Values{piece(builder, i * size, size == 1 ? size : minimum(size, extent - i * size))};
  })[0]};
}

Data map(Builder& g, const StructuredNode& node) {
  const GraphProto& source = node.reader.subgraph("body");
  const Expr length = as_sequence(node.input(0)).length();
  Data inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (const auto* sequence = std::get_if<Sequence>(&inputs.emplace_back(node.input(i)))) {
      g.require(equal(sequence->length(), length), "the sequences differ in length");
    }
  }
  std::vector<DType> dtypes;
  dtypes.reserve(source.outputs.size());
  for (const ValueInfoProto& output : source.outputs) dtypes.push_back(dtype_from_onnx(output.elem_type));
  const std::vector<Sequence> results =
      Sequence::generate(g, length, dtypes, [&](Builder& builder, const Expr& i) {
        Data arguments = inputs;
        for (Datum& argument : arguments) {
          if (const auto* sequence = std::get_if<Sequence>(&argument)) argument = sequence->at(builder, i);
        }
        Values items;
        for (const Datum& output : node.import(builder, source, arguments))
          items.push_back(as_tensor(output));
        return items;
      });
  return {results.begin(), results.end()};
}

Data optional(Builder&, const StructuredNode& node) {
  if (const Datum content = node.input(0); !is_left_out(content)) {
    node.reader.ignore("type");
    return {present(content)};
  }
  const TypeProto& type = node.reader.type("type");
  return {Optional{graph::scalar(DType::Bool, 0), Sequence(dtype_from_onnx(type.elem_type), Values()),
                   form_of(type).role == Role::Tensor}};
}

Data has_element(Builder&, const StructuredNode& node) {
  const Datum input = node.input(0);
  const auto* optional = std::get_if<Optional>(&input);
  return {optional ? optional->is_present : graph::scalar(DType::Bool, is_left_out(input) ? 0 : 1)};
}

Data get_element(Builder& g, const StructuredNode& node) {
  const Datum input = node.input(0);
  if (is_left_out(input)) throw invalid_model("input 0 is missing");
  const auto* optional = std::get_if<Optional>(&input);
  return {optional ? content_of(g, *optional) : input};
}

}  // namespace

StructuredTable sequence_converters() {
  return {
      {"ConcatFromSequence", sequence_concat},
      {"Identity", [](Builder&, const StructuredNode& node) { return Data{node.input(0)}; }},
      {"Optional", optional},
      {"OptionalGetElement", get_element},
      {"OptionalHasElement", has_element},
      {"SequenceAt", at},
      {"SequenceConstruct", construct},
      {"SequenceEmpty", empty},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", sequence_length},
      {"SequenceMap", map},
      {"SplitToSequence", sequence_split},
  };
}

}  // namespace tilery::onnx
