#include "graph/pattern.h"

#include <algorithm>

#include "graph/elements.h"
#include "support/error.h"

namespace tilery::graph::pattern {

namespace {

bool match_inputs(const std::vector<Pattern>& inputs, const Node& node) {
  return std::ranges::equal(inputs, node.inputs,
                            [](const Pattern& test, const Value& input) { return test(input); });
}

}  // namespace

Pattern any(Value& capture) {
  return [&capture](const Value& value) { return (capture = value).defined(); };
}

Pattern any_constant(Value& capture) {
  return [&capture](const Value& value) { return (capture = value).storage() != nullptr; };
}

Pattern number(double wanted) {
  return [wanted](const Value& value) {
    std::optional<Expr> element = as_single_constant(value);
    // Constants are interned by their bits, so this tells 0 from -0.
    return element && expr::cast(DType::Float64, *element) == expr::real(DType::Float64, wanted);
  };
}

Pattern made_by(Operator op, std::vector<Pattern> inputs) {
  return [op = std::move(op), inputs = std::move(inputs)](const Value& value) {
    const Node* node = value.producer();
    return node && node->op == op && match_inputs(inputs, *node);
  };
}

Pattern made_by_name(std::string name, std::vector<Pattern> inputs) {
  return [name = std::move(name), inputs = std::move(inputs)](const Value& value) {
    const Node* node = value.producer();
    return node && node->op.name() == name && match_inputs(inputs, *node);
  };
}

Pattern made_by_either_order(const Operator& op, const Pattern& a, const Pattern& b) {
  return [straight = made_by(op, {a, b}), swapped = made_by(op, {b, a})](const Value& value) {
    return straight(value) || swapped(value);
  };
}

Pattern Search::one_of(std::vector<Pattern> choices) {
  return [this, choices = std::move(choices)](const Value& value) {
    if (met_ == turns_.size()) turns_.push_back({0, choices.size()});
    return choices[turns_[met_++].choice](value);
  };
}

bool Search::advance() {
  if (++tries_ > kMostTries)
    throw invalid_input("a pattern has more than {} ways to try at one node", kMostTries);
  met_ = 0;
  while (!turns_.empty() && ++turns_.back().choice == turns_.back().count) turns_.pop_back();
  if (turns_.empty()) tries_ = 0;
  return !turns_.empty();
}

}  // namespace tilery::graph::pattern
