// The loops around one block, read as instructions of one kind.
#pragma once

#include <unordered_map>
#include <variant>

#include "backend/vta/alu.h"
#include "loop/locate.h"

namespace tilery::vta {

// The on-chip memory of each tensor that has one.
using Memories = std::unordered_map<expr::Buffer, runtime::vta::Memory>;

// A tile of a tensor, whose indices are in terms of loops.
struct Access {
  expr::Buffer buffer;
  expr::Indices tile;  // without the last two
};

struct Copy {
  runtime::vta::Opcode opcode;
  runtime::vta::Memory memory;
  Access sram;
  Access dram;
  expr::Expr is_data = expr::boolean(true);  // where it is false, the tile is zero
};

struct Gemm {
  Access input;
  Access weights;
  expr::Indices terms;  // all zero at the first term of a sum
};

struct Alu {
  struct Step {
    runtime::vta::AluOp op;
    int64_t immediate;
    std::optional<Access> operand;
  };

  std::optional<Access> first;  // empty for zero
  std::vector<Step> steps;
};

struct Nest {
  const loop::For* head;
  bool is_mock;
  // Its loops. The first run when compiling; all indices are affine in the second, which are rectangular; and
  // the third stay within a tile.
  std::vector<const loop::For*> unrolled;
  std::vector<const loop::For*> folded;
  std::vector<const loop::For*> in_tile;
  Access result;
  std::variant<Copy, Gemm, Alu> action;
  std::vector<expr::Expr> checks;  // that indices are in range, where that could not be proved
};

Memories memories_of(const loop::Function& function);

// Throws InvalidInput if VTA has no instruction for it.
Nest read_nest(const loop::Location& block, const loop::Function& function, const Memories& memories,
               const runtime::vta::Config& config);

}  // namespace tilery::vta
