#include "loop/grid/thread_tile.h"

#include "loop/grid/statements.h"
#include "loop/lower/update.h"

namespace tilery::loop {
namespace {

using Kind = Intrinsic::Kind;

constexpr int64_t kWarp = 32;
constexpr int64_t kLongestRun = 4;
// Given more at once, compilers read so far ahead that few blocks fit in the registers.
constexpr int64_t kUnrolledDepth = 8;

int64_t run_of(int64_t own) { return std::min(own, kLongestRun); }

// The threads' runs take turns, so that a warp reads and writes neighbouring elements.
Expr interleaved(const Expr& i, int64_t own, const Expr& thread, int64_t threads) {
  const int64_t run = run_of(own);
  return (floor_div(i, run) * threads + thread) * run + floor_mod(i, run);
}

}  // namespace

Expr ThreadTile::lane() const { return floor_mod(thread_, kWarp); }

// PTX lays out a warp's sums in 8 rows of 4 threads, each with two neighbouring columns.
Expr ThreadTile::warp_row() const {
  return floor_div(thread_, kWarp * threads_in_row() / 4) * (8 * shape_.thread_rows);
}

Expr ThreadTile::warp_column() const {
  return floor_mod(floor_div(thread_, kWarp), threads_in_row() / 4) * (4 * shape_.thread_columns);
}

Expr ThreadTile::row(const Expr& i) const {
  if (shape_.uses_tensor_cores) return warp_row() + i * 8 + floor_div(lane(), 4);
  return interleaved(i, shape_.thread_rows, floor_div(thread_, threads_in_row()),
                     shape_.rows / shape_.thread_rows);
}

Expr ThreadTile::column(const Expr& j) const {
  if (shape_.uses_tensor_cores)
    return warp_column() + floor_div(j, 2) * 8 + floor_mod(lane(), 4) * 2 + floor_mod(j, 2);
  return interleaved(j, shape_.thread_columns, number_in_row(), threads_in_row());
}

int64_t ThreadTile::column_run() const {
  return shape_.uses_tensor_cores ? 2 : run_of(shape_.thread_columns);
}

Expr ThreadTile::number_in_row() const {
  if (!shape_.uses_tensor_cores) return floor_mod(thread_, threads_in_row());
  return floor_div(warp_column(), shape_.thread_columns) + floor_mod(lane(), 4);
}

Body ThreadTile::multiply(const Slice& left, const Slice& right, const Expr& step, const Buffer& sums) const {
  return shape_.uses_tensor_cores ? multiply_in_tensor_cores(left, right, step, sums)
                                  : multiply_in_threads(left, right, step, sums);
}

Body ThreadTile::multiply_in_threads(const Slice& left, const Slice& right, const Expr& step,
                                     const Buffer& sums) const {
  const Buffer a("a", sums.dtype(), {shape_.thread_rows});
  const Buffer b("b", sums.dtype(), {shape_.thread_columns});
  const Writer add_term = [&](const Expr& k) -> Body {
    const auto load = [&](const Buffer& own, const Slice& slice,
                          Expr (ThreadTile::*position)(const Expr&) const) {
      const int64_t count = *own.shape()[0].as_integer();
      return unrolled("run", count / run_of(count), [&](const Expr& run) {
        const Expr lane = expr::variable("lane");
        const Expr i = run * run_of(count) + lane;
        return assign_run(lane, run_of(count), own({i}), slice.element(step, (this->*position)(i), k));
      });
    };
    return {{Allocate{a, Scope::Stack}},
            {Allocate{b, Scope::Stack}},
            load(a, left, &ThreadTile::row),
            load(b, right, &ThreadTile::column),
            unrolled("i", shape_.thread_rows, [&](const Expr& i) -> Body {
              return {unrolled("j", shape_.thread_columns, [&](const Expr& j) -> Body {
                return {assign(sums({i, j}), fuse_multiply_add(sums({i, j}) + a({i}) * b({j})))};
              })};
            })};
  };
  const int64_t terms = std::min(shape_.depth, kUnrolledDepth);
  return {repeated("terms", shape_.depth / terms, [&](const Expr& first) -> Body {
    return {unrolled("k", terms, [&](const Expr& k) { return add_term(first * terms + k); })};
  })};
}

// Each fragment is four words: 16 rows or columns, in two halves, by two halves of an instruction's depth.
// A's words take the halves of the rows first, and B's those of the depth.
Stmt ThreadTile::load_fragments(const Slice& slice, bool is_left, const Expr& step, const Expr& depth,
                                const Buffer& fragments) const {
  const auto side_half = [&](const Expr& word) { return is_left ? floor_mod(word, 2) : floor_div(word, 2); };
  const auto depth_half = [&](const Expr& word) { return is_left ? floor_div(word, 2) : floor_mod(word, 2); };
  return unrolled("fragment", *fragments.shape()[0].as_integer(), [&](const Expr& fragment) -> Body {
    const Expr side = (is_left ? warp_row() : warp_column()) + fragment * 16;
    if (slice.dtype() == DType::Float32) {
      return {unrolled("word", 4, [&](const Expr& word) -> Body {
        const Expr element = slice.element(step, side + side_half(word) * 8 + floor_div(lane(), 4),
                                           depth + depth_half(word) * 4 + floor_mod(lane(), 4));
        return {assign(fragments({fragment, word}), bitcast(DType::UInt32, element))};
      })};
    }
    // Eight lanes give the addresses of the lines of each word's matrix.
    const Expr word = floor_div(lane(), 8);
    const Expr line = floor_mod(lane(), 8);
    const bool is_plain = slice.runs_along_depth();
    const Expr start = slice.element(step, side + side_half(word) * 8 + (is_plain ? line : 0),
                                     depth + depth_half(word) * 8 + (is_plain ? 0 : line));
    return {{Intrinsic{is_plain ? Kind::LoadMatrices : Kind::LoadTransposedMatrices,
                       {fragments({fragment, 0}), start}}}};
  });
}

Body ThreadTile::multiply_in_tensor_cores(const Slice& left, const Slice& right, const Expr& step,
                                          const Buffer& sums) const {
  const DType type = left.dtype();
  const Kind kind = type == DType::Float16    ? Kind::MultiplyFloat16
                    : type == DType::BFloat16 ? Kind::MultiplyBFloat16
                                              : Kind::MultiplyTf32;
  const int64_t depth = type == DType::Float32 ? 8 : 16;
  const Buffer a("a", DType::UInt32, {shape_.thread_rows / 2, 4});
  const Buffer b("b", DType::UInt32, {shape_.thread_columns / 4, 4});
  return {unrolled("k", shape_.depth / depth, [&](const Expr& k) -> Body {
    return {{Allocate{a, Scope::Stack}},
            {Allocate{b, Scope::Stack}},
            load_fragments(left, true, step, k * depth, a),
            load_fragments(right, false, step, k * depth, b),
            unrolled("i", shape_.thread_rows / 2, [&](const Expr& i) -> Body {
              return {unrolled("j", shape_.thread_columns / 2, [&](const Expr& j) -> Body {
                return {{Intrinsic{kind,
                                   {sums({i * 2, j * 2}), sums({i * 2 + 1, j * 2}), a({i, 0}),
                                    b({floor_div(j, 2), floor_mod(j, 2) * 2})}}}};
              })};
            })};
  })};
}

}  // namespace tilery::loop
