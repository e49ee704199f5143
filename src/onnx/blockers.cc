#include "onnx/blockers.h"

#include <algorithm>

#include "onnx/node_order.h"

namespace tilery::onnx {

BlockerSearch::BlockerSearch(const ModelProto& model, Scope& scope, graph::Builder& builder)
    : model_(model), scope_(scope), builder_(builder) {
  for (const std::string_view encoded : model.graph.value_infos) {
    const ValueInfoProto info = parse_value_info(encoded);
    hints_[info.name] = static_cast<const TypeProto&>(info);
  }
}

bool BlockerSearch::attempt(bool rests_on_guess, const std::function<void()>& add) {
  try {
    add();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal && !rests_on_guess) throw;
    const auto is_same = [&](const Error& other) { return std::string_view(other.what()) == error.what(); };
    const bool is_news = blockers_.empty() || !is_same(blockers_.back());
    if (is_news && (!rests_on_guess || error.kind() == ErrorKind::Unsupported)) blockers_.push_back(error);
    return false;
  }
}

void BlockerSearch::try_input(std::string_view name, const std::function<void()>& add) {
  if (!attempt(false, add)) guess(name, {});
}

void BlockerSearch::try_output(std::string_view name, const std::function<void()>& add) {
  if (!guessed_.contains(name)) attempt(false, add);
}

void BlockerSearch::try_node(const NodeProto& node) {
  std::vector<std::string_view> sources = node.inputs;
  sources.insert(sources.end(), node.captures.begin(), node.captures.end());
  const bool rests_on_guess =
      std::ranges::any_of(sources, [&](std::string_view name) { return guessed_.contains(name); });
  const bool is_added =
      !find_unknown_operators(node, "", 0) && attempt(rests_on_guess, [&] { scope_.add_node(node); });
  for (const std::string_view output : node.outputs) {
    if (output.empty()) continue;
    if (!is_added) guess(output, sources);
    if (rests_on_guess) guessed_.insert(output);
  }
}

bool BlockerSearch::find_unknown_operators(const NodeProto& node, const std::string& place, int depth) {
  const std::string here = place + describe(node);
  const auto search = [&](const GraphProto& graph) {
    bool found = false;
    for (const NodeProto& inner : graph.nodes) found |= find_unknown_operators(inner, here + ": ", depth + 1);
    return found;
  };
  if (depth > kDeepestNesting) return false;  // importing it reports that
  if (const FunctionProto* function = function_called_by(node, model_)) {
    if (has_unknown_.emplace(function, false).second) has_unknown_[function] = search(function->body);
    return has_unknown_[function];
  }
  bool found = !has_converter(node, {});
  if (found) blockers_.push_back(unknown_operator(node).within(here));
  for (const AttributeProto& attribute : node.attributes)
    found |= attribute.graph && search(*attribute.graph);
  return found;
}

// The declared type if there is one, and otherwise that of the first source with the most axes.
void BlockerSearch::guess(std::string_view name, const std::vector<std::string_view>& sources) {
  guessed_.insert(name);
  graph::TensorType type{DType::Float32, {}};
  try {
    bool is_first = true;
    for (const std::string_view source : sources) {
      const Datum datum = scope_.lookup(source);
      if (is_left_out(datum) || (!is_first && as_tensor(datum).rank() <= type.rank())) continue;
      type = as_tensor(datum).type();
      is_first = false;
    }
    if (const auto hint = hints_.find(name); hint != hints_.end() && hint->second.shape) {
      type = {dtype_from_onnx(hint->second.elem_type), {}};
      for (const DimensionProto& axis : *hint->second.shape)
        type.shape.push_back(axis.size ? *axis.size : builder_.new_size());
      graph::check_limits(type.shape);
    }
  } catch (const Error&) {
    type = {DType::Float32, {}};
  }
  scope_.define(name, builder_.input(std::string(name), type));
}

}  // namespace tilery::onnx
