// The steps of a schedule. They name loops and blocks, so a trace can be replayed on an equal function.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "loop/ir.h"

namespace tilery::loop::step {

// What a split does when the factor does not divide the extent.
enum class Tail {
  Shrink,   // the last piece is shorter: 14 by 6 is 6 + 6 + 2
  Balance,  // the pieces differ by one at most: 14 by 6 is 5 + 5 + 4
  // The last piece starts early and repeats some iterations: 14 by 6 starts at 0, 6 and 8. The extent must be
  // at least the factor, and no reduction may be in the loop yet.
  Overlap,
};

// Makes the loops "<loop>o" and "<loop>i", the inner one of at most `factor` iterations.
struct Split {
  std::string loop;
  int64_t factor;
  Tail tail = Tail::Shrink;
};

// Makes one loop, "<first loop>f", of directly nested ones.
struct Fuse {
  std::vector<std::string> loops;
};

// Permutes loops of one perfect nest. Loops between them that are not listed stay in place.
struct Reorder {
  std::vector<std::string> loops;
};

struct Parallelize {
  std::string loop;
};

// The extent must have a constant bound.
struct Unroll {
  std::string loop;
};

// For an innermost loop of any extent, which may be a reduction. `lanes` is a power of two. On a GPU, and
// outside any loop of threads, the lanes are the threads of the block.
struct Vectorize {
  std::string loop;
  int lanes;
};

// Gives a nest to the register tile. From `loop` inwards it has reduction loops of a sum of products,
// then rows, then columns. The first factor is the same in every column and the second in every row.
struct Tensorize {
  std::string loop;
  int lanes;
};

// Makes the tile at `loop` fetch a later panel of its second factor, a part in each iteration of `across`.
struct Prefetch {
  std::string loop;
  std::string across;
  int64_t panels_ahead = 1;
};

// Runs a loop as an axis of a GPU's grid: one of `Bound::kAxisNames`. A CPU runs the outermost loop of blocks
// in parallel, and the others in order. The axis may also be that of VTA's virtual threads.
struct Bind {
  std::string loop;
  std::string axis;
};

// Gives a sum of products to a GPU's blocks, a tile each; a CPU ignores it. The map that alone reads the
// result, element for element, is then computed from the registers, unless it has been scheduled. `with`
// lists what is recomputed in the tile and never stored, as attention's scores and softmax: a sum of products
// whose columns are this one's terms, and then reductions along those columns.
struct Cooperate {
  std::string block;
  TileShape shape;
  std::vector<std::string> with;
};

// A hint that lowering acts on, after all other steps: "auto_unroll_max_step", or a name of `Offloaded`,
// which takes no value and which only VTA heeds.
struct Pragma {
  std::string loop;
  std::string name;
  int64_t value = 0;
};

// Computes a block where it is read.
struct Inline {
  std::string block;
};

// Computes, in each iteration of `loop`, the part of a block that the iteration reads. Storage shrinks to
// fit. A block may be moved inwards again, for as long as its own loops are as they were.
struct ComputeAt {
  std::string block;
  std::string loop;
};

// Stores an operand of a block's value in the block "<block>_in<operand>", indexed by the axes that it uses:
// the spatial ones, with the reduced ones before the last. A value that is one load is its own operand 0.
struct CacheRead {
  std::string block;
  int operand;
  MemoryScope scope = MemoryScope::Global;
  bool before_cast = false;  // if the operand is a conversion, stores what it converts
};

// Computes into the block "<block>_acc", and leaves a copy in the block's place.
struct CacheWrite {
  std::string block;
  MemoryScope scope = MemoryScope::Global;
};

struct SetScope {
  std::string block;
  MemoryScope scope;
};

// Gives each iteration of a reduction loop a partial result of its own, along dimension `at` of the block
// "<block>_rf"; the block then combines those. `at` may count from the end. Both blocks get new loops, so
// only reduction loops may have been scheduled.
struct RFactor {
  std::string loop;
  int at = -1;
};

// Makes `count` neighbouring dimensions one. No element moves.
struct MergeDimensions {
  int first;
  int count;
};

// Cuts the last dimension into panels of `width`, padded with zeros. The panel's number becomes dimension
// `at`.
struct CutIntoPanels {
  int64_t width;
  int at;
};

// Changes the shape of a block's buffer, and the block's axes and loops with it.
struct TransformLayout {
  std::string block;
  std::variant<MergeDimensions, CutIntoPanels> change;
};

// Moves a block that reads only constants into a function of its own, to be run when compiling. Its buffer
// becomes a constant input.
struct Precompute {
  std::string block;
};

}  // namespace tilery::loop::step

namespace tilery::loop {

using Step = std::variant<step::Split, step::Fuse, step::Reorder, step::Parallelize, step::Unroll,
                          step::Vectorize, step::Tensorize, step::Prefetch, step::Bind, step::Cooperate,
                          step::Pragma, step::Inline, step::ComputeAt, step::CacheRead, step::CacheWrite,
                          step::SetScope, step::RFactor, step::TransformLayout, step::Precompute>;
using Trace = std::vector<Step>;

// "split relu.i0 by 6, balanced"
std::string to_string(const Step& step);
std::vector<std::string> to_lines(const Trace& trace);

// A saved schedule: a line with the format's version, and then one for each step.
std::string to_text(const Trace& trace);

// These read what those above write. Anything else is an InvalidInput error.
Step parse_step(std::string_view line);
Trace parse_lines(std::span<const std::string> lines);
Trace parse_trace(std::string_view text);
MemoryScope parse_scope(std::string_view name);

inline constexpr size_t kMostSteps = 4096;
inline constexpr int kTraceVersion = 1;

}  // namespace tilery::loop
