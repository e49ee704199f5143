// Matrix products, convolutions and attention.
#include <algorithm>

#include "backend/gpu/rules.h"
#include "backend/gpu/tiling.h"
#include "loop/grid/product.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::gpu {
namespace {

using loop::Product;

// With fewer, most of a tile would be padding.
constexpr double kShortestSide = 4;
constexpr int64_t kMostParts = 16;
constexpr int64_t kShortestPart = 16;
// Each tile of the values' columns computes the scores again.
constexpr double kWidestHead = 256;

bool is_large(const Product& product) {
  return std::min({typical_count(product.rows), typical_count(product.columns),
                   typical_count(product.depth)}) >= kShortestSide;
}

// Zero if tensor cores are not to be used.
int tensor_core_bytes(const Product& product, const GpuTarget& target) {
  const std::optional<DType> type = target.has_tensor_cores ? tensor_core_type(product) : std::nullopt;
  return type && (type != DType::Float32 || target.rounds_to_tf32) ? size_in_bytes(*type) : 0;
}

ProductSizes sizes_of(const Product& product, const GpuTarget& target) {
  return {typical_count(product.batch),        typical_count(product.rows),
          typical_count(product.columns),      typical_count(product.depth),
          size_in_bytes(product.left.dtype()), tensor_core_bytes(product, target)};
}

std::optional<Tiling> choose_tiling(const Site& site, const std::string& block, const ProductSizes& sizes) {
  std::vector<Tiling> ranked = rank_tilings(sizes, site.target);
  if (ranked.empty()) return std::nullopt;
  return loop::choose(site.chooser, "tile " + block, ranked, [](const Tiling& tiling) {
    const loop::TileShape& s = tiling.shape;
    return loop::Option{{s.rows, s.columns, s.depth, s.thread_rows, s.thread_columns, s.stages, tiling.parts},
                        tiling.cycles};
  });
}

// The temporaries that the left factor depends on, in program order.
std::vector<std::string> blocks_behind(const Schedule& schedule, const Product& product) {
  std::vector<std::string> names = schedule.blocks();
  std::vector<std::string> found;
  for (std::vector<Expr> pending{product.left}; !pending.empty();) {
    const Expr value = pending.back();
    pending.pop_back();
    for (const Expr& load : loop::loads_in(value)) {
      const std::string& name = load.buffer().name();
      if (!has(names, name) || has(found, name) || !schedule.is_movable(name) ||
          !schedule.block(name).combiner)
        continue;
      found.push_back(name);
      pending.push_back(schedule.block(name).value);
    }
  }
  std::erase_if(names, [&](const std::string& name) { return !has(found, name); });
  return names;
}

std::optional<loop::Tile> as_attention(const Schedule& schedule, const std::string& block,
                                       const std::vector<std::string>& with) {
  try {
    return with.size() < 2 ? std::nullopt : std::optional(describe_tile(schedule.function(), block, with));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidInput) throw;
    return std::nullopt;
  }
}

bool schedule_attention(const Site& site, const std::string& block, const Product& product) {
  const std::vector<std::string> with = blocks_behind(site.schedule, product);
  const std::optional<loop::Tile> tile = as_attention(site.schedule, block, with);
  if (!tile || !is_large(tile->product)) return false;
  ProductSizes sizes = sizes_of(tile->product, site.target);
  sizes.score_depth = std::max(typical_count(tile->scores->depth), 1.0);
  sizes.statistics = static_cast<int>(tile->statistics.size());
  sizes.sum_bytes = std::max(sizes.sum_bytes, size_in_bytes(tile->score.dtype()));
  const int score_bytes = tensor_core_bytes(*tile->scores, site.target);
  sizes.factor_bytes =
      score_bytes == 0 || sizes.factor_bytes == 0 ? 0 : std::max(score_bytes, sizes.factor_bytes);
  const bool is_narrow = std::max(sizes.columns, sizes.score_depth) <= kWidestHead;
  if (loop::choose_number(site.chooser, "recompute " + block, is_narrow ? 1 : 0, {0, 1}) == 0) return false;
  const std::optional<Tiling> tiling = choose_tiling(site, block, sizes);
  if (tiling) site.schedule.apply(loop::step::Cooperate{block, tiling->shape, with});
  return tiling.has_value();
}

}  // namespace

bool schedule_product(const Site& site, const std::string& name) {
  Schedule& schedule = site.schedule;
  const Block block = schedule.block(name);
  const std::optional<Product> product = product_of(block);
  if (!product || !is_large(*product)) return false;
  if (schedule_attention(site, name, *product)) return true;

  ProductSizes sizes = sizes_of(*product, site.target);
  const int64_t last = block.reduced.back().extent.as_integer().value_or(0);
  for (int64_t parts = 2; parts <= kMostParts && last % (parts * kShortestPart) == 0 && last > 0; parts *= 2)
    sizes.parts.push_back(parts);
  const std::optional<Tiling> tiling = choose_tiling(site, name, sizes);
  if (!tiling) return false;
  const std::string tiled =
      tiling->parts == 1
          ? name
          : schedule.rfactor(schedule.split(schedule.loops(name).back(), last / tiling->parts).outer, 0);
  schedule.apply(loop::step::Cooperate{tiled, tiling->shape});
  return true;
}

}  // namespace tilery::gpu
