#include "backend/gpu/tiling.h"

#include <algorithm>
#include <cmath>

namespace tilery::gpu {
namespace {

using loop::TileShape;

// A multiprocessor, roughly as NVIDIA's and AMD's recent ones are. Rates are for each cycle.
constexpr double kMultiplyAdds = 128;
constexpr double kTensorCoreFactorBytes = 2048;  // multiply-adds, times the size of a factor
constexpr double kSharedBytes = 128;
constexpr double kGlobalBytes = 32;
constexpr double kSchedulers = 4;
constexpr double kWarp = 32;
constexpr double kResidentThreads = 1536;
constexpr double kRegisters = 65536;
constexpr double kCyclesToMemory = 600;
constexpr double kCyclesPerBarrier = 40;
constexpr double kCyclesPerLaunch = 4000;

constexpr int64_t kMostThreads = 256;
// In a thread's registers, so that none spills.
constexpr int64_t kMostSumBytes = 256;
constexpr int64_t kMostFetchedBytes = 128;
constexpr double kOtherRegisters = 48;
constexpr int64_t kPaddingBytes = 16;
constexpr size_t kMostTilings = 96;

class Estimate {
 public:
  Estimate(const ProductSizes& sizes, const TileShape& shape)
      : sizes_(sizes),
        shape_(shape),
        bytes_(shape.uses_tensor_cores ? sizes.factor_bytes : sizes.sum_bytes) {}

  bool fits(const target::GpuTarget& target) const {
    const int64_t least_threads = std::min<int64_t>(target.threads, std::max(target.warp_size, 32));
    return shape_.threads() >= least_threads && shape_.threads() <= std::min(target.threads, kMostThreads) &&
           sum_bytes() <= kMostSumBytes && fetched_bytes() <= kMostFetchedBytes &&
           shared_bytes() <= target.shared_bytes && (!attends() || shape_.depth <= shape_.columns);
  }

  double cycles(int64_t parts, const target::GpuTarget& target) const {
    const auto tiles = [](double size, int64_t tile) { return std::ceil(size / static_cast<double>(tile)); };
    double steps = tiles(sizes_.depth / static_cast<double>(parts), shape_.depth);
    if (attends()) {
      const double key_tiles = tiles(sizes_.depth, shape_.columns);
      const double walks = key_tiles > 1 ? sizes_.statistics + 1 : 1;
      steps = key_tiles * (tiles(static_cast<double>(shape_.columns), shape_.depth) +
                           walks * tiles(sizes_.score_depth, shape_.depth));
    }
    const double blocks = sizes_.batch * static_cast<double>(parts) * tiles(sizes_.rows, shape_.rows) *
                          tiles(sizes_.columns, shape_.columns);
    const double each = tiles(blocks, target.multiprocessors);
    const auto threads = static_cast<double>(shape_.threads());
    const double registers = kOtherRegisters + static_cast<double>(sum_bytes() + fetched_bytes()) / 4;
    const double resident = std::floor(std::max(
        1.0, std::min({kResidentThreads / threads, kRegisters / (threads * registers),
                       2 * static_cast<double>(target.shared_bytes) / static_cast<double>(shared_bytes())})));

    // A block alone waits for memory, and with few warps leaves some schedulers idle. Others fill the gaps.
    const double busy = cycles_per_step();
    const double alone = busy * std::max(1.0, kSchedulers * kWarp / threads);
    const double latency = shape_.stages == 2 ? std::max(alone, kCyclesToMemory) + kCyclesPerBarrier
                                              : alone + kCyclesToMemory + 2 * kCyclesPerBarrier;
    const double step = std::hypot(each * busy, std::ceil(each / resident) * latency);
    if (parts == 1) return steps * step;
    const double partial_bytes =
        static_cast<double>(parts) * sizes_.batch * sizes_.rows * sizes_.columns * sizes_.sum_bytes;
    return steps * step + kCyclesPerLaunch +
           2 * partial_bytes / (kGlobalBytes * static_cast<double>(target.multiprocessors));
  }

