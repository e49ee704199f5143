#include <algorithm>
#include <unordered_set>

#include "graph/rewrite.h"
#include "passes/passes.h"
#include "support/bytes.h"

namespace tilery::passes {
namespace {

using graph::Node;
using graph::Value;

// Exporters write a new constant for each use of a number, so small constants are compared by their contents.
constexpr size_t kLargestComparedConstant = 256;

std::optional<std::string_view> comparable_bytes(const Value& value) {
  if (!value.storage() || value.storage()->bytes.size() > kLargestComparedConstant) return std::nullopt;
  return text_of(value.storage()->bytes);
}

bool same_tensor(const Value& a, const Value& b) {
  return a == b ||
         (comparable_bytes(a) && comparable_bytes(a) == comparable_bytes(b) && a.type() == b.type());
}

struct HashOfWork {
  size_t operator()(const Node* node) const {
    size_t hash = std::hash<std::string>()(std::string(node->op.name()) + node->op.attributes());
    auto mix = [&](size_t part) { hash = hash * 1000003 + part; };
    for (const Value& input : node->inputs) {
      std::optional<std::string_view> bytes = comparable_bytes(input);
      mix(bytes ? std::hash<std::string_view>()(*bytes) : std::hash<Value>()(input));
    }
    for (const Value& result : node->results) {
      for (const graph::Expr& size : result.shape()) mix(std::hash<graph::Expr>()(size));
    }
    return hash;
  }
};

struct SameWork {
  bool operator()(const Node* a, const Node* b) const {
    return a->op == b->op && std::ranges::equal(a->inputs, b->inputs, same_tensor);
  }
};

}  // namespace

void merge_duplicates(graph::Graph& graph) {
  std::unordered_set<const Node*, HashOfWork, SameWork> seen;
  graph::rewrite(graph, [&](graph::Rewriter&, const Node& node) -> std::optional<graph::Values> {
    if (!node.regions.empty()) return std::nullopt;
    auto [first, is_new] = seen.insert(&node);
    if (is_new) return std::nullopt;
    return (*first)->results;
  });
}

}  // namespace tilery::passes
