// Walks over expressions. Each visits a shared subexpression once.
#pragma once

#include <unordered_map>

#include "expr/expr.h"

namespace tilery::expr {

using Substitution = std::unordered_map<Expr, Expr>;

// Calls `visit` on every subexpression, operands first.
void for_each_node(const Expr& root, const std::function<void(const Expr&)>& visit);
bool any_node(const Expr& root, const std::function<bool(const Expr&)>& test);
bool contains(const Expr& root, const Expr& part);

bool has_checks(const Expr& root);
// Whether it loads or checks, and so must not be evaluated where its condition is false.
bool can_fail(const Expr& root);

// In order of first use. Those in the shapes of buffers are not included.
std::vector<Expr> variables_in(const Expr& root);

// Rebuilds from the leaves up: `change` sees each node once its operands are rewritten.
Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& change);
// Replaces all the keys at once; the replacements are not searched again.
Expr substitute(const Expr& root, const Substitution& replacements);
Expr without_checks(const Expr& root);
// Each message joins the list, and its place there, from 1, becomes the check's message.
Expr with_numbered_checks(const Expr& root, std::vector<std::string>& messages);

}  // namespace tilery::expr
