#pragma once

#include <atomic>
#include <mutex>

#include "runtime/vta/simulator/core.h"

namespace tilery::runtime::vta {

// A VTA of whichever design it is given. Its buffers keep their contents until the design changes.
//
// A run throws InvalidModel, citing the instruction, for a deadlock, a hazard or an access out of range.
class Simulator final : public Driver {
 public:
  std::string name() const override { return "VTA simulator (times are modelled)"; }
  int64_t memory_bytes() const override { return Dram::kBytes; }

  Address allocate(int64_t bytes) override;
  void release(Address start) noexcept override;
  void write(Address to, Bytes from) override;
  void read(std::span<std::byte> to, Address from) override;
  Counters run(const Config& config, Address instructions, int64_t count) override;

  // Chooses among the orders of the modules that the tokens allow.
  uint32_t seed() const { return seed_; }
  void set_seed(uint32_t seed) { seed_ = seed; }
  // Then a run executes nothing, and so finds only deadlocks.
  void set_counts_only(bool counts_only) { counts_only_ = counts_only; }

  // Of the runs since they were cleared.
  Counters totals();
  void clear_totals();

 private:
  void execute(std::span<const Instruction> instructions, const Config& config);

  std::atomic<uint32_t> seed_ = 0;
  std::atomic<bool> counts_only_ = false;
  std::mutex mutex_;
  Dram dram_;
  std::unique_ptr<Core> core_;
  Counters totals_;
};

}  // namespace tilery::runtime::vta
