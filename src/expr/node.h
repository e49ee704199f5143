// The storage behind Expr. Only src/expr includes this.
#pragma once

#include <variant>

#include "expr/buffer.h"

namespace tilery::expr {

struct VariableInfo {
  uint64_t serial;
  std::string name;
  Interval range;
  bool operator==(const VariableInfo&) const = default;
};

// A constant holds an int64; for floats, the bits of a double.
using Payload = std::variant<std::monostate, int64_t, VariableInfo, Buffer, std::string>;

struct NodeContent {
  Op op;
  Type type;
  std::vector<Expr> operands;
  Payload payload;
  bool operator==(const NodeContent&) const = default;
};

struct Node : NodeContent, std::enable_shared_from_this<Node> {
  Node(NodeContent content, size_t content_hash);
  ~Node();
  size_t hash;
  // One bit for each variable inside, which others may share. It lets a search skip most of an expression.
  uint64_t variable_bits = 0;
};

// The one expression with this content.
Expr intern(NodeContent content);

}  // namespace tilery::expr
