#include "loop/lower/flatten.h"

#include <algorithm>
#include <utility>

#include "expr/printer.h"
#include "loop/locate.h"
#include "loop/lower/storage.h"
#include "loop/walk.h"
#include "support/error.h"

namespace tilery::loop {
namespace {

constexpr int64_t kLargestStackBuffer = 8192;
constexpr int64_t kLargestBufferOnSmallStack = 256;
constexpr int64_t kLargestLocalBuffer = 65536;
constexpr int64_t kLargestBufferInGrid = 256 << 10;
constexpr int64_t kScratchAlignment = 64;

class Flattener {
 public:
  Flattener(Function& function, Processor processor) : function_(function), processor_(processor) {}

  Lowered run() && {
    Function& flat = lowered_.function;
    flat = {function_.name, {}, {}, function_.dims};
    for (const Buffer& input : function_.inputs) flat.inputs.push_back(declare(input));
    for (const Buffer& output : function_.outputs) flat.outputs.push_back(declare(output));
    for (const Storage& storage : place_temporaries(function_))
      processor_ == Processor::Gpu ? allocate_on_gpu(storage) : allocate_on_cpu(storage);
    flat.body = allocations_[Expr()];
    append(function_.body, flat.body);
    return std::move(lowered_);
  }

 private:
  struct View {
    Buffer flat;
    Indices origin;
    Shape shape;
  };

  Buffer declare(const Buffer& buffer) { return declare(buffer, Indices(buffer.rank(), 0), buffer.shape()); }

  Buffer declare(const Buffer& buffer, const Indices& origin, const Shape& shape) {
    Buffer flat(buffer.name(), buffer.dtype(), {simplify(element_count(shape))});
    views_[buffer] = {flat, origin, shape};
    return flat;
  }

  // Reads that never happen must not give a size to an empty buffer, which nothing writes.
  Buffer declare(const Storage& storage) {
    return size_in_bytes(storage.buffer) == 0 ? declare(storage.buffer)
                                              : declare(storage.buffer, storage.origin, storage.shape);
  }

  void add_workspace(const Buffer& flat) {
    lowered_.function.outputs.push_back(flat);
    ++lowered_.workspaces;
  }

  // The loops around a temporary decide who shares it, whatever scope was asked for.
  void allocate_on_gpu(const Storage& storage) {
    const Buffer flat = declare(storage);
    if (!storage.loop.defined()) return add_workspace(flat);
    const int64_t most = bounds(flat.shape()[0]).max;
    if (most > kLargestBufferInGrid / size_in_bytes(flat.dtype())) {
      throw invalid_input(
          "{} has shape {}, but what a GPU's block computes must be known to fit {} bytes; compute it at an "
          "inner loop",
          flat.name(), expr::to_string(storage.shape), kLargestBufferInGrid);
    }
    Buffer& held = views_[storage.buffer].flat = Buffer(flat.name(), flat.dtype(), {most});
    allocations_[storage.loop].push_back(
        {Allocate{held, storage.is_per_worker ? Scope::Stack : Scope::Shared}});
  }

  void allocate_on_cpu(const Storage& storage) {
    const Buffer flat = declare(storage);
    const Expr bytes = size_in_bytes(flat);
    const int64_t size = bytes.as_integer().value_or(INT64_MAX);
    if (storage.scope == MemoryScope::Local && size > kLargestLocalBuffer) {
      throw invalid_input(
          "the local buffer {} has shape {}, but must have a constant size of at most {} bytes; compute it "
          "at an inner loop",
          flat.name(), expr::to_string(storage.shape), kLargestLocalBuffer);
    }
    const int64_t small = processor_ == Processor::Cpu ? kLargestStackBuffer : kLargestBufferOnSmallStack;
    if (storage.scope == MemoryScope::Local || (storage.scope == MemoryScope::Global && size <= small)) {
      allocations_[storage.loop].push_back({Allocate{flat, Scope::Stack}});
    } else if (storage.is_per_worker) {
      Expr& used = lowered_.scratch_bytes;
      allocations_[storage.loop].push_back({Allocate{flat, Scope::Scratch, used}});
      used = simplify(used + ceil_div(bytes, kScratchAlignment) * kScratchAlignment);
    } else {
      add_workspace(flat);
    }
  }

