// If, Loop and Scan.
#include "expr/simplify.h"
#include "graph/control.h"
#include "onnx/structured.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using graph::Iteration;

Expr read_condition(Builder& g, const Value& tensor) {
  if (tensor.dtype() != DType::Bool)
    throw invalid_model("the condition must be a bool, but is {}", to_string(tensor.type()));
  return ~equal(read_scalar(g, tensor, "the condition"), 0);
}

// The forms of some data that take several paths, as through the arms of a branch or around a loop.
class Junction {
 public:
  Values flatten(Builder& g, std::span<const Datum> data) {
    const bool is_first = !forms_;
    if (is_first) forms_.emplace();
    if (!is_first && forms_->size() != data.size())
      throw invalid_model("one path gives {} values and another {}", forms_->size(), data.size());
    Values tensors;
    for (size_t i = 0; i < data.size(); ++i) {
      if (is_first) forms_->push_back(form_of(data[i]));
      Form& form = (*forms_)[i];
      // A loop may start from an optional and then carry its content.
      const bool wraps = form.role >= Role::OptionalTensor && !std::holds_alternative<Optional>(data[i]);
      const Datum datum = wraps ? present(data[i]) : data[i];
      if (form_of(datum).role != form.role)
        throw invalid_model("value {} is of another kind on each path", i);
      if (!form.rank) form.rank = form_of(datum).rank;
      onnx::flatten(g, datum, tensors);
    }
    return tensors;
  }

  // Tensors beyond those of the forms are data as they are.
  Data unflatten(std::span<const Value> tensors) const {
    Data data;
    for (const Form& form : *forms_) data.push_back(onnx::unflatten(form, tensors));
    data.insert(data.end(), tensors.begin(), tensors.end());
    return data;
  }

 private:
  std::optional<std::vector<Form>> forms_;
};

Data if_then_else(Builder& g, const StructuredNode& node) {
  const GraphProto& then = node.reader.subgraph("then_branch");
  const GraphProto& otherwise = node.reader.subgraph("else_branch");
  const Expr condition = read_condition(g, node.reader.input(0));
  if (const auto known = simplify(condition).as_integer())
    return node.import(g, *known != 0 ? then : otherwise, {});
  Junction results;
  const auto arm = [&](const GraphProto& source) {
    return [&](Builder& inside) { return results.flatten(inside, node.import(inside, source, {})); };
  };
  return results.unflatten(branch(g, condition, arm(then), arm(otherwise)));
}

Values tensors_of(std::span<const Datum> data) {
  Values tensors;
  for (const Datum& datum : data) tensors.push_back(as_tensor(datum));
  return tensors;
}

Data loop(Builder& g, const StructuredNode& node) {
  NodeReader& reader = node.reader;
  const GraphProto& source = reader.subgraph("body");
  const Value yes = graph::scalar(DType::Bool, 1);
  Expr limit = reader.has_input(0) ? read_scalar(g, reader.input(0), "the trip count") : INT64_MAX;
  // Without a condition of its own, the loop passes the body's along and ignores it.
  const bool has_condition = reader.has_input(1);
  if (has_condition) limit = select(read_condition(g, reader.input(1)), limit, 0);
  Data initial;
  if (!has_condition) initial.emplace_back(yes);
  for (size_t i = 2; i < node.inputs.size(); ++i) initial.push_back(node.input(i));
  const size_t skipped = has_condition ? 1 : 0;

  Junction carried;
  Data last;
  const Values results = repeat(
      g, limit, carried.flatten(g, initial), [&](Builder& body, const Expr& iteration, const Values& state) {
        Data inputs = carried.unflatten(state);
        if (has_condition) inputs.insert(inputs.begin(), yes);
        inputs.insert(inputs.begin(), body.elements({DType::Int64, {}}, {iteration}));
        Data outputs = node.import(body, source, inputs);
        if (outputs.size() < skipped + initial.size()) throw invalid_model("the body has too few outputs");
        outputs[0] = ops::reshape(body, as_tensor(outputs[0]), {});
        last.assign(outputs.begin() + skipped, outputs.begin() + skipped + initial.size());
        Iteration end{carried.flatten(body, last),
                      tensors_of(std::span(outputs).subspan(skipped + initial.size()))};
        if (has_condition) end.proceeds = read_condition(body, as_tensor(outputs[0]));
        return end;
      });

  Data data = carried.unflatten(results);
  for (size_t i = 0; i < last.size(); ++i) {
    const auto* optional = std::get_if<Optional>(&data[i]);
    if (optional && !std::holds_alternative<Optional>(last[i])) data[i] = content_of(g, *optional);
  }
  if (!has_condition) data.erase(data.begin());
  return data;
}

