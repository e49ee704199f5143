#pragma once

#include "backend/source/expression_printer.h"
#include "loop/ir.h"

namespace tilery::source {

// Writes the lowered statements that all languages of the C family spell alike.
class StatementPrinter {
 public:
  explicit StatementPrinter(const Language& language) : out_(language) {}
  StatementPrinter(const StatementPrinter&) = delete;
  StatementPrinter& operator=(const StatementPrinter&) = delete;
  virtual ~StatementPrinter() = default;

 protected:
  void print_body(const loop::Body& body);
  // Takes loops, branches and stores.
  virtual void print_statement(const loop::Stmt& stmt);
  void print_loop(const loop::For& loop, std::string_view prefix = "");

  ExpressionPrinter out_;

 private:
  void print_branch(const loop::If& branch);
  void print_store(const loop::Store& store);
};

}  // namespace tilery::source
