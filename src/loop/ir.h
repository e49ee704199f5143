// The loop IR: a tree of statements with value semantics, over immutable expressions.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "expr/buffer.h"
#include "expr/expr.h"

namespace tilery::loop {

constexpr int64_t kMostThreads = 1024;  // in a block of a GPU

using expr::Buffer;
using expr::Expr;
using expr::Indices;
using expr::Shape;

struct Stmt;
using Body = std::vector<Stmt>;

// How a reduction joins values. On bool, Min is "all" and Max is "any".
enum class Combiner { Sum, Product, Min, Max };
Expr identity_of(Combiner combiner, DType type);
Expr combine(Combiner combiner, const Expr& a, const Expr& b);

struct Axis {
  Expr variable;  // runs over [0, extent)
  Expr extent;
  Expr binding;  // its value, in terms of the enclosing loops
};

// Where a temporary is stored.
enum class MemoryScope {
  Global,  // wherever its size suggests
  Shared,  // in the memory of the worker, or the GPU's block, that computes it; never on the stack
  Local,   // on the stack or in registers, so its size must be constant
  // VTA's three buffers. Other processors take them for Global.
  Input,
  Weight,
  Accumulator,
};
inline constexpr std::array<std::string_view, 6> kMemoryScopeNames{
    "global", "shared", "local", "local.inp_buffer", "local.wgt_buffer", "local.acc_buffer"};
inline bool is_on_chip(MemoryScope scope) { return scope >= MemoryScope::Input; }

// Defines every element of one buffer: output[spatial] = value, or the combination of `value` over the
// `reduced` axes. Schedules change the loops around a block and its bindings, and not what it means.
struct Block {
  Buffer output;  // its name is the block's name
  std::vector<Axis> spatial;
  std::vector<Axis> reduced;
  std::optional<Combiner> combiner;
  Expr value;
  MemoryScope scope = MemoryScope::Global;
};

struct Serial {};
struct Parallel {};
struct Unrolled {};
constexpr int64_t kMostUnrolled = 256;
// Runs `lanes` iterations at a time, and the remainder under a mask.
struct Vectorized {
  int lanes;
};
// Heads a nest that the register tile computes; see loop/lower/register_tile.h.
struct Tensorized {
  // How far the vector operand can be read past the last column: to the end of its vector, or of the tile.
  enum class Padding { None, Vector, Tile };

  int lanes;
  Padding padding = Padding::None;
  // The tile fetches this part of a later panel of the vector operand, which has that many parts.
  Expr prefetch_part;
  Expr prefetch_parts;
  int64_t panels_ahead = 1;
  bool adds_to_result = false;  // a loop around the tile reduces too
};
// Its iterations are the blocks or the threads along one axis of a grid.
struct Bound {
  static constexpr std::array<std::string_view, 6> kAxisNames{"blockIdx.x",  "blockIdx.y",  "blockIdx.z",
                                                              "threadIdx.x", "threadIdx.y", "threadIdx.z"};

  size_t axis;

  bool is_thread() const { return axis >= 3; }
};

// How the threads of a GPU's block share a tile of a sum of products.
struct TileShape {
  int64_t rows;
  int64_t columns;
  int64_t depth;  // of the slices of the factors that pass through shared memory
  int64_t thread_rows;
  int64_t thread_columns;
  int64_t stages = 1;  // with 2, the next slices are fetched while these are multiplied
  // For factors that are 16-bit floats. Those in float32 are rounded to TF32.
  bool uses_tensor_cores = false;

  int64_t threads() const { return rows / thread_rows * (columns / thread_columns); }
};
// Heads the nest of a block that a GPU computes in the tiles of `product`; see loop/grid/cooperative_tile.h.
struct Cooperative {
  std::string product;
  TileShape shape;
};
// On VTA its iterations have buffers of their own, and their instructions are interleaved.
struct VirtualThread {
  static constexpr std::string_view kAxisName = "cthread";
};
// Heads the nest of one block, which VTA runs as instructions of one kind.
struct Offloaded {
  enum class Kind { Dma, Alu, Gemm };
  static constexpr std::array<std::string_view, 3> kNames{"dma_copy", "alu", "gemm"};
  static constexpr std::string_view kMockPrefix = "skip_";

