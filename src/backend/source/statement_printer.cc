#include "backend/source/statement_printer.h"

#include "loop/printer.h"
#include "support/error.h"

namespace tilery::source {

using namespace loop;
using fmt::format;

void StatementPrinter::print_body(const Body& body) {
  for (const Stmt& stmt : body) print_statement(stmt);
}

void StatementPrinter::print_statement(const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>()) return print_loop(*loop);
  if (const auto* branch = stmt.as<If>()) return print_branch(*branch);
  if (const auto* store = stmt.as<Store>()) return print_store(*store);
  throw internal_error("this language has no statement for {}", to_string(Body{stmt}));
}

void StatementPrinter::print_loop(const For& loop, std::string_view prefix) {
  TILERY_ASSERT(std::holds_alternative<Serial>(loop.kind));
  out_.begin({&loop.extent, 1});
  const DType type = out_.type_of(loop.extent);
  const std::string extent = out_.print(loop.extent, type);
  const std::string name = out_.new_name(loop.variable.name());
  out_.open(format("{0}for ({1} {2} = 0; {2} < {3}; ++{2})", prefix, out_.type_name(type), name, extent));
  out_.bind(loop.variable, loop.extent);
  out_.define(loop.variable, name, type);
  print_body(loop.body);
  out_.close();
}

void StatementPrinter::print_branch(const If& branch) {
  out_.begin({&branch.condition, 1});
  out_.open(format("if ({})", without_brackets(out_.print(branch.condition, DType::Bool))));
  print_body(branch.then_body);
  if (!branch.else_body.empty()) {
    out_.close("else");
    print_body(branch.else_body);
  }
  out_.close();
}

void StatementPrinter::print_store(const Store& store) {
  out_.begin(std::array{store.indices.at(0), store.value});
  const std::string value = out_.print_stored(store.value);
  out_.line(format("{}[{}] = {};", out_.arrays.at(store.buffer),
                   out_.index_into(store.buffer, store.indices[0]), without_brackets(value)));
}

}  // namespace tilery::source
