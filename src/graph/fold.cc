#include "graph/fold.h"

#include <algorithm>
#include <cmath>

#include "expr/scalar.h"
#include "graph/control.h"
#include "graph/elements.h"
#include "graph/external.h"
#include "graph/symbolic_evaluation.h"
#include "loop/builder.h"
#include "loop/interpreter.h"
#include "support/error.h"

namespace tilery::graph {
namespace {

struct Budget {
  int64_t elements;  // of each result
  double steps;
};
constexpr Budget kInterpreted{4096, 32768};
constexpr Budget kSymbolic{64, 1024};

// How many statements run, at most; infinity when that is not known.
double steps_in(const loop::Body& body) {
  double steps = 0;
  for (const loop::Stmt& statement : body) {
    steps += 1;
    if (statement.as<loop::While>()) return INFINITY;
    if (const auto* branch = statement.as<loop::If>()) {
      steps += steps_in(branch->then_body) + steps_in(branch->else_body);
    } else if (const auto* repeated = statement.as<loop::For>()) {
      std::optional<int64_t> extent = repeated->extent.as_integer();
      if (!extent) return INFINITY;
      if (*extent > 0) steps += static_cast<double>(*extent) * steps_in(repeated->body);
    }
  }
  return steps;
}

bool results_have_at_most(const Node& node, int64_t elements) {
  return std::ranges::all_of(node.results, [&](const Value& result) {
    return static_element_count(result.shape()).value_or(INT64_MAX) <= elements;
  });
}

Values empty_constants(const Node& node) {
  Values constants;
  for (const Value& result : node.results) constants.push_back(Value::constant(result.type(), {}));
  return constants;
}

Values interpret(const Node& node, const loop::Function& function) {
  std::vector<std::span<const std::byte>> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value& input : node.inputs) inputs.push_back(input.storage()->bytes);

  std::vector<loop::Bytes> outputs;
  try {
    outputs = loop::interpret(function, inputs);
  } catch (const Error& error) {
    // The bad input is a constant, and so a part of the model.
    if (error.kind() == ErrorKind::InvalidInput) throw invalid_model("{}", error.what());
    throw;
  }

  Values constants;
  for (size_t i = 0; i < outputs.size(); ++i) {
    constants.push_back(Value::constant(node.results[i].type(), Storage::owning(std::move(outputs[i]))));
  }
  return constants;
}

std::optional<int64_t> total_bytes(const Values& values) {
  int64_t total = 0;
  for (const Value& value : values) {
    std::optional<int64_t> bytes = static_size_in_bytes(value.type());
    if (!bytes || __builtin_add_overflow(total, *bytes, &total)) return std::nullopt;
  }
  return total;
}

}  // namespace

std::optional<Values> fold(Builder& builder, const Node& node) {
  if (as_host_operator(node) || node.op.as<Elements>() || node.op.as<External>()) return std::nullopt;
  if (results_have_at_most(node, 0)) return empty_constants(node);
  if (!std::ranges::all_of(node.inputs, has_known_elements)) return std::nullopt;

  // A vector may be an operand that must be known, and is too small to matter.
  if (node.op.decodes_weights() && node.inputs[0].rank() > 1) return std::nullopt;
  bool all_constant = std::ranges::all_of(node.inputs, &Value::storage);
  if (all_constant && node.op.structure() == Structure::Reshape &&
      total_bytes(node.results) == total_bytes(node.inputs)) {
    return Values{Value::constant(node.results[0].type(), *node.inputs[0].storage())};
  }

  if (!results_have_at_most(node, kInterpreted.elements)) return std::nullopt;
  loop::Function function = function_of(node);
  double steps = steps_in(function.body);
  if (all_constant && function.dims.empty() && steps <= kInterpreted.steps) return interpret(node, function);
  if (results_have_at_most(node, kSymbolic.elements) && steps <= kSymbolic.steps) {
    return evaluate_symbolically(builder, function, node.inputs);
  }
  return std::nullopt;
}

bool can_derive_weights(const Node& node) {
  if (as_host_operator(node) || node.op.as<External>() ||
      !std::ranges::all_of(node.inputs, &Value::is_weight))
    return false;
  std::optional<int64_t> written = total_bytes(node.results);
  // An attribute, such as the start of a slice, can depend on a dimension that no shape shows.
  return written && (written <= total_bytes(node.inputs) || node.op.may_widen_weights()) &&
         function_of(node).dims.empty();
}

bool is_finite(const Value& constant) {
  std::span<const std::byte> bytes = constant.storage()->bytes;
  for (size_t offset = 0; offset < bytes.size(); offset += size_in_bytes(constant.dtype())) {
    if (!std::isfinite(expr::read_scalar(constant.dtype(), &bytes[offset]).real)) return false;
  }
  return true;
}

}  // namespace tilery::graph