  Kind kind;
  bool is_mock = false;  // then VTA leaves the nest out, so that the others can be timed alone

  std::string name() const;
  static std::optional<Offloaded> named(std::string_view name);
};
using LoopKind = std::variant<Serial, Parallel, Unrolled, Vectorized, Tensorized, Bound, Cooperative,
                              VirtualThread, Offloaded>;

// `variable` runs over [0, extent). Its name is the loop's name, unique in the function.
struct For {
  Expr variable;
  Expr extent;
  LoopKind kind;
  Body body;
  // A pragma: the nests from here inwards that have at most this many iterations are unrolled.
  int64_t auto_unroll = 0;
};

struct While {
  Expr condition;
  Body body;
};

struct If {
  Expr condition;
  Body then_body;
  Body else_body;
};

// Binds a variable for the rest of the enclosing body.
struct Let {
  Expr variable;
  Expr value;
};

struct Store {
  Buffer buffer;
  Indices indices;
  Expr value;
  Expr mask;  // undefined when every lane is stored
};

enum class Scope {
  Stack,    // small and of constant size; held in registers when every index is constant
  Scratch,  // in the worker's scratch memory
  Shared,   // of constant size, and seen by all the threads of a GPU's block
};

// Gives a buffer uninitialised storage for the rest of the enclosing body.
struct Allocate {
  Buffer buffer;
  Scope scope;
  Expr scratch_offset;  // in bytes
};

// A hint to bring an element into the second-level cache. The index may be out of range.
struct Prefetch {
  Buffer buffer;
  Expr index;
};

// An instruction of a GPU, which only lowering makes. A place is a load, and stands for the elements from
// there on. The first is written.
struct Intrinsic {
  enum class Kind {
    Barrier,  // waits for the block's threads, and for what they wrote
    Copy,     // (to, from): `count` elements, aligned to their total size
    Shuffle,  // (to, from): from the thread of the warp whose number is this one's xor `count`
    // (four words, a row of shared memory): PTX's ldmatrix.x4
    LoadMatrices,
    LoadTransposedMatrices,
    // (two sums, the two of eight rows later, four words of A, two of B): PTX's mma on 16 rows and 8 columns
    MultiplyFloat16,
    MultiplyBFloat16,
    MultiplyTf32,
  };
  static constexpr std::array<std::string_view, 8> kNames{
      "synchronize_threads",      "copy_run",     "shuffle_xor",   "load_matrices",
      "load_transposed_matrices", "multiply_f16", "multiply_bf16", "multiply_tf32"};

  Kind kind;
  std::vector<Expr> places;
  int64_t count = 0;

  std::string_view name() const { return kNames.at(static_cast<size_t>(kind)); }
};

// Runs a kernel, from a host program that is compiled ahead of time. If the kernel's check number i fails, so
// does the program's check `first_check + i`.
struct Call {
  std::string kernel;
  std::vector<Expr> places;  // as for an Intrinsic, one for each of the kernel's buffers
  std::vector<Expr> dims;
  Expr scratch;  // a place for one worker; undefined if the kernel needs none
  int first_check = 0;
  std::string comment;
  bool is_external = false;  // then every failure is check `first_check`
  int handle = -1;           // in C: which of the caller's device handles it takes
};

struct Stmt {
  std::variant<Block, For, While, If, Let, Store, Allocate, Prefetch, Intrinsic, Call> node;

  template <class Kind>
  Kind* as() {
    return std::get_if<Kind>(&node);
  }
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&node);
  }
};

// Buffers that the body uses and that are neither inputs nor outputs are temporaries; lowering places them.
struct Function {
  std::string name;
  std::vector<Buffer> inputs;
  std::vector<Buffer> outputs;
  std::vector<Expr> dims;  // the dimension variables that it uses
  Body body;
  std::vector<Buffer> constants;  // the inputs whose values are known when compiling
};

}  // namespace tilery::loop
