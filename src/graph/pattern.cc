#include "graph/pattern.h"

#include <algorithm>

#include "graph/elements.h"

namespace tilery::graph::pattern {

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
    return node && node->op == op &&
           std::ranges::equal(inputs, node->inputs,
                              [](const Pattern& test, const Value& input) { return test(input); });
  };
}

Pattern made_by_either_order(const Operator& op, const Pattern& a, const Pattern& b) {
  return [straight = made_by(op, {a, b}), swapped = made_by(op, {b, a})](const Value& value) {
    return straight(value) || swapped(value);
  };
}

}  // namespace tilery::graph::pattern
