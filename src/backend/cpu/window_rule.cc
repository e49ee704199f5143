// Pooling, depthwise convolution, and reductions over outer axes. A few neighbouring pixels, or else a few
// vectors of channels, stay in registers for the whole window. Neighbours share their loads.
#include <algorithm>

#include "backend/cpu/rules.h"

namespace tilery::cpu {
namespace {

namespace step = loop::step;

// Enough independent chains to cover the latency of one.
constexpr int64_t kVectorsWithoutPixels = 4;
constexpr int64_t kMostPixels = 8;
constexpr int64_t kMostTapsUnrolled = 7;

// Equal pieces, as few as can be.
int64_t pixels_per_tile(int64_t width, int64_t most) {
  const int64_t tiles = (width + most - 1) / most;
  return (width + tiles - 1) / tiles;
}

int64_t choose_pixels(const Site& site, const Block& window, int64_t width) {
  std::vector<int64_t> others;
  for (int64_t most = 2; most < site.hardware.vector_registers / 2; ++most)
    others.push_back(pixels_per_tile(width, most));
  return site.choose("pixels", window.output.name(), pixels_per_tile(width, kMostPixels), others);
}

}  // namespace

void schedule_window(const Site& site, const Block& window, const Block& epilogue) {
  Schedule& schedule = site.schedule;
  const int lanes = lanes_along(window, window.spatial.back(), site.hardware);
  const size_t rank = window.spatial.size();
  std::vector<std::string> own = site.loops(window);
  std::vector<std::string> outer = site.loops(epilogue);

  // Only a tile of constant size can live in registers.
  const int64_t width = rank < 2 ? 1 : schedule.extent(outer[rank - 2]).as_integer().value_or(1);
  const int64_t channels = schedule.extent(outer.back()).as_integer().value_or(0);
  const bool has_pixels = width >= kVectorsWithoutPixels && channels >= lanes;
  const std::string& name = window.output.name();
  const int64_t group = lanes * (has_pixels ? site.choose("vectors", name, 1, {channels / 2 >= lanes ? 2 : 1})
                                            : site.choose("vectors", name, kVectorsWithoutPixels, {1, 2, 8}));
  const auto [groups, channel] =
      schedule.split(outer.back(), group, channels >= group ? step::Tail::Overlap : step::Tail::Shrink);
  outer.back() = groups;
  std::string pixel;
  if (has_pixels) {
    const Schedule::Halves halves =
        schedule.split(outer[rank - 2], choose_pixels(site, window, width), step::Tail::Overlap);
    outer[rank - 2] = halves.outer;
    pixel = halves.inner;
    schedule.apply(step::Reorder{{groups, pixel}});
  }
  schedule.apply(step::Vectorize{channel, lanes});

  schedule.apply(step::ComputeAt{name, groups});
  const auto reduced = own.begin() + std::ssize(window.spatial);
  std::rotate(reduced - (has_pixels ? 2 : 1), reduced, own.end());
  schedule.apply(step::Reorder{own});
  schedule.apply(step::Vectorize{own.back(), lanes});
  if (has_pixels) {
    const std::string& own_pixel = own[own.size() - 2];
    const std::string& tap = own[own.size() - 3];
    for (const std::string& loop : {pixel, own_pixel}) schedule.apply(step::Unroll{loop});
    if (schedule.largest_extent(tap) <= kMostTapsUnrolled) {
      schedule.apply(step::Unroll{tap});
      // With every tap unrolled, the weights can stay in registers.
      const std::string& tap_row = own[own.size() - std::min<size_t>(own.size(), 4)];
      if (window.reduced.size() > 1 && schedule.largest_extent(tap_row) <= kMostTapsUnrolled &&
          site.choose("unroll-rows", name, 0, {1}) == 1)
        schedule.apply(step::Unroll{tap_row});
    }
    // Channels stay inside the task, so that two cores do not write one cache line.
    outer.pop_back();
  }
  site.share_out(outer, typical_count(window.spatial) * typical_count(window.reduced));
}

}  // namespace tilery::cpu
