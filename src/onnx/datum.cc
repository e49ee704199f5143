#include "onnx/datum.h"

#include <algorithm>

#include "support/error.h"
#include "support/overloaded.h"

namespace tilery::onnx {

using graph::Value;
using ops::Sequence;

bool is_left_out(const Datum& datum) {
  return std::holds_alternative<Value>(datum) && !std::get<Value>(datum).defined();
}

Form form_of(const Datum& datum) {
  return std::visit(Overloaded{[](const Value&) { return Form{}; },
                               [](const Sequence& sequence) { return Form{Role::Sequence, sequence.rank()}; },
                               [](const Optional& optional) {
                                 return Form{
                                     optional.holds_tensor ? Role::OptionalTensor : Role::OptionalSequence,
                                     optional.content.rank()};
                               }},
                    datum);
}

Form form_of(const TypeProto& type) {
  if (!type.is_known)
    throw unsupported("only tensors, sequences of tensors and optionals of those are supported");
  Form form{type.is_sequence ? Role::Sequence : Role::Tensor};
  if (type.is_optional) form.role = type.is_sequence ? Role::OptionalSequence : Role::OptionalTensor;
  if (type.shape) form.rank = static_cast<int>(type.shape->size());
  return form;
}

Optional present(const Datum& content) {
  const Value yes = graph::scalar(DType::Bool, 1);
  if (const auto* sequence = std::get_if<Sequence>(&content)) return {yes, *sequence, false};
  return {yes, Sequence(as_tensor(content).dtype(), {as_tensor(content)}), true};
}

Datum content_of(graph::Builder& g, const Optional& optional) {
  g.require(~equal(g.read_sizes(optional.is_present)[0], 0), "the optional is empty");
  if (!optional.holds_tensor) return optional.content;
  g.require(less(0, optional.content.length()), "the optional is empty");
  return optional.content.at(g, 0);
}

void flatten(graph::Builder& g, const Datum& datum, graph::Values& tensors) {
  if (const auto* sequence = std::get_if<Sequence>(&datum)) {
    std::ranges::copy(sequence->packed(g), std::back_inserter(tensors));
  } else if (const auto* optional = std::get_if<Optional>(&datum)) {
    flatten(g, optional->content, tensors);
    tensors.push_back(optional->is_present);
  } else {
    tensors.push_back(as_tensor(datum));
  }
}

Datum unflatten(const Form& form, std::span<const Value>& tensors) {
  const std::span<const Value> own = tensors.first(part_suffixes(form.role).size());
  tensors = tensors.subspan(own.size());
  if (form.role == Role::Tensor) return own[0];
  Sequence sequence(own[0], own[1], form.rank);
  if (form.role == Role::Sequence) return sequence;
  return Optional{own[2], std::move(sequence), form.role == Role::OptionalTensor};
}

std::vector<std::string_view> part_suffixes(Role role) {
  if (role == Role::Tensor) return {""};
  if (role == Role::Sequence) return {"", ":layout"};
  return {"", ":layout", ":present"};
}

const Value& as_tensor(const Datum& datum) {
  const auto* tensor = std::get_if<Value>(&datum);
  if (!tensor) throw invalid_model("a sequence or an optional stands where a tensor is needed");
  if (!tensor->defined()) throw invalid_model("a tensor that is needed is left out");
  return *tensor;
}

const Sequence& as_sequence(const Datum& datum) {
  const auto* sequence = std::get_if<Sequence>(&datum);
  if (!sequence) throw invalid_model("a sequence is needed, but something else is given");
  return *sequence;
}

}  // namespace tilery::onnx
