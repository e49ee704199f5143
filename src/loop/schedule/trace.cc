#include "loop/schedule/trace.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "loop/printer.h"
#include "support/overloaded.h"

namespace tilery::loop {
namespace {

std::string scope_suffix(MemoryScope scope) {
  if (scope == MemoryScope::Global) return "";
  return fmt::format(" in {}", kMemoryScopeNames.at(static_cast<size_t>(scope)));
}

}  // namespace

std::string to_string(const Step& step) {
  using fmt::format;
  using namespace step;
  const Overloaded layout{
      [](const MergeDimensions& s) { return format("merge {} dimensions from {}", s.count, s.first); },
      [](const CutIntoPanels& s) { return format("panels of {} at {}", s.width, s.at); }};
  return std::visit(
      Overloaded{
          [](const Split& s) {
            constexpr std::array kTails{"", ", balanced", ", overlapping"};
            return format("split {} by {}{}", s.loop, s.factor, kTails.at(static_cast<size_t>(s.tail)));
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
          [](const Bind& s) { return format("bind {} to {}", s.loop, s.axis); },
          [](const Cooperate& s) {
            return format("cooperate {}: {}{}{}", s.block, to_string(s.shape),
                          s.with.empty() ? "" : ", with ", fmt::join(s.with, " "));
          },
          [](const Pragma& s) {
            return Offloaded::named(s.name) ? format("pragma {} {}", s.loop, s.name)
                                            : format("pragma {} {} {}", s.loop, s.name, s.value);
          },
          [](const Inline& s) { return format("inline {}", s.block); },
          [](const ComputeAt& s) { return format("compute_at {} {}", s.block, s.loop); },
          [](const CacheRead& s) {
            return format("cache_read {} operand {}{}{}", s.block, s.operand, scope_suffix(s.scope),
                          s.before_cast ? ", before_cast" : "");
          },
          [](const CacheWrite& s) { return format("cache_write {}{}", s.block, scope_suffix(s.scope)); },
          [](const SetScope& s) {
            return format("set_scope {} {}", s.block, kMemoryScopeNames.at(static_cast<size_t>(s.scope)));
          },
          [](const RFactor& s) { return format("rfactor {} at {}", s.loop, s.at); },
          [&](const TransformLayout& s) {
            return format("transform_layout {}: {}", s.block, std::visit(layout, s.change));
          },
          [](const Precompute& s) { return format("precompute {}", s.block); }},
      step);
}

std::vector<std::string> to_lines(const Trace& trace) {
  std::vector<std::string> lines;
  for (const Step& step : trace) lines.push_back(to_string(step));
  return lines;
}

std::string to_text(const Trace& trace) {
  std::string text = fmt::format("tilery schedule {}\n", kTraceVersion);
  for (const Step& step : trace) text += to_string(step) + "\n";
  return text;
}

}  // namespace tilery::loop
