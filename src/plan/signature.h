#pragma once

#include "plan/program.h"
#include "runtime/manifest.h"

namespace tilery::plan {

// The variables that are whole axes of inputs, in the order of the signature.
std::vector<expr::Expr> dimensions_of(const Entry& entry);

runtime::Signature signature_of(const Entry& entry, const std::vector<expr::Expr>& dimensions);

}  // namespace tilery::plan
