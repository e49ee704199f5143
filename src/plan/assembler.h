#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "expr/expr.h"
#include "runtime/bytecode.h"

namespace tilery::plan {

using Register = int64_t;

// Writes one function of bytecode. It folds constants and computes each value once.
class Assembler {
 public:
  // The dimension variables, in the order of the signature.
  explicit Assembler(const std::vector<expr::Expr>& dimensions);

  Register constant(int64_t value);
  Register apply(runtime::Opcode opcode, Register a, Register b);
  Register value_of(const expr::Expr& e);
  Register input_size(int64_t input, int64_t axis);
  bool has_value(const expr::Expr& e) const { return translated_.contains(e); }
  std::optional<int64_t> known_value(Register value) const { return known_values_[value]; }

  // Each returns the number of the new thing. A device is a position in Plan::devices.
  int64_t define_buffer(int64_t device, runtime::Opcode opcode, std::vector<int64_t> operands);
  int64_t weight(int64_t device, int index);
  int64_t new_buffer(int64_t device);
  int64_t new_pool(int64_t device);
  int64_t place(int64_t pool, Register offset);
  // A register that `emit` may set, and set again.
  Register new_variable();
  // The same, as the value of a dimension.
  Register define(const expr::Expr& dimension);

  // Returns the instruction's position.
  size_t emit(runtime::Opcode opcode, std::vector<int64_t> operands);
  size_t position() const { return function_.code.size(); }
  // Makes an earlier jump lead to the next instruction.
  void land(size_t jump) { function_.code[jump].operands.back() = static_cast<int64_t>(position()); }
  // For code that may be skipped or repeated: nothing that it computes is reused after it.
  void conditionally(const std::function<void()>& write);

  void require(Register condition, std::string message);
  void call(runtime::CallSite site, Register scratch_bytes, const std::vector<int64_t>& buffers,
            const std::vector<Register>& dims);

  runtime::Function finish() &&;

 private:
  Register define_register(runtime::Opcode opcode, std::vector<int64_t> operands);
  Register translate(const expr::Expr& e);
  Register truncating_divide(Register a, Register b);

  runtime::Function function_;
  std::vector<std::optional<int64_t>> known_values_;  // by register
  std::map<std::pair<runtime::Opcode, std::vector<int64_t>>, Register> computed_;
  std::unordered_map<expr::Expr, Register> translated_;
  std::set<Register> required_;
  std::map<std::pair<int64_t, int>, int64_t> weights_;
};

}  // namespace tilery::plan
