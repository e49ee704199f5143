// A kernel for VTA, as an artifact stores it: the contents of a GpuImage.
#pragma once

#include <span>
#include <vector>

#include "runtime/vta/isa.h"
#include "support/bytes.h"

namespace tilery::runtime::vta {

struct Program {
  // What a transfer's `dram_base` counts from, if it is not one of the kernel's buffers.
  static constexpr int64_t kMicroOps = -1;

  std::vector<Instruction> instructions;  // the last is Finish
  std::vector<int64_t> buffers;           // for each of those; it means nothing unless that moves data
  std::vector<MicroOp> micro_ops;
};

// Throws InvalidInput, naming the instruction and the field, if one does not fit.
std::string encode(std::span<const Instruction> instructions, const Config& config);
std::string encode(std::span<const MicroOp> micro_ops, const Config& config);
std::vector<Instruction> decode_instructions(Bytes bits, const Config& config);

// With a version, and the instructions as their bits.
std::string serialize(const Program& program, const Config& config);

struct Image {
  Config config;
  Program program;
};
Image parse_image(Bytes bytes);

// The instructions, and then the micro-operations.
std::string disassemble(const Program& program);

}  // namespace tilery::runtime::vta
