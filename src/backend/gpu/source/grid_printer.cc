#include "backend/gpu/source/grid_printer.h"

#include <unordered_map>
#include <unordered_set>

#include "backend/source/statement_printer.h"
#include "expr/traverse.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::gpu {
namespace {

using namespace loop;
using fmt::format;
using source::ExpressionPrinter;

constexpr int64_t kArrayAlignment = 16;
constexpr int64_t kLongestNest = 16;

bool is_unrolled(const For& loop) { return loop.extent.as_integer().value_or(INT64_MAX) <= loop.auto_unroll; }

// Left to itself, a compiler would unroll around what is long already, until registers spill. Mesa unrolls
// every nest of short loops, which can take minutes.
std::string_view unrolling_of(const For& loop) {
  if (is_unrolled(loop)) return "UNROLL ";
  bool is_long = false;
  for_each_stmt(loop.body, [&](const Stmt& stmt) {
    const For* inner = stmt.as<For>();
    is_long |= inner && (is_unrolled(*inner) || (inner->extent * loop.extent).as_integer() > kLongestNest);
  });
  return is_long ? "NO_UNROLL " : "";
}

class GridPrinter : source::StatementPrinter {
 public:
  GridPrinter(const Function& function, const Dialect& dialect)
      : StatementPrinter(dialect.language), function_(function), dialect_(dialect) {}

  GridSource print(const std::string& name, const For& blocks) && {
    const For* threads = blocks.body.at(0).as<For>();
    interface_.name = name;
    interface_.threads = *threads->extent.as_integer();
    source_.blocks = blocks.extent;
    take_arguments(threads->body);
    define_number(blocks, "block_id");
    define_number(*threads, "thread_id");
    print_body(threads->body);

    source_.grid.name = name;
    source_.grid.threads = interface_.threads;
    source_.grid.buffer_count = std::ssize(interface_.buffers);
    source_.grid.scalar_count = std::ssize(interface_.scalars);
    source_.function = dialect_.wrap(interface_, out_.text());
    source_.types = out_.optional_types();
    return std::move(source_);
  }

 private:
  void print_statement(const Stmt& stmt) override {
    if (const auto* loop = stmt.as<For>()) return print_loop(*loop, unrolling_of(*loop));
    if (const auto* allocation = stmt.as<Allocate>()) return declare(*allocation);
    if (const auto* call = stmt.as<Intrinsic>()) return print_intrinsic(*call);
    StatementPrinter::print_statement(stmt);
  }

  void declare(const Allocate& allocation) {
    const Buffer& buffer = allocation.buffer;
    // The copies of an unrolled loop take turns with one array.
    if (allocation.scope == Scope::Shared && out_.arrays.contains(buffer)) return;
    const Interface::Array array{.name = out_.arrays[buffer] = out_.new_name(buffer.name()),
                                 .type = out_.stored_type_name(buffer.dtype()),
                                 .count = std::max<int64_t>(*buffer.shape()[0].as_integer(), 1)};
    scopes_[buffer] = allocation.scope;
    if (allocation.scope == Scope::Stack)
      return out_.line(format("{} {}[{}] ALIGNED;", array.type, array.name, array.count));
    interface_.shared.push_back(array);
    source_.grid.shared_bytes += align_up(array.count * size_in_bytes(buffer.dtype()), kArrayAlignment);
  }

  void print_intrinsic(const Intrinsic& call) {
    std::vector<Expr> indices;
    for (const Expr& place : call.places) indices.push_back(place.operand(0));
    out_.begin(indices);
    const bool is_copy = call.kind == Intrinsic::Kind::Copy;
    std::vector<std::string> arguments;
    if (is_copy)
      arguments = {std::string(out_.stored_type_name(call.places[0].dtype())), std::to_string(call.count)};
    for (const Expr& place : call.places) {
      const std::string& array = out_.arrays.at(place.buffer());
      const std::string index = out_.index_into(place.buffer(), place.operand(0));
      arguments.push_back(is_copy ? format("{}, {}, {}", address_space(place.buffer()), array, index)
                                  : format("&{}[{}]", array, index));
    }
    if (call.kind == Intrinsic::Kind::Shuffle) arguments.push_back(std::to_string(call.count));
    source_.uses_tensor_cores |= call.kind >= Intrinsic::Kind::LoadMatrices;
    out_.line(format("{}({});", call.name(), comma_list(arguments, std::identity())));
  }

  // In OpenCL's words, since its pointers alone need them.
  std::string_view address_space(const Buffer& buffer) const {
    if (!scopes_.contains(buffer)) return "global";
    return scopes_.at(buffer) == Scope::Stack ? "private" : "local";
  }

  void define_number(const For& loop, std::string_view source) {
    out_.bind(loop.variable, loop.extent);
    define(loop.variable, out_.new_name(loop.variable.name()),
           format("{}({})", out_.type_name(out_.type_of(loop.variable)), source));
  }

  void define(const Expr& variable, const std::string& name, const std::string& value) {
    out_.line(format("const {} {} = {};", out_.type_name(out_.type_of(variable)), name, value));
    out_.define(variable, name, out_.type_of(variable));
  }

  void take_arguments(const Body& body) {
    std::unordered_set<Buffer> read, written;
    std::unordered_set<Expr> variables;
    for_each_stmt(body, [&](const Stmt& stmt) {
      written.insert(buffer_written_by(stmt));
      for (const Expr& root : exprs_of(stmt)) {
        for_each_node(root, [&](const Expr& e) {
          if (e.op() == expr::Op::Load) read.insert(e.buffer());
          if (e.op() == expr::Op::Variable) variables.insert(e);
          source_.has_checks |= e.op() == expr::Op::Checked;
        });
      }
    });
    const std::vector<Buffer> all = concatenated(function_.inputs, function_.outputs);
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      if (!read.contains(all[i]) && !written.contains(all[i])) continue;
      source_.buffers.push_back(i);
      interface_.buffers.push_back({out_.arrays[all[i]] = out_.new_name(all[i].name()),
                                    out_.stored_type_name(all[i].dtype()), written.contains(all[i])});
    }
    for (const Expr& dim : function_.dims) {
      const std::string& scalar = interface_.scalars.emplace_back(out_.new_name("scalar"));
      if (variables.contains(dim))
        define(dim, out_.new_name(dim.name()),
               format("{}({})", out_.type_of(dim) == DType::Int32 ? "low_half" : "both_halves", scalar));
    }
    if (!source_.has_checks) return;
    interface_.buffers.push_back({std::string(ExpressionPrinter::kStatusWord), "i32", true});
    interface_.scalars.emplace_back(ExpressionPrinter::kStatusBase);
    out_.line("bool has_failed = false;");
  }

  const Function& function_;
  const Dialect& dialect_;

  std::unordered_map<Buffer, Scope> scopes_;
  Interface interface_;
  GridSource source_;
};

}  // namespace

std::string grid_name(std::string_view function, size_t statement) {
  return format("{}_{}", function, statement);
}

std::vector<GridSource> print_grids(const Function& lowered, const Dialect& dialect) {
  std::vector<GridSource> grids;
  for (const Stmt& root : lowered.body)
    grids.push_back(
        GridPrinter(lowered, dialect).print(grid_name(lowered.name, grids.size()), *root.as<For>()));
  return grids;
}

}  // namespace tilery::gpu
