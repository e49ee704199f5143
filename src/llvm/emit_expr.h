// Expressions to LLVM values. Only src/llvm includes this.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <unordered_map>

#include "expr/buffer.h"

namespace tilery::native {

using expr::Buffer;
using expr::Expr;

// Writes at the builder's insertion point, in a function that returns a kernel's status.
class ExprEmitter {
 public:
  explicit ExprEmitter(llvm::IRBuilder<>& builder) : b_(builder) {}

  std::unordered_map<Expr, llvm::Value*> variables;
  std::unordered_map<Buffer, llvm::Value*> pointers;

  llvm::Value* emit(const Expr& e);
  // `mask` may be undefined.
  void store(const Buffer& buffer, const Expr& index, const Expr& value, const Expr& mask);
  llvm::Value* address(const Buffer& buffer, llvm::Value* index);

  // Leaves the function with `status` unless `condition` holds.
  void return_unless(llvm::Value* condition, llvm::Value* status);
  llvm::BasicBlock* new_block(const char* name);

  // In registers a bool is one bit, and a 16-bit float is its bits.
  llvm::Type* type_of(expr::Type type);
  llvm::Type* stored_type_of(expr::Type type);

 private:
  llvm::Value* value(const Expr& e);
  llvm::Value* compute(const Expr& e);
  llvm::Value* constant(const Expr& e);
  llvm::Value* load(const Expr& e);
  llvm::Value* branch(const Expr& e);

  llvm::IRBuilder<>& b_;
  // The values of this statement that dominate the insertion point. A store makes them stale.
  std::unordered_map<Expr, llvm::Value*> known_;
};

}  // namespace tilery::native
