// The part of a factor that a block holds in shared memory.
#pragma once

#include <functional>
#include "expr/traverse.h"
#include "loop/ir.h"

namespace tilery::loop {

// Some axes that count as one, and are cut into tiles.
struct Side {
  std::vector<Axis> axes;
  int64_t tile_size;

  Expr count() const;
  Expr tiles() const;
  // The largest power of two up to `most` that divides both a tile and the last axis.
  int64_t longest_run(int64_t most) const;
  // Gives the axes the values of element `lane` of the run with that number. Returns whether the run exists.
  Expr locate(const Expr& run, int64_t run_length, const Expr& lane, expr::Substitution& axes_values) const;
};

// A tile of the rows or columns, by a tile of the depth. All threads fetch it together, through their
// registers, along whichever of the two is contiguous in memory. What lies outside the factor is zero.
class Slice {
 public:
  Slice(const std::string& name, Expr factor, Side side, Side depth, const TileShape& shape, Expr thread);
  // One that the caller fills: `buffer` is [side][depth], with the slices of all steps side by side.
  Slice(Buffer buffer, int64_t depth);

  Body allocate() const;
  // From memory to registers, and from there to shared memory.
  Body fetch(const Expr& side_tile, const Expr& depth_tile) const;
  Body put(const Expr& step) const;

  // Where an element is, during a step of the product's loop.
  Expr element(const Expr& step, const Expr& side, const Expr& depth) const;
  // Whether neighbours along the depth are neighbours in shared memory.
  bool runs_along_depth() const { return is_stored_along_depth_; }
  DType dtype() const { return shared_.dtype(); }

  // So that the threads of a warp meet different banks.
  static int64_t padded(int64_t length, DType type) { return length + kVectorBytes / size_in_bytes(type); }
  static constexpr int64_t kVectorBytes = 16;

 private:
  // Given a run's registers, its first position along the side and the depth, and the lane.
  using RunWriter =
      std::function<Body(const Expr& registers, const Expr& side, const Expr& depth, const Expr& lane)>;
  Body for_each_run(const RunWriter& write) const;

  Expr factor_;  // undefined if the caller fills it
  Side side_;
  Side depth_;
  Expr thread_;
  int64_t threads_ = 1;
  int64_t stages_ = 1;
  bool is_fetched_along_depth_ = true;
  bool is_stored_along_depth_ = true;
  int64_t run_ = 1;
  Buffer registers_;
  Buffer shared_;
};

}  // namespace tilery::loop
