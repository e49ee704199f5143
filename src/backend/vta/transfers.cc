#include "backend/vta/transfers.h"

#include <algorithm>
#include <span>

namespace tilery::vta {
namespace {

using runtime::vta::kLargestSize;
using runtime::vta::kWidestPadding;
using runtime::vta::Memory;
using runtime::vta::Transfer;

// Tiles that are neighbours in DRAM, and the zeros that follow them in SRAM.
struct Row {
  int64_t dram;
  int64_t size;
  int64_t zeros = 0;
};

// Covers a stretch of SRAM from its start, each time with as many rows as one transfer can take.
class Coverer {
 public:
  Coverer(std::span<const Cell> stretch, Memory memory, std::vector<Transfer>& transfers)
      : memory_(memory), transfers_(transfers), next_(stretch.front().sram) {
    for (const Cell& cell : stretch) {
      Row* last = rows_.empty() ? nullptr : &rows_.back();
      if (cell.dram == Cell::kZero) {
        ++(last ? last->zeros : zeros_);
      } else if (last && last->zeros == 0 && last->dram + last->size == cell.dram &&
                 last->size < kLargestSize) {
        ++last->size;
      } else {
        rows_.push_back({cell.dram, 1});
      }
    }
  }

  void run() && {
    for (std::span<const Row> rows = rows_; !rows.empty();) rows = rows.subspan(take(rows));
    fill(zeros_);
  }

 private:
  // How many of the first rows are alike and evenly spaced.
  static int64_t count_alike(std::span<const Row> rows) {
    if (rows.size() == 1) return 1;
    const int64_t stride = rows[1].dram - rows[0].dram;
    if (stride < 0 || stride > kLargestSize) return 1;
    int64_t count = 1;
    while (count < std::min<int64_t>(std::ssize(rows), kLargestSize) && rows[count].size == rows[0].size &&
           rows[count - 1].zeros == rows[0].zeros && rows[count].dram == rows[0].dram + count * stride)
      ++count;
    return count;
  }

  size_t take(std::span<const Row> rows) {
    const Row& first = rows[0];
    int64_t count = count_alike(rows);
    int64_t left = std::min({zeros_ % (first.size + first.zeros), first.zeros, kWidestPadding});
    int64_t right = first.zeros - left;
    if (count > 1 && rows[count - 1].zeros < right) --count;
    if (count == 1 || right > kWidestPadding) {
      count = 1;
      left = std::min(zeros_, kWidestPadding);
      right = std::min(first.zeros, kWidestPadding);
    }
    const int64_t width = left + first.size + right;
    const int64_t top = std::min((zeros_ - left) / width, kWidestPadding);
    const int64_t after = rows[count - 1].zeros - right;
    const int64_t bottom = std::min(after / width, kWidestPadding);
    fill(zeros_ - left - top * width);
    const int64_t stride = count > 1 ? rows[1].dram - first.dram : first.size;
    transfers_.push_back(
        {memory_, next_, first.dram, count, first.size, stride, {top, bottom}, {left, right}});
    next_ += (top + count + bottom) * width;
    zeros_ = after - bottom * width;
    return count;
  }

  // With a row of padding around no data.
  void fill(int64_t zeros) {
    for (int64_t size = 0; zeros > 0; zeros -= size, next_ += size) {
      size = std::min(zeros, kLargestSize);
      transfers_.push_back({.memory = memory_, .sram_base = next_, .x_size = size, .y_pad = {1, 0}});
    }
  }

  Memory memory_;
  std::vector<Transfer>& transfers_;
  std::vector<Row> rows_;
  int64_t next_;       // the first tile that is not covered yet
  int64_t zeros_ = 0;  // from there to the next row
};

}  // namespace

std::vector<Transfer> cover(std::vector<Cell> cells, Memory memory) {
  std::ranges::sort(cells, {}, &Cell::sram);
  std::vector<Transfer> transfers;
  for (auto first = cells.begin(); first != cells.end();) {
    auto end = std::adjacent_find(first, cells.end(),
                                  [](const Cell& a, const Cell& b) { return b.sram != a.sram + 1; });
    if (end != cells.end()) ++end;
    Coverer({first, end}, memory, transfers).run();
    first = end;
  }
  return transfers;
}

}  // namespace tilery::vta
