#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "runtime/bytecode.h"

namespace tilery::runtime {

// One of the opcodes from Add to Xor, for the VM and for folding. Gives nothing on overflow.
inline std::optional<int64_t> evaluate(Opcode opcode, int64_t a, int64_t b) {
  int64_t result = 0;
  const auto unless = [&result](bool overflow) { return overflow ? std::nullopt : std::optional(result); };
  const auto rounds_up = [&] { return a % b != 0 && (a < 0) != (b < 0); };
  switch (opcode) {
    case Opcode::Add: return unless(__builtin_add_overflow(a, b, &result));
    case Opcode::Sub: return unless(__builtin_sub_overflow(a, b, &result));
    case Opcode::Mul: return unless(__builtin_mul_overflow(a, b, &result));
    case Opcode::FloorDiv:
      if (b == 0 || b == -1) return unless(__builtin_mul_overflow(a, b, &result));
      return a / b - rounds_up();
    case Opcode::FloorMod: return b == 0 || b == -1 ? 0 : a % b + (rounds_up() ? b : 0);
    case Opcode::Min: return std::min(a, b);
    case Opcode::Max: return std::max(a, b);
    case Opcode::Equal: return a == b;
    case Opcode::Less: return a < b;
    case Opcode::LessEqual: return a <= b;
    case Opcode::And: return a & b;
    case Opcode::Or: return a | b;
    case Opcode::Xor: return a ^ b;
    default: return std::nullopt;
  }
}

}  // namespace tilery::runtime
