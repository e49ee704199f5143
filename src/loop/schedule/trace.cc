#include "loop/schedule/trace.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "support/overloaded.h"

namespace tilery::loop {

std::string to_string(const Step& step) {
  using fmt::format;
  using namespace step;
  const Overloaded layout{
      [](const MergeDimensions& s) { return format("merge {} dimensions from {}", s.count, s.first); },
      [](const CutIntoPanels& s) { return format("panels of {} at {}", s.width, s.at); }};
  return std::visit(
      Overloaded{[](const Split& s) {
                   constexpr std::array kTails{"", ", balanced", ", overlapping"};
                   return format("split {} by {}{}", s.loop, s.factor,
                                 kTails.at(static_cast<size_t>(s.tail)));
                 },
                 [](const Fuse& s) { return format("fuse {}", fmt::join(s.loops, " ")); },
                 [](const Reorder& s) { return format("reorder {}", fmt::join(s.loops, " ")); },
                 [](const Parallelize& s) { return format("parallel {}", s.loop); },
                 [](const Unroll& s) { return format("unroll {}", s.loop); },
                 [](const Vectorize& s) { return format("vectorize {} by {}", s.loop, s.lanes); },
                 [](const Tensorize& s) { return format("tensorize {} by {}", s.loop, s.lanes); },
                 [](const step::Prefetch& s) {
                   return format("prefetch {} across {}, {} ahead", s.loop, s.across, s.panels_ahead);
                 },
                 [](const Inline& s) { return format("inline {}", s.block); },
                 [](const ComputeAt& s) { return format("compute_at {} {}", s.block, s.loop); },
                 [](const CacheRead& s) { return format("cache_read {} operand {}", s.block, s.operand); },
                 [](const CacheWrite& s) { return format("cache_write {}", s.block); },
                 [&](const TransformLayout& s) {
                   return format("transform_layout {}: {}", s.block, std::visit(layout, s.change));
                 },
                 [](const Precompute& s) { return format("precompute {}", s.block); }},
      step);
}

}  // namespace tilery::loop
