#pragma once

#include <string_view>

#include "expr/expr.h"

namespace tilery::expr {

std::string_view name_of(Op op);
std::string to_string(Type type);
// Large shared subexpressions are written once: "$0 * $0 where $0 = ...".
std::string to_string(const Expr& e);
// "[1, seq, 384]"
std::string to_string(std::span<const Expr> list);

}  // namespace tilery::expr
