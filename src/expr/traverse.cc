#include "expr/traverse.h"

#include <unordered_set>

namespace tilery::expr {
namespace {

using Test = std::function<bool(const Expr&)>;

bool search(const Expr& e, const Test& test, std::unordered_set<const Node*>& seen) {
  if (!seen.insert(e.node()).second) return false;
  for (const Expr& operand : e.operands()) {
    if (search(operand, test, seen)) return true;
  }
  return test(e);
}

Expr rebuild(const Expr& e, const std::function<Expr(const Expr&)>& change, Substitution& done) {
  if (auto found = done.find(e); found != done.end()) return found->second;
  std::vector<Expr> operands;
  operands.reserve(e.operands().size());
  for (const Expr& operand : e.operands()) operands.push_back(rebuild(operand, change, done));
  return done[e] = change(with_operands(e, std::move(operands)));
}

}  // namespace

bool any_node(const Expr& root, const Test& test) {
  std::unordered_set<const Node*> seen;
  return search(root, test, seen);
}

void for_each_node(const Expr& root, const std::function<void(const Expr&)>& visit) {
  any_node(root, [&](const Expr& e) {
    visit(e);
    return false;
  });
}

bool contains(const Expr& root, const Expr& part) {
  if (root.operands().empty()) return root == part;
  return any_node(root, [&](const Expr& e) { return e == part; });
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
  return rebuild(root, change, done);
}

Expr substitute(const Expr& root, const Substitution& replacements) {
  Substitution done = replacements;
  return rebuild(root, [](const Expr& e) { return e; }, done);
}

}  // namespace tilery::expr
