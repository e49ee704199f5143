// Chains of small linear transforms, as around Winograd's products:
//
//   parallel for tile, group of channels:
//     each transform in turn, from L1 to L1, with its formulas side by side so that they share their terms
#include <algorithm>

#include "backend/cpu/rules.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

namespace step = loop::step;

constexpr int64_t kChannelBytes = 128;
// With larger pieces, a block is not reading the tiles of a transform.
constexpr int64_t kLargestTile = 8;

// `last`, and the transforms that lead to it and to nothing else, consumers first.
std::vector<Block> chain_to(const Site& site, const Block& last) {
  std::vector<Block> chain{last};
  const std::vector<std::string> blocks = site.schedule.blocks();
  for (size_t i = 0; i < chain.size(); ++i) {
    for (const expr::Buffer& source : buffers_read_by(loop::Stmt{chain[i]})) {
      const std::string& name = source.name();
      if (!has(blocks, name) || !site.can_take(name) || site.schedule.readers(name).size() > 1) continue;
      if (Block producer = site.schedule.block(name); selector_axis(producer))
        chain.push_back(std::move(producer));
    }
  }
  return chain;
}

// Into groups of whole vectors where there are enough channels, with the least overlap.
Schedule::Halves split_channels(const Site& site, const Block& block, const std::string& loop) {
  const int64_t lanes = lanes_along(block, block.spatial.back(), site.hardware);
  const int64_t most = std::max<int64_t>(kChannelBytes / site.hardware.vector_bytes, 1) * lanes;
  const int64_t channels = site.schedule.extent(loop).as_integer().value_or(0);
  if (channels < lanes) return site.schedule.split(loop, lanes);
  auto covered = [&](int64_t group) { return (channels + group - 1) / group * group; };
  int64_t best = lanes;
  for (int64_t group = lanes; group <= std::min(most, channels); group += lanes) {
    if (covered(group) <= covered(best)) best = group;
  }
  return site.schedule.split(loop, best, channels % best == 0 ? step::Tail::Shrink : step::Tail::Overlap);
}

// `loops` are the block's innermost, and end with its channels.
void unroll_formulas(const Site& site, const Block& transform, std::vector<std::string> loops,
                     const std::string& selector) {
  const int lanes = lanes_along(transform, transform.spatial.back(), site.hardware);
  const auto [vector, lane] = site.schedule.split(loops.back(), lanes);
  loops.back() = vector;
  std::erase(loops, selector);
  site.schedule.apply(step::Reorder{concatenated(loops, {selector, lane})});
  site.schedule.apply(step::Vectorize{lane, lanes});
  site.schedule.apply(step::Unroll{selector});
}

}  // namespace

bool schedule_transforms(const Site& site, const Block& last) {
  if (last.combiner || last.spatial.empty()) return false;
  const std::vector<Block> chain = chain_to(site, last);
  const std::optional<size_t> selector = selector_axis(last);
  if (!selector && chain.size() == 1) return false;
  Schedule& schedule = site.schedule;

  // The transforms of a chain have their axes in common. A plain map has a tile's in those that it divides.
  const std::vector<std::string> loops = site.loops(last);
  std::vector<std::string> outer;
  std::vector<std::string> inner;
  for (size_t i = 0; i < loops.size(); ++i) {
    const bool is_channel = i + 1 == loops.size();
    const int64_t piece = grain_of(last, i);
    if (selector && std::ranges::any_of(chain, [&](const Block& b) { return selector_axis(b) == i; }) &&
        !is_channel) {
      inner.push_back(loops[i]);
    } else if (is_channel || (piece > 1 && piece <= kLargestTile)) {
      const Schedule::Halves halves =
          is_channel ? split_channels(site, last, loops[i]) : schedule.split(loops[i], piece);
      outer.push_back(halves.outer);
      inner.push_back(halves.inner);
    } else {
      outer.push_back(loops[i]);
    }
  }
  schedule.apply(step::Reorder{concatenated(outer, inner)});

  std::vector<std::vector<std::string>> own{inner};
  for (const Block& transform : std::span(chain).subspan(1)) {
    own.push_back(site.loops(transform));
    schedule.apply(step::ComputeAt{transform.output.name(), outer.back()});
  }
  for (size_t i = 1; i < chain.size(); ++i)
    unroll_formulas(site, chain[i], own[i], own[i][*selector_axis(chain[i])]);
  if (selector) {
    unroll_formulas(site, last, inner, loops[*selector]);
  } else {
    schedule.apply(step::Vectorize{inner.back(), lanes_along(last, last.spatial.back(), site.hardware)});
  }
  if (outer.size() > 1) outer.pop_back();
  site.share_out(outer, typical_count(last.spatial) * static_cast<double>(chain.size()));
  return true;
}

}  // namespace tilery::cpu
