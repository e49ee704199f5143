#include "loop/printer.h"

#include "expr/printer.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace tilery::loop {
namespace {

using expr::to_string;

std::string declaration(const Buffer& buffer) {
  return fmt::format("{}: {}{}", buffer.name(), name_of(buffer.dtype()), to_string(buffer.shape()));
}

std::string kind_prefix(const LoopKind& kind) {
  return std::visit(
      Overloaded{[](Serial) { return std::string(); }, [](Parallel) { return std::string("parallel "); },
                 [](Unrolled) { return std::string("unrolled "); },
                 [](Bound bound) { return fmt::format("bound<{}> ", Bound::kAxisNames.at(bound.axis)); },
                 [](const Cooperative& tile) {
                   return fmt::format("cooperative<{}, {}> ", tile.product, to_string(tile.shape));
                 },
                 [](VirtualThread) { return fmt::format("bound<{}> ", VirtualThread::kAxisName); },
                 [](Offloaded offloaded) { return offloaded.name() + " "; },
                 [](Vectorized vectorized) { return fmt::format("vectorized<{}> ", vectorized.lanes); },
                 [](const Tensorized& tile) {
                   std::string text = fmt::format("tensorized<{}", tile.lanes);
                   if (tile.padding == Tensorized::Padding::Vector) text += ", padded vectors";
                   if (tile.padding == Tensorized::Padding::Tile) text += ", padded";
                   if (tile.adds_to_result) text += ", adding";
                   if (tile.prefetch_parts.defined())
                     text += fmt::format(", prefetch {} of {}", to_string(tile.prefetch_part),
                                         to_string(tile.prefetch_parts));
                   if (tile.panels_ahead > 1) text += fmt::format(", {} ahead", tile.panels_ahead);
                   return text + "> ";
                 }},
      kind);
}

std::string_view combiner_name(Combiner combiner) {
  switch (combiner) {
    case Combiner::Sum: return "sum";
    case Combiner::Product: return "product";
    case Combiner::Min: return "min";
    case Combiner::Max: return "max";
  }
  throw internal_error("unknown combiner");
}

class Printer {
 public:
  explicit Printer(int depth) : depth_(depth) {}

  std::string print(const Body& body) && {
    statements(body);
    return std::move(text_);
  }

  void operator()(const Block& block) {
    auto axis = [](const Axis& a) { return fmt::format("{} = {}", a.variable.name(), to_string(a.binding)); };
    const std::string over = block.combiner ? fmt::format(" {}({})", combiner_name(*block.combiner),
                                                          comma_list(block.reduced, axis))
                                            : "";
    const std::string scope =
        block.scope == MemoryScope::Global
            ? ""
            : fmt::format("{} ", kMemoryScopeNames.at(static_cast<size_t>(block.scope)));
    line(fmt::format("{}{}[{}] ={} {}", scope, block.output.name(), comma_list(block.spatial, axis), over,
                     to_string(block.value)));
  }

  void operator()(const For& loop) {
    if (loop.auto_unroll > 0) line(fmt::format("pragma auto_unroll_max_step = {}", loop.auto_unroll));
    line(fmt::format("{}for {} < {}:", kind_prefix(loop.kind), loop.variable.name(), to_string(loop.extent)));
    indented(loop.body);
  }

  void operator()(const While& loop) {
    line(fmt::format("while {}:", to_string(loop.condition)));
    indented(loop.body);
  }

  void operator()(const If& branch) {
    line(fmt::format("if {}:", to_string(branch.condition)));
    indented(branch.then_body);
    if (branch.else_body.empty()) return;
    line("else:");
    indented(branch.else_body);
  }

  void operator()(const Let& let) {
    line(fmt::format("let {} = {}", let.variable.name(), to_string(let.value)));
  }

  void operator()(const Store& store) {
    const std::string mask = store.mask.defined() ? " if " + to_string(store.mask) : "";
    line(fmt::format("{}{} = {}{}", store.buffer.name(), to_string(store.indices), to_string(store.value),
                     mask));
  }

  void operator()(const Allocate& allocation) {
    std::string place = allocation.scope == Scope::Stack ? "on the stack" : "in shared memory";
    if (allocation.scope == Scope::Scratch) place = "in scratch at " + to_string(allocation.scratch_offset);
    line(fmt::format("allocate {} {}", declaration(allocation.buffer), place));
  }

  void operator()(const Call& call) {
    line(fmt::format("call {}{} with {}", call.kernel, to_string(call.places), to_string(call.dims)));
  }

  void operator()(const Intrinsic& call) {
    line(fmt::format("{}{}{}", call.name(), to_string(call.places),
                     call.count > 0 ? fmt::format(" {}", call.count) : ""));
  }

  void operator()(const Prefetch& prefetch) {
    line(fmt::format("prefetch {}[{}]", prefetch.buffer.name(), to_string(prefetch.index)));
  }

 private:
  void line(std::string_view text) { text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, text); }

  void statements(const Body& body) {
    for (const Stmt& stmt : body) std::visit(*this, stmt.node);
  }

  void indented(const Body& body) {
    ++depth_;
    statements(body);
    --depth_;
  }

  int depth_;
  std::string text_;
};

}  // namespace

std::string to_string(const TileShape& shape) {
  return fmt::format("tile {} {} {}, thread {} {}, stages {}{}", shape.rows, shape.columns, shape.depth,
                     shape.thread_rows, shape.thread_columns, shape.stages,
                     shape.uses_tensor_cores ? ", tensor_cores" : "");
}

std::string to_string(const Body& body) { return Printer(0).print(body); }

std::string to_string(const Function& function) {
  auto dimension = [](const Expr& dim) {
    const expr::Interval range = dim.declared_range();
    if (range.max == INT64_MAX)
      return range.min == 0 ? dim.name() : fmt::format("{} >= {}", dim.name(), range.min);
    return fmt::format("{} in {}..{}", dim.name(), range.min, range.max);
  };
  auto input = [&](const Buffer& buffer) {
    return (has(function.constants, buffer) ? "const " : "") + declaration(buffer);
  };
  const std::string dims = function.dims.empty() ? "" : "<" + comma_list(function.dims, dimension) + ">";
  return fmt::format("function {}{}({}) -> ({}):\n{}", function.name, dims,
                     comma_list(function.inputs, input), comma_list(function.outputs, declaration),
                     Printer(1).print(function.body));
}

}  // namespace tilery::loop
