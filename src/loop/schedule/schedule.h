#pragma once

#include "loop/ir.h"
#include "loop/schedule/trace.h"

namespace tilery::loop {

// A function and the checked rewrites made to it so far. No step changes what the function computes, beyond
// the order of reductions. An illegal step is an InvalidInput error that gives the reason, and changes
// nothing.
class Schedule {
 public:
  explicit Schedule(Function function, const Trace& replay = {});

  void apply(const Step& step);

  // These apply a step and return the names that it makes.
  struct Halves {
    std::string outer;
    std::string inner;
  };
  Halves split(const std::string& loop, int64_t factor, step::Tail tail = step::Tail::Shrink);
  std::string fuse(const std::vector<std::string>& loops);
  std::string cache_read(const std::string& block, int operand, MemoryScope scope = MemoryScope::Global,
                         bool before_cast = false);
  std::string cache_write(const std::string& block, MemoryScope scope = MemoryScope::Global);
  std::string rfactor(const std::string& loop, int at = -1);

  const Function& function() const { return function_; }
  const Trace& trace() const { return trace_; }
  // Each has one output, which is a constant input of `function()` or of a later one.
  const std::vector<Function>& precomputed() const { return precomputed_; }

  // In program order.
  std::vector<std::string> blocks() const;
  Block block(const std::string& name) const;
  // All the loops around a block, outermost first.
  std::vector<std::string> loops(const std::string& block) const;
  Expr extent(const std::string& loop) const;
  int64_t largest_extent(const std::string& loop) const;  // INT64_MAX if there is no bound
  // Whether a loop heads a register tile that reads whole panels.
  bool has_padded_tile(const std::string& loop) const;
  // The blocks that read a block. Plain loops that do are listed as one empty name.
  std::vector<std::string> readers(const std::string& block) const;
  // Whether there is such a block, alone in its original loops.
  bool is_untouched(const std::string& block) const;
  // Whether a block is an untouched temporary, and would read the same values if computed later.
  bool is_movable(const std::string& block) const;

 private:
  Body& body() const { return const_cast<Body&>(function_.body); }

  Function function_;
  std::vector<Function> precomputed_;
  Trace trace_;
};

}  // namespace tilery::loop
