#include "runtime/vta/simulator/core.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "runtime/vta/simulator/gemm.h"
#include "runtime/vta/text.h"
#include "support/little_endian.h"

namespace tilery::runtime::vta {
namespace {

// The hardware leaves shifts by 32 or more undefined. Here they shift every bit out.
int32_t shifted_right(int32_t value, int32_t amount) {
  if (amount >= 0) return value >> std::min(amount, 31);
  return amount <= -32 ? 0 : static_cast<int32_t>(static_cast<uint32_t>(value) << -amount);
}

int32_t result_of(AluOp op, int32_t x, int32_t y) {
  switch (op) {
    case AluOp::Min: return std::min(x, y);
    case AluOp::Max: return std::max(x, y);
    case AluOp::Add: return static_cast<int32_t>(static_cast<uint32_t>(x) + static_cast<uint32_t>(y));
    case AluOp::Mul: return static_cast<int32_t>(static_cast<uint32_t>(x) * static_cast<uint32_t>(y));
    case AluOp::ShiftRight: break;
  }
  return shifted_right(x, y);
}

void copy_or_clear(void* to, const std::byte* from, size_t bytes) {
  from ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes);
}

}  // namespace

Core::Core(const Config& config)
    : config_(config),
      lanes_(config.batch() * config.block()),
      micro_ops_(config.depth(Memory::Uop)),
      inputs_(size_t{1} << config.log_input_bytes),
      weights_(size_t{1} << config.log_weight_bytes),
      sums_(config.depth(Memory::Accumulator) * lanes_) {
  check_widths(config);
  std::minstd_rand junk(config.log_block + 1);
  for (MicroOp& op : micro_ops_) op = decode(static_cast<uint32_t>(junk()), config);
  for (int8_t& value : inputs_) value = static_cast<int8_t>(junk());
  for (int8_t& value : weights_) value = static_cast<int8_t>(junk());
  for (int32_t& value : sums_) value = static_cast<int32_t>(junk());
}

void Core::execute(const Instruction& instruction, Dram& dram, Hazards& hazards) {
  if (instruction.is_no_op()) return;
  switch (instruction.opcode) {
    case Opcode::Load: return load(instruction.transfer, dram, hazards);
    case Opcode::Store: return store(instruction.transfer, dram, hazards);
    case Opcode::Gemm:
    case Opcode::Alu: return compute(instruction.computation, instruction.opcode == Opcode::Gemm, hazards);
    case Opcode::Finish: return;
  }
}

void Core::check_range(Memory memory, const Footprint& footprint) const {
  if (footprint.end() > config_.depth(memory))
    throw out_of_range(name_of(memory), footprint.first, footprint.end(), config_.depth(memory));
}

void Core::claim(Memory memory, const Footprint& footprint, Hazards& hazards) const {
  check_range(memory, footprint);
  hazards.touch(memory, footprint);
}

std::byte* Core::rows_in_dram(const Transfer& transfer, Dram& dram) const {
  const int64_t bytes = config_.element_bytes(transfer.memory);
  return transfer.y_size == 0 ? nullptr : dram.at(transfer.dram_base * bytes, transfer.dram_extent() * bytes);
}

void Core::load(const Transfer& transfer, Dram& dram, Hazards& hazards) {
  const Memory memory = transfer.memory;
  if (memory == Memory::Output) throw invalid_model("OUT cannot be loaded");
  const int64_t count = transfer.height() * transfer.width();
  claim(memory == Memory::Accumulator8 ? Memory::Accumulator : memory, {transfer.sram_base, count}, hazards);
  const std::byte* rows = rows_in_dram(transfer, dram);
  if (count > transfer.y_size * transfer.x_size) load_row(memory, transfer.sram_base, count, nullptr);
  for (int64_t y = 0; y < transfer.y_size; ++y) {
    load_row(memory, transfer.sram_base + (transfer.y_pad[0] + y) * transfer.width() + transfer.x_pad[0],
             transfer.x_size, rows + y * transfer.x_stride * config_.element_bytes(memory));
  }
}

