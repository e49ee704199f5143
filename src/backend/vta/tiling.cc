#include "backend/vta/tiling.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/vta/cycles.h"

namespace tilery::vta {
namespace {

using runtime::vta::Memory;

constexpr size_t kMostTilings = 64;
constexpr int64_t kMostSizesTried = 200'000;
constexpr int64_t kThreads = 2;
constexpr double kBusBytes = 8;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Those that cut an axis into nearly equal pieces, from small to large. Each is `growth` times the last, or
// more.
std::vector<int64_t> sizes_along(int64_t extent, double growth) {
  std::vector<int64_t> sizes{extent};
  while (sizes.back() > 1) {
    const auto smaller =
        std::clamp<int64_t>(std::llround(static_cast<double>(sizes.back()) / growth), 1, sizes.back() - 1);
    sizes.push_back(ceil_div(extent, ceil_div(extent, smaller)));
  }
  std::ranges::reverse(sizes);
  return sizes;
}

double span_of(std::span<const int64_t> strides, std::span<const double> piece) {
  double span = 1;
  for (size_t axis = 0; axis < piece.size(); ++axis)
    span += static_cast<double>(std::abs(strides[axis])) * (piece[axis] - 1);
  return span;
}

class Ranker {
 public:
  Ranker(const Workload& work, const target::VtaTarget& target)
      : work_(work), target_(target), sizes_(work.extents.size(), 1) {
    result_ = {Memory::Output, {work.extents.begin(), work.extents.begin() + work.result_rank}};
    for (size_t d = 0; d < work.result_rank; ++d) result_.strides.emplace_back(work.extents.size())[d] = 1;
    for (double growth = 1; choices_.empty() || count_choices() > kMostSizesTried; growth += 0.25) {
      choices_.clear();
      for (const int64_t extent : work.extents) choices_.push_back(sizes_along(extent, growth));
    }
  }

  std::vector<Tiling> rank() && {
    if (fits(1)) search(0);
    keep_best();
    return std::move(tilings_);
  }

 private:
  double count_choices() const {
    double count = 1;
    for (const std::vector<int64_t>& sizes : choices_) count *= static_cast<double>(sizes.size());
    return count;
  }

  void keep_best() {
    std::ranges::stable_sort(tilings_, {}, &Tiling::cycles);
    tilings_.resize(std::min(tilings_.size(), kMostTilings));
  }

  // The axes from `axis` on have pieces of one tile, and those fit.
  void search(size_t axis) {
    if (axis == sizes_.size()) return add_tilings();
    for (const int64_t size : choices_[axis]) {
      sizes_[axis] = size;
      if (!fits(1)) break;
      search(axis + 1);
    }
    sizes_[axis] = 1;
  }

  void add_tilings() {
    add({});
    if (!target_.uses_virtual_threads || !fits(kThreads)) return;
    for (size_t axis = 0; axis < work_.result_rank; ++axis) {
      if (sizes_[axis] < work_.extents[axis]) add(axis);
    }
  }

  void add(std::optional<size_t> threaded_axis) {
    tilings_.push_back({sizes_, threaded_axis, estimate(threaded_axis)});
    if (tilings_.size() > 16 * kMostTilings) keep_best();
  }

  static double tiles_of(const Workload::Operand& operand, std::span<const double> piece) {
    double tiles = 1;
    for (const std::vector<int64_t>& strides : operand.strides) tiles *= span_of(strides, piece);
    return tiles;
  }

  bool fits(int64_t threads) const {
    const std::vector<double> piece(sizes_.begin(), sizes_.end());
    return std::ranges::all_of(
        std::array{Memory::Input, Memory::Weight, Memory::Accumulator}, [&](Memory memory) {
          double tiles = memory == Memory::Accumulator
                             ? static_cast<double>(work_.result_copies) * tiles_of(result_, piece)
                             : 0;
          for (const Workload::Operand& operand : work_.operands) {
            const Memory holder =
                operand.memory == Memory::Accumulator8 ? Memory::Accumulator : operand.memory;
            if (holder == memory) tiles += tiles_of(operand, piece);
          }
          return tiles * static_cast<double>(threads) <= static_cast<double>(target_.config.depth(memory));
        });
  }

  double transfer_cycles(const Workload::Operand& operand, std::span<const double> piece) const {
    double rows = 1;
    bool is_contiguous = true;
    for (size_t d = operand.shape.size(); d-- > 0;) {
      const double span = span_of(operand.strides[d], piece);
      if (!is_contiguous) rows *= span;
      is_contiguous &= !operand.is_padded && span >= static_cast<double>(operand.shape[d]);
    }
    const double beats =
        std::ceil(static_cast<double>(target_.config.element_bytes(operand.memory)) / kBusBytes);
    return tiles_of(operand, piece) * beats + rows * runtime::vta::kCyclesPerRow;
  }

  // From what the average piece costs each module.
  double estimate(std::optional<size_t> threaded_axis) const {
    std::vector<double> piece;
    double pieces = 1, chunks = 1, steps = 1;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const auto count = static_cast<double>(ceil_div(work_.extents[axis], sizes_[axis]));
      (axis < work_.result_rank ? pieces : chunks) *= count;
      steps *= piece.emplace_back(static_cast<double>(work_.extents[axis]) / count);
    }
    double load = 0, accumulator_load = 0;
    for (const Workload::Operand& operand : work_.operands) {
      const bool is_factor = operand.memory == Memory::Input || operand.memory == Memory::Weight;
      (is_factor ? load : accumulator_load) += transfer_cycles(operand, piece);
    }
    constexpr double kStart = runtime::vta::kCyclesToStart;
    const double results = tiles_of(result_, piece), store = transfer_cycles(result_, piece);
    const double gemm = work_.has_gemm ? chunks * (steps + kStart) + results + kStart : 0;
    const double compute = gemm + accumulator_load + results * static_cast<double>(work_.alu_cycles) +
                           kStart * static_cast<double>(work_.alu_instructions);
    // Alone, a piece stores while the next one first loads.
    const double alone = compute + (chunks - 1) * load + std::max(load, store);
    if (!threaded_axis) return pieces * alone + std::min(load, store);
    const int64_t along = ceil_div(work_.extents[*threaded_axis], sizes_[*threaded_axis]);
    const double unpaired = pieces * static_cast<double>(along % kThreads) / static_cast<double>(along);
    const double paired = std::max(compute, chunks * load + accumulator_load + store);
    return (pieces - unpaired) * paired + unpaired * alone + load + store;
  }

  const Workload& work_;
  const target::VtaTarget& target_;
  Workload::Operand result_;
  std::vector<std::vector<int64_t>> choices_;
  std::vector<int64_t> sizes_;
  std::vector<Tiling> tilings_;
};

}  // namespace

std::vector<Tiling> rank_tilings(const Workload& workload, const target::VtaTarget& target) {
  return Ranker(workload, target).rank();
}

}  // namespace tilery::vta
