// VTA's instructions and micro-operations, and their bits.
#pragma once

#include <array>

#include "runtime/vta/config.h"

namespace tilery::runtime::vta {

enum class Opcode : uint8_t { Load, Store, Gemm, Finish, Alu };
enum class AluOp : uint8_t { Min, Max, Add, ShiftRight, Mul };
enum class Unit : uint8_t { Load, Compute, Store };  // the three modules

// Addresses and sizes count tiles.
struct Transfer {
  Memory memory = Memory::Uop;
  int64_t sram_base = 0;
  int64_t dram_base = 0;
  int64_t y_size = 0;
  int64_t x_size = 0;
  int64_t x_stride = 0;
  std::array<int64_t, 2> y_pad{};
  std::array<int64_t, 2> x_pad{};

  // Of the rectangle in SRAM, with its padding.
  int64_t width() const { return x_pad[0] + x_size + x_pad[1]; }
  int64_t height() const { return y_pad[0] + y_size + y_pad[1]; }
  // From `dram_base` to the end of the last row.
  int64_t dram_extent() const { return (y_size - 1) * x_stride + x_size; }

  bool operator==(const Transfer&) const = default;
};

// One of the two loops around the micro-operations, and what it adds to their indices.
struct Loop {
  int64_t extent = 0;
  int64_t dst = 0;
  int64_t src = 0;
  int64_t weight = 0;

  bool operator==(const Loop&) const = default;
};

struct Computation {
  bool reset = false;
  int64_t uop_begin = 0;
  int64_t uop_end = 0;
  Loop outer;
  Loop inner;
  AluOp op = AluOp::Min;
  bool uses_immediate = false;
  int64_t immediate = 0;

  int64_t steps() const {
    return uop_end > uop_begin ? outer.extent * inner.extent * (uop_end - uop_begin) : 0;
  }

  bool operator==(const Computation&) const = default;
};

struct Instruction {
  Opcode opcode = Opcode::Finish;
  bool pop_prev = false;
  bool pop_next = false;
  bool push_prev = false;
  bool push_next = false;
  Transfer transfer;        // of Load and Store
  Computation computation;  // of Gemm and Alu

  Unit unit() const;
  bool is_transfer() const { return opcode == Opcode::Load || opcode == Opcode::Store; }
  // A transfer that does nothing but pop and push.
  bool is_no_op() const { return is_transfer() && transfer.x_size == 0; }
  bool moves_data() const { return is_transfer() && transfer.x_size > 0 && transfer.y_size > 0; }
  bool operator==(const Instruction&) const = default;
};

struct MicroOp {
  int64_t dst = 0;
  int64_t src = 0;
  int64_t weight = 0;

  auto operator<=>(const MicroOp&) const = default;
};

inline constexpr int64_t kMostIterations = (1 << 14) - 1;
inline constexpr int64_t kLargestSize = (1 << 16) - 1;  // and stride
inline constexpr int64_t kWidestPadding = 15;

using Bits = std::array<uint64_t, 2>;

// These throw InvalidInput, naming the field, for a value that does not fit.
Bits encode(const Instruction& instruction, const Config& config);
uint32_t encode(const MicroOp& op, const Config& config);

// Throws InvalidModel for an opcode or a memory that does not exist.
Instruction decode(const Bits& bits, const Config& config);
MicroOp decode(uint32_t bits, const Config& config);

// With the gap at bit 64. More than 128 if the design cannot be encoded.
int bits_needed(Opcode opcode, const Config& config);

}  // namespace tilery::runtime::vta