void Core::load_row(Memory memory, int64_t first, int64_t count, const std::byte* from) {
  const int64_t bytes = config_.element_bytes(memory);
  switch (memory) {
    case Memory::Input: return copy_or_clear(inputs_.data() + first * bytes, from, count * bytes);
    case Memory::Weight: return copy_or_clear(weights_.data() + first * bytes, from, count * bytes);
    case Memory::Accumulator: return copy_or_clear(sums_.data() + first * lanes_, from, count * bytes);
    case Memory::Accumulator8:
      for (int64_t i = 0; i < count * lanes_; ++i)
        sums_[first * lanes_ + i] = from ? int32_t{static_cast<int8_t>(from[i])} : 0;
      return;
    case Memory::Uop:
      for (int64_t i = 0; i < count; ++i)
        micro_ops_[first + i] = from ? decode(load_integer<uint32_t>(from + i * bytes), config_) : MicroOp();
      return;
    case Memory::Output: return;
  }
}

void Core::store(const Transfer& transfer, Dram& dram, Hazards& hazards) {
  if (transfer.memory != Memory::Output || transfer.width() != transfer.x_size ||
      transfer.height() != transfer.y_size)
    throw invalid_model("only OUT can be stored, and without padding");
  claim(Memory::Accumulator, {transfer.sram_base, transfer.y_size * transfer.x_size}, hazards);
  std::byte* rows = rows_in_dram(transfer, dram);
  const int32_t* sum = sums_.data() + transfer.sram_base * lanes_;
  for (int64_t y = 0; y < transfer.y_size; ++y) {
    std::byte* row = rows + y * transfer.x_stride * lanes_;
    for (int64_t i = 0; i < transfer.x_size * lanes_; ++i) row[i] = static_cast<std::byte>(*sum++);
  }
}

void Core::compute(const Computation& computation, bool is_gemm, Hazards& hazards) {
  if (computation.steps() == 0) return;
  const int64_t count = computation.uop_end - computation.uop_begin;
  check_range(Memory::Uop, {computation.uop_begin, count});
  const auto micro_ops = std::span(micro_ops_).subspan(computation.uop_begin, count);
  const auto footprint = [&](int64_t first, int64_t Loop::* step) {
    return Footprint{first, computation.inner.extent, computation.inner.*step, computation.outer.extent,
                     computation.outer.*step};
  };
  const bool multiplies = is_gemm && !computation.reset;
  for (const MicroOp& op : micro_ops) {
    claim(Memory::Accumulator, footprint(op.dst, &Loop::dst), hazards);
    // The store module only reads, so reading the same sums is no hazard.
    if (!is_gemm) check_range(Memory::Accumulator, footprint(op.src, &Loop::src));
    if (!multiplies) continue;
    claim(Memory::Input, footprint(op.src, &Loop::src), hazards);
    claim(Memory::Weight, footprint(op.weight, &Loop::weight), hazards);
  }
  if (multiplies)
    return multiply(computation, micro_ops, config_, {sums_.data(), inputs_.data(), weights_.data()});
  apply(computation, is_gemm, micro_ops);
}

void Core::apply(const Computation& computation, bool is_reset, std::span<const MicroOp> micro_ops) {
  const Loop& outer = computation.outer;
  const Loop& inner = computation.inner;
  const auto immediate = static_cast<int32_t>(computation.immediate);
  for (int64_t o = 0; o < outer.extent; ++o) {
    for (int64_t i = 0; i < inner.extent; ++i) {
      for (const MicroOp& op : micro_ops) {
        int32_t* dst = &sums_[(op.dst + o * outer.dst + i * inner.dst) * lanes_];
        if (is_reset) {
          std::fill_n(dst, lanes_, 0);
          continue;
        }
        const int32_t* src = &sums_[(op.src + o * outer.src + i * inner.src) * lanes_];
        for (int64_t lane = 0; lane < lanes_; ++lane)
          dst[lane] =
              result_of(computation.op, dst[lane], computation.uses_immediate ? immediate : src[lane]);
      }
    }
  }
}

}  // namespace tilery::runtime::vta
