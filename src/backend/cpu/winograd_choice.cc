// The cost model for Winograd's algorithm. Larger tiles multiply less, but waste more at the image's edge,
// and their weights are larger, which costs most where few tiles share them.
#include <algorithm>
#include <cmath>

#include "backend/cpu/backend.h"
#include "backend/cpu/tiling.h"
#include "ops/conv.h"
#include "ops/winograd.h"

namespace tilery::cpu {
namespace {

// To load, transform and store one vector of one point, along one axis.
constexpr double kCyclesPerPoint = 2;
// The estimates are rough, and the direct algorithm is exact about NaN.
constexpr double kLeastWinogradGain = 1.1;
constexpr double kFewestChannels = 8;

// The time of one core, with all cores sharing the memory's bandwidth.
double cycles_with_tile(const graph::Node& conv, const std::vector<int64_t>& tile, const Hardware& hardware) {
  const ops::Window& window = conv.op.as<ops::Conv>()->window;
  const graph::Shape& result = conv.results[0].shape();
  const double inputs = typical(conv.inputs[1].shape()[1]);
  const double outputs = typical(result.back());
  double tiles = result[0].as_integer() ? typical(result[0]) : 1;
  double points = 1;
  for (size_t i = 0; i < tile.size(); ++i) {
    tiles *= std::ceil(typical(result[i + 1]) / static_cast<double>(tile[i]));
    points *= static_cast<double>(tile[i] + window.slides[i].size - 1);
  }
  const bool is_direct = std::ranges::max(tile) == 1;
  const double depth = is_direct ? points * inputs : inputs;
  const ProductSizes sizes{is_direct ? 1 : points, tiles, outputs, depth, inputs, sizeof(float), true};
  const double products =
      std::ranges::min(rank_tilings(sizes, hardware), {}, &Tiling::compute_cycles).compute_cycles;

  const double vectors = std::ceil(inputs * sizeof(float) / hardware.vector_bytes) +
                         std::ceil(outputs * sizeof(float) / hardware.vector_bytes);
  const double transforms = is_direct ? 0
                                      : tiles * points * vectors * static_cast<double>(tile.size()) *
                                            kCyclesPerPoint * hardware.passes_per_vector;
  const double fetching =
      points * inputs * outputs * sizeof(float) / kMemoryBytesPerCycle * std::sqrt(hardware.cores);
  // Prefetching hides most of the smaller.
  return transforms + std::max(products, fetching) + 0.3 * std::min(products, fetching);
}

}  // namespace

std::vector<int64_t> Backend::winograd_tile(const graph::Node& conv) const {
  const graph::Shape& weights = conv.inputs[1].shape();
  if (!may_use_winograd_ || std::min(typical(weights[0]), typical(weights[1])) < kFewestChannels) return {};
  const std::vector<ops::Slide>& slides = conv.op.as<ops::Conv>()->window.slides;
  std::vector<std::vector<int64_t>> tiles{{}};
  for (const ops::Slide& slide : slides) {
    std::vector<std::vector<int64_t>> longer;
    for (const std::vector<int64_t>& tile : tiles) {
      for (const int64_t size : winograd_tiles(slide)) {
        if (size > 1 || slide.size == 1) longer.emplace_back(tile).push_back(size);
      }
    }
    tiles = std::move(longer);
  }

  std::vector<int64_t> best;
  double least =
      cycles_with_tile(conv, std::vector<int64_t>(slides.size(), 1), hardware_) / kLeastWinogradGain;
  // Rounding errors multiply from axis to axis.
  for (const std::vector<int64_t>& tile : slides.size() <= 2 ? tiles : decltype(tiles)()) {
    if (const double cycles = cycles_with_tile(conv, tile, hardware_); cycles < least) {
      least = cycles;
      best = tile;
    }
  }
  return best;
}

}  // namespace tilery::cpu
