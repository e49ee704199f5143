// What the cost model for pipelines knows about a block and the blocks that lead to it.
#pragma once

#include <unordered_map>

#include "backend/cpu/site.h"
#include "backend/cpu/tiling.h"
#include "expr/traverse.h"

namespace tilery::cpu {

using expr::Buffer;
using Box = std::vector<double>;  // a size for each axis
using Needs = std::unordered_map<Buffer, Box>;

double volume(const Box& box);

struct Stage {
  Block block;
  std::vector<Expr> loads;  // with planned sizes for dimensions
  std::vector<std::string> readers;
  bool can_move = false;
  std::optional<ProductSizes> product;  // of a whole contraction
  double cycles_per_element = 0;        // of any other block
  double whole_cycles = 0;
};

class StageGraph {
 public:
  StageGraph(const Site& top, const Block& last);

  // Consumers first. A contraction's packed factor is left out, since it is always computed whole.
  const std::vector<Stage>& stages() const { return stages_; }
  bool is_packed(const Buffer& buffer) const;
  // Whether the other rules compute it in pieces, inside the loops of its readers.
  bool is_never_stored(const Buffer& buffer) const;

  // A symbolic batch is planned as 1, so that there are tasks for all cores even then.
  Box whole(const Buffer& buffer) const;
  // On one core, if everything is in cache.
  double compute_cycles(const Stage& stage, const Box& box) const;
  // For all of a stage, and of those that are computed inside it.
  double cycles_with_fused(const Stage& stage) const;
  // Widens the boxes of the buffers that a stage reads to what this part of it reads.
  void add_needs(const Stage& stage, const Box& box, Needs& needs) const;

 private:
  double planned(const Expr& size) const;
  void add_stage(const Site& top, const Block& block);
  void mark_fused_stages(const Site& top);

  Hardware one_core_;
  expr::Substitution dims_;
  std::vector<Stage> stages_;
  std::vector<Buffer> packed_;
  std::vector<Buffer> never_stored_;
};

}  // namespace tilery::cpu
