#pragma once

#include "runtime/vta/simulator/dram.h"
#include "runtime/vta/simulator/hazards.h"

namespace tilery::runtime::vta {

// The buffers on the chip, which start with junk, and what each instruction does to them.
class Core {
 public:
  explicit Core(const Config& config);

  const Config& config() const { return config_; }
  // Throws InvalidModel, having changed nothing, for a hazard or an access that is out of range.
  void execute(const Instruction& instruction, Dram& dram, Hazards& hazards);

 private:
  void check_range(Memory memory, const Footprint& footprint) const;
  void claim(Memory memory, const Footprint& footprint, Hazards& hazards) const;
  std::byte* rows_in_dram(const Transfer& transfer, Dram& dram) const;

  void load(const Transfer& transfer, Dram& dram, Hazards& hazards);
  // Null stands for zeros.
  void load_row(Memory memory, int64_t first, int64_t count, const std::byte* from);
  void store(const Transfer& transfer, Dram& dram, Hazards& hazards);
  void compute(const Computation& computation, bool is_gemm, Hazards& hazards);
  void apply(const Computation& computation, bool is_reset, std::span<const MicroOp> micro_ops);

  Config config_;
  int64_t lanes_;  // of a tile of inputs or of sums
  std::vector<MicroOp> micro_ops_;
  std::vector<int8_t> inputs_;
  std::vector<int8_t> weights_;
  std::vector<int32_t> sums_;
};

}  // namespace tilery::runtime::vta
