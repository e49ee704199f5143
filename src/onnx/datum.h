// What an ONNX name can stand for, and how that crosses a boundary where only tensors may pass.
#pragma once

#include <variant>

#include "onnx/proto.h"
#include "ops/sequence.h"
#include "support/role.h"

namespace tilery::onnx {

struct Optional {
  graph::Value is_present;  // a bool of rank 0
  ops::Sequence content;
  bool holds_tensor;  // as the only item of `content`
};

// An undefined Value stands for an input that was left out.
using Datum = std::variant<graph::Value, ops::Sequence, Optional>;
using Data = std::vector<Datum>;

bool is_left_out(const Datum& datum);

// What is left to know of a datum once it is tensors.
struct Form {
  Role role = Role::Tensor;
  std::optional<int> rank;  // of the tensors in it
};

Form form_of(const Datum& datum);
// Throws Unsupported for a type that Tilery lacks.
Form form_of(const TypeProto& type);

Optional present(const Datum& content);
// An empty optional fails the run.
Datum content_of(graph::Builder& g, const Optional& optional);

// Appends the datum's tensors.
void flatten(graph::Builder& g, const Datum& datum, graph::Values& tensors);
// Takes its tensors from the front of `tensors`.
Datum unflatten(const Form& form, std::span<const graph::Value>& tensors);

// What follows the datum's name in the names of its tensors.
std::vector<std::string_view> part_suffixes(Role role);

// These throw InvalidModel for anything else.
const graph::Value& as_tensor(const Datum& datum);
const ops::Sequence& as_sequence(const Datum& datum);

}  // namespace tilery::onnx