// x[..., position, ...] without that axis.
Value take(Builder& g, const Value& x, int axis, const Expr& position) {
  ops::Slice part = ops::Slice::whole(x.shape());
  part.runs[axis] = {position, 1};
  return ops::squeeze(g, ops::slice(g, x, part), {axis});
}

std::vector<int64_t> list_or_zeros(NodeReader& node, std::string_view name, size_t length) {
  std::vector<int64_t> list = node.has(name) ? node.integers(name) : std::vector<int64_t>(length);
  if (list.size() != length)
    throw invalid_model("'{}' has {} elements, but must have {}", name, list.size(), length);
  return list;
}

Expr common_length(Builder& g, std::span<const Value> tensors, std::span<const int64_t> axes) {
  const auto length_of = [&](size_t i) { return tensors[i].shape()[to_axis(axes[i], tensors[i].rank())]; };
  for (size_t i = 1; i < tensors.size(); ++i)
    g.require(equal(length_of(i), length_of(0)), "the scanned inputs differ in length");
  return length_of(0);
}

// `inputs` are the states and then the tensors to scan.
Values scan_once(Builder& g, const StructuredNode& node, const Values& inputs, size_t states) {
  NodeReader& reader = node.reader;
  const GraphProto& source = reader.subgraph("body");
  const std::span<const Value> scanned = std::span(inputs).subspan(states);
  if (source.outputs.size() < states) throw invalid_model("the body has too few outputs");
  const size_t stacks = source.outputs.size() - states;
  const std::vector<int64_t> axes = list_or_zeros(reader, "scan_input_axes", scanned.size());
  const std::vector<int64_t> backwards =
      list_or_zeros(reader, reader.opset() < 9 ? "directions" : "scan_input_directions", scanned.size());
  const Expr length = common_length(g, scanned, axes);

  Values results =
      repeat(g, length, {inputs.begin(), inputs.begin() + states},
             [&](Builder& body, const Expr& i, const Values& state) {
               Data arguments(state.begin(), state.end());
               for (size_t k = 0; k < scanned.size(); ++k) {
                 arguments.emplace_back(take(body, scanned[k], to_axis(axes[k], scanned[k].rank()),
                                             backwards[k] != 0 ? length - 1 - i : i));
               }
               const Values outputs = tensors_of(node.import(body, source, arguments));
               return Iteration{{outputs.begin(), outputs.begin() + states},
                                {outputs.begin() + states, outputs.end()}};
             });

  const std::vector<int64_t> output_axes = list_or_zeros(reader, "scan_output_axes", stacks);
  const std::vector<int64_t> prepends = list_or_zeros(reader, "scan_output_directions", stacks);
  for (size_t k = 0; k < stacks; ++k) {
    Value& stacked = results[states + k];
    ops::Slice part = ops::Slice::whole(stacked.shape());
    if (prepends[k] != 0) part.runs[0] = {length - 1, length, -1};
    Axes order = ops::axis_range(1, stacked.rank());
    order.insert(order.begin() + to_axis(output_axes[k], stacked.rank()), 0);
    stacked = ops::transpose(g, ops::slice(g, stacked, part), order);
  }
  return results;
}

Data scan(Builder& g, const StructuredNode& node) {
  NodeReader& reader = node.reader;
  const bool is_batched = reader.opset() < 9;
  if (is_batched && reader.has_input(0)) throw unsupported("'sequence_lens' is not supported");
  Values inputs;
  for (size_t i = is_batched ? 1 : 0; i < node.inputs.size(); ++i) inputs.push_back(reader.input(i));
  const int64_t scanned = reader.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    throw invalid_model("cannot scan {} of {} inputs", scanned, inputs.size());
  const size_t states = inputs.size() - scanned;

  const auto scan_sample = [&](Builder& body, const Expr& sample, const Values&) {
    Values own;
    for (const Value& input : inputs) own.push_back(take(body, input, 0, sample));
    return Iteration{{}, scan_once(body, node, own, states)};
  };
  const Values results =
      is_batched ? repeat(g, common_length(g, inputs, std::vector<int64_t>(inputs.size())), {}, scan_sample)
                 : scan_once(g, node, inputs, states);
  return {results.begin(), results.end()};
}

}  // namespace

StructuredTable control_flow_converters() { return {{"If", if_then_else}, {"Loop", loop}, {"Scan", scan}}; }

}  // namespace tilery::onnx
