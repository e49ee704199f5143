#include "runtime/profile/peaks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "runtime/vta/cycles.h"
#include "support/error.h"

namespace tilery::runtime {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int64_t kSmallestWorkingSet = 64 << 10;
constexpr int64_t kLargestWorkingSet = 256 << 20;
constexpr int64_t kComputeSteps = 1024;
// Long enough to hide the start of the threads, and short enough that some repeat goes undisturbed.
constexpr Seconds kShortestRepeat{0.002};

// A GPU's caches are shared by its many blocks.
constexpr int64_t kSmallestGpuWorkingSet = 4 << 20;
constexpr int64_t kBlocksPerMultiprocessor = 8;
constexpr int64_t kUsualMultiprocessors = 64;
constexpr int kGpuRepeats = 8;
constexpr int64_t kMostPasses = 1 << 24;

// Work for each second, in the fastest repeat.
double fastest(int64_t work_per_pass, int repeats, const std::function<Seconds(int64_t passes)>& run) {
  int64_t passes = 1;
  double best = 0;
  while (repeats > 0) {
    const Seconds time = run(passes);
    if (time.count() > 0)
      best = std::max(best, static_cast<double>(passes) * static_cast<double>(work_per_pass) / time.count());
    if (time < kShortestRepeat && passes < kMostPasses) {
      passes *= 2;
    } else {
      --repeats;
    }
  }
  return best;
}

Error no_peak_kernels() {
  return unsupported("the artifact has no kernels that measure the peaks; compile the model again");
}

// Its times come from a model, and so do its peaks.
Peaks modelled_peaks(const vta::Config& config) {
  const double hertz = 1 / seconds_of(1, config);
  const int64_t bus_bytes = board_of(config).bus_bits / 8;
  return {hertz * static_cast<double>(operations_per_step(config)),
          {{0, hertz * static_cast<double>(bus_bytes)}}};
}

class PeakMeter {
 public:
  PeakMeter(const Model& model, int64_t source_bytes)
      : library_(model.artifact().code(model.variant())),
        context_(model.thread_pool()),
        tasks_(model.threads()),
        sink_(tasks_ * PeakKernel::kSinkFloatsPerTask) {
    const int64_t floats = std::max<int64_t>(source_bytes / sizeof(float), PeakKernel::kLeastSourceFloats);
    // Untouched pages would all be one page of zeros, which a cache holds.
    std::fill_n(reinterpret_cast<float*>(source_.reserve(floats * sizeof(float))), floats,
                PeakKernel::kSourceValue);
  }

  double best_rate(const PeakKernel& peak, int64_t steps, int repeats) {
    const KernelFunction kernel = library_.find(peak.symbol);
    return fastest(tasks_ * steps * peak.work_per_step, repeats, [&](int64_t passes) {
      const std::array<void*, 2> buffers{source_.data(), sink_.data()};
      const std::array dims{tasks_, passes, steps};
      const KernelContext* context = context_.with_scratch(0);
      const auto start = std::chrono::steady_clock::now();
      kernel(buffers.data(), dims.data(), context);
      return Seconds(std::chrono::steady_clock::now() - start);
    });
  }

 private:
  KernelLibrary library_;
  ParallelContext context_;
  int64_t tasks_;
  MemoryPool source_;
  std::vector<float> sink_;
};

class GpuPeakMeter {
 public:
  GpuPeakMeter(const DeviceSet::Member& device, int64_t blocks, int64_t source_bytes)
      : device_(device), blocks_(blocks), stream_(device.gpu->new_stream()) {
    const std::vector<float> values(
        std::max<int64_t>(source_bytes / sizeof(float), PeakKernel::kLeastSourceFloats),
        PeakKernel::kSourceValue);
    const Bytes bytes = std::as_bytes(std::span(values));
    source_ = allocate_on(*device.gpu, bytes.size(), kGlobalScope);
    device.gpu->upload(source_.get(), bytes.data(), bytes.size());
    sink_ = allocate_on(*device.gpu, blocks * device.gpu->properties().threads_per_block * sizeof(float),
                        kGlobalScope);
  }

  double best_rate(const PeakKernel& peak, int64_t steps) {
    const std::vector<Grid>& grids = device_.code->grids;
    const auto grid = std::ranges::find(grids, peak.symbol, &Grid::name);
    if (grid == grids.end() || grid->buffer_count != 2 || grid->scalar_count != 3) throw no_peak_kernels();
    const std::array<void*, 2> buffers{source_.get(), sink_.get()};
    const auto run = [&](int64_t passes) {
      return Seconds(stream_->time([&] {
        stream_->launch(*device_.loaded, grid - grids.begin(), blocks_, buffers,
                        std::array{blocks_, passes, steps});
      }));
    };
    run(1);  // for which some drivers compile it
    return fastest(blocks_ * steps * peak.work_per_step, kGpuRepeats, run);
  }

 private:
  const DeviceSet::Member& device_;
  int64_t blocks_;
  std::shared_ptr<std::byte> source_;
  std::shared_ptr<std::byte> sink_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace

Peaks measure_peaks(const Model& model, const Notes& notes) {
  const int64_t step_bytes = notes.memory_peak.work_per_step;
  if (notes.compute_peak.work_per_step <= 0 || step_bytes <= 0 || step_bytes > kSmallestWorkingSet)
    throw no_peak_kernels();
  const int64_t row_bytes = step_bytes * model.threads();
  const int64_t memory = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  const int64_t largest = std::clamp(memory / 8, kSmallestWorkingSet, kLargestWorkingSet);

  PeakMeter meter(model, std::max(largest, row_bytes));
  Peaks peaks{meter.best_rate(notes.compute_peak, kComputeSteps, 100)};
  for (int64_t size = kSmallestWorkingSet; size <= largest; size *= 4)
    peaks.bytes[size] = meter.best_rate(notes.memory_peak, std::max<int64_t>(size / row_bytes, 1), 15);
  return peaks;
}

Peaks measure_gpu_peaks(const DeviceSet::Member& device, const Notes& notes) {
  if (device.code->kind == "vta") return modelled_peaks(vta::config_of_model(device.code->architecture));
  const int64_t step_bytes = notes.gpu_memory_peak.work_per_step;
  if (notes.gpu_compute_peak.work_per_step <= 0 || step_bytes <= 0 || step_bytes > kSmallestGpuWorkingSet)
    throw no_peak_kernels();
  const GpuProperties& limits = device.gpu->properties();
  const int64_t blocks = kBlocksPerMultiprocessor *
                         (limits.multiprocessors > 0 ? limits.multiprocessors : kUsualMultiprocessors);
  const int64_t row_bytes = step_bytes * blocks;
  const int64_t largest = std::clamp(std::min(limits.memory_bytes / 8, limits.largest_buffer),
                                     kSmallestGpuWorkingSet, kLargestWorkingSet);

  GpuPeakMeter meter(device, blocks, std::max(largest, row_bytes));
  Peaks peaks{meter.best_rate(notes.gpu_compute_peak, kComputeSteps)};
  for (int64_t size = kSmallestGpuWorkingSet; size <= largest; size *= 4)
    peaks.bytes[size] = meter.best_rate(notes.gpu_memory_peak, std::max<int64_t>(size / row_bytes, 1));
  return peaks;
}

}  // namespace tilery::runtime
