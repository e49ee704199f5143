#pragma once

#include "expr/traverse.h"
#include "plan/program.h"

namespace tilery::plan {

// The most that an entry's sizes can be.
class Bounds {
 public:
  // Throws Unsupported, naming the dimension, if an input has no bound.
  explicit Bounds(const Entry& entry);

  // These throw Unsupported, naming the node that decides the size, if it has none.
  int64_t most(const expr::Expr& size) const;
  int64_t most_bytes(const Tensor& tensor) const;

 private:
  void learn(const Scope& scope, const Entry& entry);
  void narrow(const expr::Expr& variable, int64_t most, const Step& step);
  int64_t bound_of(const expr::Expr& size) const;

  expr::Substitution narrowed_;  // variables of branches and loops, by ones with shorter ranges
  std::unordered_map<expr::Expr, std::string> places_;
};

}  // namespace tilery::plan
