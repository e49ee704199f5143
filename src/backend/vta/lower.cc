// VTA has no branches and only two loops, so the other loops run here, and each nest leaves its instructions.
#include "backend/vta/lower.h"

#include <algorithm>

#include "backend/vta/assemble.h"
#include "backend/vta/micro_kernels.h"
#include "backend/vta/sram.h"
#include "backend/vta/transfers.h"
#include "expr/scalar.h"
#include "loop/verifier.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::vta {
namespace {

using expr::Expr;
using loop::For;
using runtime::vta::AluOp;
using runtime::vta::Computation;
using runtime::vta::Loop;
using runtime::vta::Opcode;

// The tiles that an access touches while a nest's folded loops run.
struct Walk {
  std::optional<Slot> slot;
  int64_t first = 0;
  std::vector<int64_t> strides;  // empty if it stays there
};

class Lowerer {
 public:
  Lowerer(loop::Function& function, const target::VtaTarget& target)
      : function_(function), target_(target), parameters_(concatenated(function.inputs, function.outputs)) {
    const Memories memories = memories_of(function);
    for (const loop::Location& block : locate_blocks(function.body)) {
      Nest nest = read_nest(block, function, memories, target.config);
      nests_.emplace(nest.head, std::move(nest));
    }
    allocations_ = allocate(function, memories, target);
  }

  Operations run() && {
    Operations operations;
    run(function_.body, operations);
    return operations;
  }

 private:
  expr::Scalar evaluate(const Expr& e) const {
    if (e.op() == expr::Op::Variable) return {e.dtype(), values_.at(e)};
    if (const std::optional<expr::Scalar> constant = as_scalar(e)) return *constant;
    std::array<expr::Scalar, 3> operands{};
    for (size_t i = 0; i < e.operands().size(); ++i) operands.at(i) = evaluate(e.operand(i));
    return expr::evaluate(e.op(), e.dtype(), std::span(operands).first(e.operands().size()));
  }
  int64_t value_of(const Expr& e) const { return evaluate(e).integer; }

  void for_each_iteration(std::span<const For* const> loops, const std::function<void()>& visit) {
    if (loops.empty()) return visit();
    for (int64_t i = 0, extent = value_of(loops[0]->extent); i < extent; ++i) {
      values_[loops[0]->variable] = i;
      for_each_iteration(loops.subspan(1), visit);
    }
  }

  void run(const loop::Body& body, Operations& out) {
    for (const loop::Stmt& stmt : body) {
      const For* loop = stmt.as<For>();
      if (const auto nest = nests_.find(loop); nest != nests_.end()) {
        if (!nest->second.is_mock)
          for_each_iteration(nest->second.unrolled, [&] { emit(nest->second, out); });
      } else if (target_.uses_virtual_threads && std::holds_alternative<loop::VirtualThread>(loop->kind)) {
        std::vector<Operations> threads;
        for_each_iteration({&loop, 1}, [&] { run(loop->body, threads.emplace_back()); });
        interleave(std::move(threads), out);
      } else {
        for_each_iteration({&loop, 1}, [&] { run(loop->body, out); });
      }
    }
  }

  void emit(const Nest& nest, Operations& out) {
    for (const For* loop : concatenated(nest.folded, nest.in_tile)) {
      values_[loop->variable] = 0;
      if (value_of(loop->extent) <= 0) return;
    }
    if (!nest.checks.empty()) check_indices(nest);
    std::visit([&](const auto& action) { emit(nest, action, out); }, nest.action);
  }

  void check_indices(const Nest& nest) {
    const Copy* copy = std::get_if<Copy>(&nest.action);
    for_each_iteration(nest.folded, [&] {
      if (copy && value_of(copy->is_data) == 0) return;
      if (std::ranges::any_of(nest.checks, [&](const Expr& check) { return value_of(check) == 0; }))
        throw invalid_input("{}: an index is out of range", nest.result.buffer.name());
    });
    for (const For* loop : nest.folded) values_[loop->variable] = 0;
  }

  void add(Operation operation, Operations& out) {
    if (++count_ > kMostInstructions)
      throw unsupported("the kernel has more than {} instructions; use larger tiles", kMostInstructions);
    out.push_back(std::move(operation));
  }

  // On chip, the part of a tensor that is held lies densely, however small it is this time.
  Walk walk_of(const Access& access, const Nest& nest) {
    const auto held = allocations_.find(access.buffer);
    const Allocation* allocation = held == allocations_.end() ? nullptr : &held->second;
    Walk walk;
    std::vector<int64_t> pitches(access.tile.size());
    int64_t pitch = 1;
    for (size_t d = pitches.size(); d-- > 0;) {
      pitches[d] = pitch;
      if (allocation) walk.first -= pitch * value_of(allocation->storage.origin[d]);
      pitch *= value_of(allocation ? allocation->storage.used[d] : access.buffer.shape()[d]);
    }
    if (allocation) {
      Slot slot{allocation->memory, allocation->base};
      for (const Allocation::Threads& threads : allocation->threads)
        slot.base += value_of(threads.variable) * threads.stride;
      walk.first += slot.base;
      walk.slot = slot;
    }
    const auto offset = [&] {
      int64_t sum = 0;
      for (size_t d = 0; d < pitches.size(); ++d) sum += pitches[d] * value_of(access.tile[d]);
      return sum;
    };
    const int64_t start = offset();
    walk.first += start;
    for (const For* loop : nest.folded) {
      values_[loop->variable] = 1;
      walk.strides.push_back(offset() - start);
      values_[loop->variable] = 0;
    }
    return walk;
  }