  Expr flat_index(const Buffer& buffer, std::span<const Expr> indices) const {
    const View& view = views_.at(buffer);
    Indices relative;
    for (size_t d = 0; d < indices.size(); ++d) relative.push_back(indices[d] - view.origin[d]);
    return flatten_index(relative, view.shape);
  }

  Expr flat_loads(const Expr& root) const {
    return rewrite(root, [&](const Expr& e) {
      return e.op() == expr::Op::Load ? views_.at(e.buffer()).flat({flat_index(e.buffer(), e.operands())})
                                      : e;
    });
  }

  // Simplifying over the axes comes first: indices rejoin most easily before their axes are split.
  Expr in_loop_terms(const Block& block, const Expr& e) {
    bind_axes(analyzer_, block);
    return analyzer_.simplify(substitute(analyzer_.simplify(e), bindings_of(block)));
  }

  Store store_to(const Block& block, const Expr& value) {
    const Expr index = in_loop_terms(block, flat_index(block.output, variables_of(block.spatial)));
    return {views_.at(block.output).flat, {index}, value};
  }

  Stmt lower_block(const Block& block) {
    Store store = store_to(block, in_loop_terms(block, flat_loads(block.value)));
    if (block.combiner) store.value = combine(*block.combiner, store.buffer(store.indices), store.value);
    return {std::move(store)};
  }

  // For each block that `loop` is the first to reduce over, the identity in a copy of its inner spatial
  // loops.
  void start_reductions(Stmt& loop, Body& out) {
    Body alone{loop};
    for (const Location& found : locate_blocks(alone)) {
      const Block& block = found.block();
      auto reduces = [&](const For* l) { return reduces_over(block, *l); };
      if (!reduces(loop.as<For>()) || std::ranges::any_of(loops_, reduces)) continue;
      bind_loops(analyzer_, found.loops);
      Stmt start{store_to(block, identity_of(*block.combiner, block.output.dtype()))};
      // A tile's columns are vectors here too.
      std::optional<LoopKind> innermost;
      for (const For* inner : found.loops) {
        if (const auto* tile = std::get_if<Tensorized>(&inner->kind)) innermost = Vectorized{tile->lanes};
      }
      for (size_t i = found.loops.size(); i-- > 0;) {
        const For& inner = *found.loops[i];
        const LoopKind kind = std::exchange(innermost, std::nullopt).value_or(inner.kind);
        if (!reduces(&inner)) start = {For{inner.variable, inner.extent, kind, {std::move(start)}}};
      }
      out.push_back(std::move(start));
    }
  }

  void append_loop(Stmt& stmt, Body& out) {
    For& loop = *stmt.as<For>();
    // A register tile starts its own sums.
    if (!std::holds_alternative<Tensorized>(loop.kind)) start_reductions(stmt, out);
    For flat{loop.variable, analyzer_.simplify(flat_loads(loop.extent)), loop.kind,
             allocations_[loop.variable], loop.auto_unroll};
    analyzer_.bind(loop.variable, flat.extent);
    loops_.push_back(&loop);
    append(loop.body, flat.body);
    loops_.pop_back();
    out.push_back({std::move(flat)});
  }

  void append(Body& body, Body& out) {
    for (Stmt& stmt : body) {
      if (const Block* block = stmt.as<Block>()) {
        out.push_back(lower_block(*block));
      } else if (stmt.as<For>()) {
        append_loop(stmt, out);
      } else {
        out.push_back(lower_plain(stmt));
      }
    }
  }

  Stmt lower_plain(Stmt stmt) {
    for (Expr* e : exprs_of(stmt)) *e = flat_loads(*e);
    if (Allocate* allocation = stmt.as<Allocate>()) allocation->buffer = declare(allocation->buffer);
    if (Store* store = stmt.as<Store>()) {
      store->indices = {flat_index(store->buffer, store->indices)};
      store->buffer = views_.at(store->buffer).flat;
    }
    for (Body* inner : bodies_of(stmt)) {
      Body flat;
      append(*inner, flat);
      *inner = std::move(flat);
    }
    return stmt;
  }

  Function& function_;
  Processor processor_;
  Lowered lowered_;
  std::unordered_map<Buffer, View> views_;
  std::unordered_map<Expr, Body> allocations_;  // by the variable of the loop that they open
  std::vector<const For*> loops_;
  expr::Analyzer analyzer_;
};

}  // namespace

Lowered flatten(Function function, Processor processor) { return Flattener(function, processor).run(); }

}  // namespace tilery::loop
