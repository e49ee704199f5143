// Only src/llvm includes this.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "expr/expr.h"

namespace tilery::native {

// The operation at the root of `e`, which neither touches memory nor branches, on operands already computed.
// No operands make it trap or give an undefined value, and no fast-math flag is set.
llvm::Value* emit_arithmetic(llvm::IRBuilder<>& b, const expr::Expr& e, llvm::Type* result,
                             llvm::ArrayRef<llvm::Value*> operands);

}  // namespace tilery::native
