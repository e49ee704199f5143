// Patterns over the nodes that lead to a value. This one matches x ** 2:
//
//   Value x;
//   if (made_by(ops::kPow, {any(x), number(2)})(value)) ...
//
// After a failed match the captures mean nothing.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace tilery::graph::pattern {

using Pattern = std::function<bool(const Value&)>;

Pattern any(Value& capture);
Pattern any_constant(Value& capture);
// A constant whose only element is exactly `wanted`. Its rank may be above zero, and so raise a result's.
Pattern number(double wanted);

Pattern made_by(Operator op, std::vector<Pattern> inputs);
Pattern made_by_either_order(const Operator& op, const Pattern& a, const Pattern& b);

// A value made by an operator of this kind, with any attributes and inputs.
template <class Definition>
Pattern any_made_by(Value& capture) {
  return [&capture](const Value& value) { return producer_as<Definition>(capture = value) != nullptr; };
}

}  // namespace tilery::graph::pattern
