#include "loop/schedule/schedule.h"

#include "loop/region.h"
#include "loop/schedule/primitives.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/overloaded.h"

namespace tilery::loop {

Schedule::Schedule(Function function, const Trace& replay) : function_(std::move(function)) {
  for (const Step& step : replay) apply(step);
}

void Schedule::apply(const Step& step) {
  try {
    if (trace_.size() == kMostSteps) throw invalid_input("a schedule has at most {} steps", kMostSteps);
    std::visit(Overloaded{[&](const step::Precompute& s) { precomputed_.push_back(extract(function_, s)); },
                          [&](const auto& s) { perform(function_, s); }},
               step);
  } catch (const Error& error) {
    throw error.within("cannot " + to_string(step));
  }
  trace_.push_back(step);
}

Schedule::Halves Schedule::split(const std::string& loop, int64_t factor, step::Tail tail) {
  const step::Split step{loop, factor, tail};
  apply(step);
  return {outer_name(step), inner_name(step)};
}

std::string Schedule::fuse(const std::vector<std::string>& loops) {
  if (loops.size() == 1) return loops.front();
  const step::Fuse step{loops};
  apply(step);
  return fused_name(step);
}

std::string Schedule::cache_read(const std::string& block, int operand, MemoryScope scope, bool before_cast) {
  const step::CacheRead step{block, operand, scope, before_cast};
  apply(step);
  return cache_name(step);
}

std::string Schedule::cache_write(const std::string& block, MemoryScope scope) {
  const step::CacheWrite step{block, scope};
  apply(step);
  return cache_name(step);
}

std::string Schedule::rfactor(const std::string& loop, int at) {
  const std::vector<std::string> before = blocks();
  apply(step::RFactor{loop, at});
  const std::vector<std::string> after = blocks();
  return *std::ranges::mismatch(before, after).in2;
}

std::vector<std::string> Schedule::blocks() const {
  std::vector<std::string> names;
  for (const Location& found : locate_blocks(body())) {
    names.push_back(found.block().output.name());
  }
  return names;
}

Block Schedule::block(const std::string& name) const { return locate_block(body(), name).block(); }

std::vector<std::string> Schedule::loops(const std::string& block) const {
  std::vector<std::string> names;
  for (const For* loop : locate_block(body(), block).loops) names.push_back(loop->variable.name());
  return names;
}

Expr Schedule::extent(const std::string& loop) const { return locate_loop(body(), loop).loop().extent; }

int64_t Schedule::largest_extent(const std::string& loop) const {
  const Location location = locate_loop(body(), loop);
  expr::Analyzer analyzer;
  bind_loops(analyzer, location.loops);
  return largest_value(location.loop().extent, analyzer);
}

bool Schedule::has_padded_tile(const std::string& loop) const {
  const auto* tile = std::get_if<Tensorized>(&locate_loop(body(), loop).loop().kind);
  return tile && tile->padding != Tensorized::Padding::None;
}

std::vector<std::string> Schedule::readers(const std::string& block) const {
  std::vector<std::string> names;
  for (const Location& reader : locate_readers(body(), locate_block(body(), block).block().output)) {
    add_once(names, reader.stmt->as<Block>() ? reader.block().output.name() : std::string());
  }
  return names;
}

bool Schedule::is_untouched(const std::string& block) const {
  return has(blocks(), block) && loop::is_untouched(locate_block(body(), block));
}

bool Schedule::is_movable(const std::string& block) const {
  return obstacle_to_moving(function_, locate_block(body(), block)).empty();
}

}  // namespace tilery::loop
