#include "expr/traverse.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <unordered_set>

#include "expr/node.h"
#include "support/lists.h"

namespace tilery::expr {
namespace {

using Test = std::function<bool(const Expr&)>;

// Visits the parts that have all of `bits` among their variables.
class Search {
 public:
  Search(const Test& test, uint64_t bits) : test_(test), bits_(bits) {}

  bool visit(const Expr& e) {
    if ((e.node()->variable_bits & bits_) != bits_ || !seen_.insert(e.node()).second) return false;
    for (const Expr& operand : e.operands()) {
      if (visit(operand)) return true;
    }
    return test_(e);
  }

 private:
  const Test& test_;
  uint64_t bits_;
  // Most expressions are small, and allocating would take longer than searching.
  std::array<std::byte, 2048> memory_;
  std::pmr::monotonic_buffer_resource arena_{memory_.data(), memory_.size()};
  std::pmr::unordered_set<const Node*> seen_{&arena_};
};

// Leaves the parts that have none of `bits` among their variables as they are, if there are any bits.
Expr rebuild(const Expr& e, const std::function<Expr(const Expr&)>& change, Substitution& done,
             uint64_t bits) {
  if (bits != 0 && (e.node()->variable_bits & bits) == 0) return e;
  if (auto found = done.find(e); found != done.end()) return found->second;
  std::vector<Expr> operands;
  operands.reserve(e.operands().size());
  for (const Expr& operand : e.operands()) operands.push_back(rebuild(operand, change, done, bits));
  if (std::ranges::equal(operands, e.operands())) return done[e] = change(e);
  const Expr rebuilt = with_operands(e, std::move(operands));
  return done[e] = change(rebuilt);
}

}  // namespace

bool any_node(const Expr& root, const Test& test) { return Search(test, 0).visit(root); }

void for_each_node(const Expr& root, const std::function<void(const Expr&)>& visit) {
  any_node(root, [&](const Expr& e) {
    visit(e);
    return false;
  });
}

bool contains(const Expr& root, const Expr& part) {
  if (root.operands().empty()) return root == part;
  const Test is_part = [&](const Expr& e) { return e == part; };
  return Search(is_part, part.node()->variable_bits).visit(root);
}

std::vector<Expr> variables_in(const Expr& root) {
  std::vector<Expr> variables;
  for_each_node(root, [&](const Expr& e) {
    if (e.op() == Op::Variable) variables.push_back(e);
  });
  return variables;
}

Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& change) {
  Substitution done;
  return rebuild(root, change, done, 0);
}

Expr substitute(const Expr& root, const Substitution& replacements) {
  Substitution done = replacements;
  uint64_t bits = 0;
  for (const auto& [key, replacement] : replacements) {
    bits |= key.node()->variable_bits;
    if (key.node()->variable_bits != 0) continue;
    bits = 0;
    break;
  }
  return rebuild(root, [](const Expr& e) { return e; }, done, bits);
}

bool has_checks(const Expr& root) {
  return any_node(root, [](const Expr& e) { return e.op() == Op::Checked; });
}

bool can_fail(const Expr& root) {
  return any_node(root, [](const Expr& e) { return e.op() == Op::Load || e.op() == Op::Checked; });
}

Expr without_checks(const Expr& root) {
  return rewrite(root, [](const Expr& e) { return e.op() == Op::Checked ? e.operand(1) : e; });
}

Expr with_numbered_checks(const Expr& root, std::vector<std::string>& messages) {
  return rewrite(root, [&](const Expr& e) {
    if (e.op() != Op::Checked) return e;
    add_once(messages, e.message());
    return checked(e.operand(0), e.operand(1), std::to_string(position_of(messages, e.message()) + 1));
  });
}

}  // namespace tilery::expr
