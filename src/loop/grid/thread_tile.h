// The sums of a block's tile that one thread keeps in its registers.
#pragma once

#include "loop/grid/slice.h"

namespace tilery::loop {

class ThreadTile {
 public:
  ThreadTile(const TileShape& shape, Expr thread) : shape_(shape), thread_(std::move(thread)) {}

  // Where in the tile the thread's element (i, j) is.
  Expr row(const Expr& i) const;
  Expr column(const Expr& j) const;
  // From a multiple of this on, that many of its columns are neighbours.
  int64_t column_run() const;
  // The threads that have the same rows, and this one's number among them.
  int64_t threads_in_row() const { return shape_.columns / shape_.thread_columns; }
  Expr number_in_row() const;

  // Adds the product of the slices of one step to `sums`, which is [thread_rows][thread_columns].
  Body multiply(const Slice& left, const Slice& right, const Expr& step, const Buffer& sums) const;

 private:
  Expr lane() const;
  Expr warp_row() const;
  Expr warp_column() const;
  Body multiply_in_threads(const Slice& left, const Slice& right, const Expr& step, const Buffer& sums) const;
  Body multiply_in_tensor_cores(const Slice& left, const Slice& right, const Expr& step,
                                const Buffer& sums) const;
  Stmt load_fragments(const Slice& slice, bool is_left, const Expr& step, const Expr& depth,
                      const Buffer& fragments) const;

  TileShape shape_;
  Expr thread_;
};

}  // namespace tilery::loop