  void emit(const Nest& nest, const Copy& copy, Operations& out) {
    const Walk sram = walk_of(copy.sram, nest), dram = walk_of(copy.dram, nest);
    std::vector<Cell> cells;
    for_each_iteration(nest.folded, [&] {
      Cell& cell = cells.emplace_back(Cell{sram.first, dram.first});
      for (size_t i = 0; i < nest.folded.size(); ++i) {
        const int64_t iteration = values_.at(nest.folded[i]->variable);
        cell.sram += iteration * sram.strides[i];
        cell.dram += iteration * dram.strides[i];
      }
      if (value_of(copy.is_data) == 0) cell.dram = Cell::kZero;
    });
    const auto buffer = static_cast<int64_t>(position_of(parameters_, copy.dram.buffer));
    for (const runtime::vta::Transfer& transfer : cover(std::move(cells), copy.memory))
      add({{.opcode = copy.opcode, .transfer = transfer}, {sram.slot.value()}, buffer}, out);
  }

  void compute(const Nest& nest, Opcode opcode, Computation how, const std::array<Walk, 3>& walks,
               Operations& out) {
    std::vector<Loop> loops;
    for (size_t i = 0; i < nest.folded.size(); ++i) {
      const auto stride = [&](const Walk& walk) { return walk.strides.empty() ? 0 : walk.strides[i]; };
      if (how.reset && stride(walks[0]) == 0) continue;
      loops.push_back(
          {value_of(nest.folded[i]->extent), stride(walks[0]), stride(walks[1]), stride(walks[2])});
    }
    std::vector<Slot> slots;
    for (const Walk& walk : walks) {
      if (walk.slot) slots.push_back(*walk.slot);
    }
    for (MicroKernel& kernel :
         fold({walks[0].first, walks[1].first, walks[2].first}, loops, target_.config)) {
      how.outer = kernel.outer;
      how.inner = kernel.inner;
      add({{.opcode = opcode, .computation = how}, slots, 0, std::move(kernel.ops)}, out);
    }
  }

  void emit(const Nest& nest, const Gemm& gemm, Operations& out) {
    const Walk sums = walk_of(nest.result, nest);
    if (std::ranges::all_of(gemm.terms, [&](const Expr& term) { return value_of(term) == 0; }))
      compute(nest, Opcode::Gemm, {.reset = true}, {sums}, out);
    compute(nest, Opcode::Gemm, {}, {sums, walk_of(gemm.input, nest), walk_of(gemm.weights, nest)}, out);
  }

  void emit(const Nest& nest, const Alu& alu, Operations& out) {
    const Walk result = walk_of(nest.result, nest);
    const auto apply = [&](const Alu::Step& step) {
      compute(nest, Opcode::Alu,
              {.op = step.op, .uses_immediate = !step.operand, .immediate = step.immediate},
              {result, step.operand ? walk_of(*step.operand, nest) : result}, out);
    };
    if (!alu.first || walk_of(*alu.first, nest).slot != result.slot) {
      compute(nest, Opcode::Gemm, {.reset = true}, {result}, out);
      if (alu.first) apply({AluOp::Add, 0, alu.first});
    } else if (alu.steps.empty()) {
      // The boards store only what has been through the GEMM core or the ALU.
      apply({AluOp::ShiftRight, 0, {}});
    }
    for (const Alu::Step& step : alu.steps) apply(step);
  }

  const loop::Function& function_;
  const target::VtaTarget& target_;
  std::vector<expr::Buffer> parameters_;
  std::unordered_map<const For*, Nest> nests_;  // by their heads
  std::unordered_map<expr::Buffer, Allocation> allocations_;
  std::unordered_map<Expr, int64_t> values_;  // of the loops' variables
  int64_t count_ = 0;
};

void require_fixed_blocks(const loop::Function& function) {
  if (!function.dims.empty()) throw unsupported("VTA needs sizes that are fixed when compiling");
  if (has_plain_loops(function)) throw unsupported("VTA runs only tensor expressions");
  for_each_stmt(function.body, [](const loop::Stmt& stmt) {
    const auto* block = stmt.as<loop::Block>();
    if (block && has(extents_of(block->reduced), Expr(0)))
      throw unsupported("{}: VTA cannot sum no terms", block->output.name());
  });
}

}  // namespace

runtime::vta::Program lower(loop::Function scheduled, const target::VtaTarget& target) {
  verify(scheduled);
  require_fixed_blocks(scheduled);
  return assemble(Lowerer(scheduled, target).run(), target);
}

}  // namespace tilery::vta