 private:
  bool attends() const { return sizes_.score_depth > 0; }
  int64_t sum_bytes() const {
    return shape_.thread_rows * shape_.thread_columns * sizes_.sum_bytes * (attends() ? 2 : 1);
  }
  int64_t fetched_bytes() const {
    return (shape_.rows + shape_.columns) * shape_.depth * bytes_ / shape_.threads();
  }

  // Padded along whichever axis takes more.
  int64_t slice_bytes(int64_t side) const {
    const int64_t lines = shape_.uses_tensor_cores ? std::max(side, shape_.depth) : shape_.depth;
    return shape_.stages * (side * shape_.depth * bytes_ + lines * kPaddingBytes);
  }

  int64_t shared_bytes() const {
    const int64_t slices = slice_bytes(shape_.rows) + slice_bytes(shape_.columns);
    if (!attends()) return slices;
    const int64_t parts =
        shape_.columns / shape_.thread_columns * (shape_.rows + 2) * static_cast<int64_t>(sizeof(double));
    return slices + slice_bytes(shape_.columns) + shape_.rows * (shape_.columns * bytes_ + kPaddingBytes) +
           sizes_.statistics * parts;
  }

  double cycles_per_step() const {
    const auto products = static_cast<double>(shape_.rows * shape_.columns * shape_.depth);
    // A warp reads the rows and columns of its own tile, which is 8 threads by 4; threads without tensor
    // cores gain less from that.
    const double warp_rows = static_cast<double>(shape_.thread_rows) * (shape_.uses_tensor_cores ? 8 : 2);
    const double warp_columns =
        static_cast<double>(shape_.thread_columns) * (shape_.uses_tensor_cores ? 4 : 2);
    const double reading = products * (1 / warp_rows + 1 / warp_columns) * bytes_ / kSharedBytes;
    const double computing =
        products / (shape_.uses_tensor_cores ? kTensorCoreFactorBytes / bytes_ : kMultiplyAdds);
    const double fetching =
        static_cast<double>((shape_.rows + shape_.columns) * shape_.depth) * bytes_ / kGlobalBytes;
    return std::hypot(computing, reading, fetching);
  }

  const ProductSizes& sizes_;
  TileShape shape_;
  int bytes_;
};

std::vector<TileShape> all_shapes(bool uses_tensor_cores) {
  std::vector<TileShape> shapes;
  for (const int64_t rows : {8, 16, 32, 64, 128}) {
    for (const int64_t columns : {8, 16, 32, 64, 128}) {
      for (const auto& [own_rows, own_columns] :
           {std::pair{2, 2}, {2, 4}, {4, 4}, {4, 8}, {8, 4}, {8, 8}, {2, 8}, {2, 16}}) {
        if (uses_tensor_cores
                ? own_columns < 4 || rows < 8 * int64_t{own_rows} || columns < 4 * int64_t{own_columns}
                : own_columns > 8)
          continue;
        for (const int64_t depth : {8, 16, 32, 64}) {
          if (depth == (uses_tensor_cores ? 8 : 64)) continue;
          for (const int64_t stages : {2, 1})
            shapes.push_back({rows, columns, depth, own_rows, own_columns, stages, uses_tensor_cores});
        }
      }
    }
  }
  return shapes;
}

}  // namespace

std::vector<Tiling> rank_tilings(const ProductSizes& sizes, const target::GpuTarget& target) {
  std::vector<Tiling> tilings;
  for (const TileShape& shape : all_shapes(sizes.factor_bytes > 0)) {
    const Estimate estimate(sizes, shape);
    if (!estimate.fits(target)) continue;
    for (const int64_t parts : sizes.parts) tilings.push_back({shape, parts, estimate.cycles(parts, target)});
  }
  std::ranges::stable_sort(tilings, {}, &Tiling::cycles);
  tilings.resize(std::min(tilings.size(), kMostTilings));
  return tilings;
}

}  // namespace tilery::gpu
