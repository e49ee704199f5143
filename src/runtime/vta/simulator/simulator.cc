#include "runtime/vta/simulator/simulator.h"

#include <algorithm>
#include <random>

#include "runtime/vta/cycles.h"
#include "runtime/vta/program.h"
#include "runtime/vta/text.h"

namespace tilery::runtime::vta {

Address Simulator::allocate(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  return dram_.allocate(bytes);
}

void Simulator::release(Address start) noexcept {
  const std::lock_guard lock(mutex_);
  dram_.release(start);
}

void Simulator::write(Address to, Bytes from) {
  const std::lock_guard lock(mutex_);
  std::ranges::copy(from, dram_.at(to, std::ssize(from)));
}

void Simulator::read(std::span<std::byte> to, Address from) {
  const std::lock_guard lock(mutex_);
  std::copy_n(dram_.at(from, std::ssize(to)), to.size(), to.data());
}

Counters Simulator::run(const Config& config, Address instructions, int64_t count) {
  const std::lock_guard lock(mutex_);
  const int64_t bytes = count * int64_t{sizeof(Bits)};
  const std::vector<Instruction> decoded =
      decode_instructions({dram_.at(instructions, bytes), static_cast<size_t>(bytes)}, config);
  // First, so that a deadlock is reported as one, and not as a hazard on the way to it.
  const Counters counters = counters_of(decoded, config);
  if (!counts_only_) execute(decoded, config);
  totals_ += counters;
  return counters;
}

void Simulator::execute(std::span<const Instruction> instructions, const Config& config) {
  if (!core_ || core_->config() != config) core_ = std::make_unique<Core>(config);
  Hazards hazards(instructions, config);
  std::minstd_rand random(seed_);
  random.discard(2);  // its first numbers are too like the seed
  for (Queues queues(instructions); !queues.are_drained();) {
    const Unit unit = kUnits[random() % kUnits.size()];
    // Half of the turns last until the module is blocked, so that one gets as far ahead as it can.
    const bool runs_ahead = random() % 2 == 0;
    while (const std::optional<size_t> number = queues.ready(unit)) {
      hazards.start(*number, queues.senders(*number));
      try {
        core_->execute(instructions[*number], dram_, hazards);
      } catch (const Error& error) {
        throw error.within(cited(instructions, *number));
      }
      queues.retire(unit);
      if (!runs_ahead) break;
    }
  }
  hazards.check_finish();
}

Counters Simulator::totals() {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void Simulator::clear_totals() {
  const std::lock_guard lock(mutex_);
  totals_ = {};
}

}  // namespace tilery::runtime::vta
