#include "runtime/vta/device.h"

#include "runtime/vta/cycles.h"
#include "runtime/vta/debug.h"
#include "runtime/vta/loaded_program.h"
#include "runtime/vta/simulator/simulator.h"
#include "support/error.h"

namespace tilery::runtime {
namespace vta {
namespace {

constexpr int32_t kDlpackExtensionDevice = 12;

struct Programs final : LoadedCode {
  explicit Programs(const GpuCode& code) : code(code) {}

  const GpuCode& code;
  std::vector<std::unique_ptr<LoadedProgram>> by_grid;
};

class DriverStream final : public Stream {
 public:
  DriverStream(Driver& driver, const AddressMap& addresses) : driver_(driver), addresses_(addresses) {}

  void launch(const LoadedCode& code, size_t grid, int64_t /*blocks*/, std::span<void* const> buffers,
              std::span<const int64_t> /*scalars*/) override {
    const auto& programs = static_cast<const Programs&>(code);
    std::vector<Region> regions(buffers.size());
    for (size_t i = 0; i < buffers.size(); ++i) regions[i] = region_at(buffers[i], 0);
    try {
      programs.by_grid[grid]->launch(regions);
    } catch (const Error& error) {
      throw error.within(fmt::format("the VTA kernel '{}'", programs.code.grids[grid].name));
    }
  }
  void upload(std::byte* to, const std::byte* host, size_t bytes) override {
    vta::upload(driver_, region_at(to, bytes).start, {host, bytes});
  }
  void download(std::byte* host, const std::byte* from, size_t bytes) override {
    vta::download(driver_, {host, bytes}, region_at(from, bytes).start);
  }
  void copy(std::byte* to, const std::byte* from, size_t bytes) override {
    vta::copy(driver_, region_at(to, bytes).start, region_at(from, bytes).start, static_cast<int64_t>(bytes));
  }
  void synchronize() override {}
  double time(const std::function<void()>& enqueue) override {
    double seconds = 0;
    const Watcher watcher([&](std::span<const Instruction>, const Config& config, const Counters& counters) {
      seconds += seconds_of(counters.cycles, config);
    });
    enqueue();
    return seconds;
  }

 private:
  Region region_at(const void* address, size_t bytes) const {
    const AddressMap::Place place = addresses_.find(address, bytes);
    if (!place.buffer) return {};
    return {static_cast<const Allocation*>(place.buffer)->region().start + static_cast<int64_t>(place.offset),
            static_cast<int64_t>(place.bytes_left)};
  }

  Driver& driver_;
  const AddressMap& addresses_;
};

}  // namespace

Accelerator::Accelerator(Driver& driver, int32_t index)
    : StreamGpu({.kind = "vta", .dlpack_type = kDlpackExtensionDevice, .index = index},
                {.name = driver.name(),
                 .types = {"int8"},
                 .threads_per_block = 1,
                 .multiprocessors = 1,
                 .memory_bytes = driver.memory_bytes(),
                 .largest_buffer = driver.memory_bytes()}),
      driver_(driver) {}

// Both scopes are the one DRAM.
std::shared_ptr<std::byte> Accelerator::driver_allocate(size_t bytes, bool /*on_host*/) const {
  const auto size = static_cast<int64_t>(bytes);
  const Address start = driver_.allocate(size);
  return start == 0 ? nullptr
                    : addresses_.add(std::make_shared<Allocation>(driver_, Region{start, size}), bytes);
}

std::unique_ptr<LoadedCode> Accelerator::driver_load(const GpuCode& code) const {
  auto programs = std::make_unique<Programs>(code);
  for (const Grid& grid : code.grids) {
    programs->by_grid.push_back(std::make_unique<LoadedProgram>(
        driver_, parse_image(bytes_of(code.images[grid.image].contents)), grid.buffer_count));
  }
  return programs;
}

std::unique_ptr<Stream> Accelerator::driver_stream() const {
  return std::make_unique<DriverStream>(driver_, addresses_);
}

Simulator& shared_simulator() {
  // Never destroyed: a tensor may be freed by a later exit handler.
  static Simulator* const simulator = [] {
    const uint32_t seed = number_in_environment("TILERY_VTA_SEED");
    auto* made = new Simulator;
    made->set_seed(seed);
    return made;
  }();
  return *simulator;
}

}  // namespace vta

std::vector<const Gpu*> find_vta_gpus() { return {new vta::Accelerator(vta::shared_simulator())}; }

}  // namespace tilery::runtime
