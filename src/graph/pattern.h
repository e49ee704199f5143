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
// With any attributes.
Pattern made_by_name(std::string name, std::vector<Pattern> inputs);
Pattern made_by_either_order(const Operator& op, const Pattern& a, const Pattern& b);

// A value made by an operator of this kind, with any attributes and inputs.
template <class Definition>
Pattern any_made_by(Value& capture) {
  return [&capture](const Value& value) { return producer_as<Definition>(capture = value) != nullptr; };
}

// Finds every way in which a pattern matches, by trying it once for each sequence of choices:
//
//   do { if (pattern(value)) ... } while (search.advance());
class Search {
 public:
  static constexpr int kMostTries = 100'000;

  // Tries only the choice whose turn it is. The search must outlive it.
  Pattern one_of(std::vector<Pattern> choices);
  // Returns false when none is left, and is then ready for another value. Throws after too many.
  bool advance();

 private:
  struct Turn {
    size_t choice;
    size_t count;
  };

  std::vector<Turn> turns_;  // in the order in which the match meets them
  size_t met_ = 0;
  int tries_ = 0;
};

}  // namespace tilery::graph::pattern
