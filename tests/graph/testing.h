// Shorthand for tests that build graphs.
#pragma once

#include <gmock/gmock.h>

#include "graph/builder.h"
#include "graph/printer.h"
#include "support/error.h"

namespace tilery::graph {

// A float32 constant of small numbers of both signs.
inline Value weights(const Shape& shape) {
  std::vector<Expr> elements(*static_element_count(shape));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<int>(i % 7) - 2;
  return constant({DType::Float32, shape}, elements);
}

inline Value integers(const std::vector<Expr>& elements) {
  return constant({DType::Int64, {elements.size()}}, elements);
}

class GraphTest : public testing::Test {
 protected:
  Value input(const Shape& shape, std::string name = "x") {
    return g.input(std::move(name), {DType::Float32, shape});
  }
  // Starts with a line break, as the raw strings that it is compared with do.
  std::string text() const { return "\n" + to_string(graph); }

  Graph graph;
  Builder g{graph};
};

// Matches a function that throws an Error of this kind, with `part` in its message.
inline auto fails_with(ErrorKind kind, const std::string& part) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::kind, kind),
                                               testing::Property(&Error::what, testing::HasSubstr(part))));
}

}  // namespace tilery::graph
