// The rewrite behind each step. Each checks everything before it changes anything.
#pragma once

#include "loop/locate.h"
#include "loop/schedule/trace.h"

namespace tilery::loop {

// Steps on loops.
void perform(Function& function, const step::Split& step);
void perform(Function& function, const step::Fuse& step);
void perform(Function& function, const step::Reorder& step);

// Steps that choose how a loop runs.
void perform(Function& function, const step::Parallelize& step);
void perform(Function& function, const step::Unroll& step);
void perform(Function& function, const step::Vectorize& step);
void perform(Function& function, const step::Tensorize& step);
void perform(Function& function, const step::Prefetch& step);
void perform(Function& function, const step::Bind& step);
void perform(Function& function, const step::Cooperate& step);
void perform(Function& function, const step::Pragma& step);

// Steps that move a block.
void perform(Function& function, const step::Inline& step);
void perform(Function& function, const step::ComputeAt& step);
Function extract(Function& function, const step::Precompute& step);

// Steps on buffers.
void perform(Function& function, const step::CacheRead& step);
void perform(Function& function, const step::CacheWrite& step);
void perform(Function& function, const step::SetScope& step);
void perform(Function& function, const step::RFactor& step);
void perform(Function& function, const step::TransformLayout& step);

// The names that steps give.
inline std::string outer_name(const step::Split& step) { return step.loop + "o"; }
inline std::string inner_name(const step::Split& step) { return step.loop + "i"; }
inline std::string fused_name(const step::Fuse& step) { return step.loops.front() + "f"; }
inline std::string cache_name(const step::CacheRead& step) {
  return step.block + "_in" + std::to_string(step.operand);
}
inline std::string cache_name(const step::CacheWrite& step) { return step.block + "_acc"; }
inline std::string partials_name(const std::string& block) { return block + "_rf"; }

// A serial loop that holds only blocks and loops, and is not part of a tile.
Location locate_free_loop(Function& function, const std::string& name);
// Whether a block is still alone in its original loops.
bool is_untouched(const Location& location);
Location locate_untouched_block(Function& function, const std::string& name);
// For a split's factor or a panel's width.
void require_piece_size(int64_t size);
// Whether a loop heads a nest that one of the tile generators owns.
bool heads_tile(const For& loop);
// Tensorize and Cooperate checked their operands, so those may not change afterwards.
void require_no_tile_reads(Function& function, const Buffer& buffer);
// Why a block cannot be computed elsewhere; empty if it can.
std::string_view obstacle_to_moving(const Function& function, const Location& block);

}  // namespace tilery::loop
