// When a scope's temporaries are live, and when their sizes become known.
#pragma once

#include <map>
#include <unordered_map>

#include "plan/memory.h"
#include "plan/program.h"

namespace tilery::plan {

// Stage 0 is the start of a scope, and stage i + 1 is just after step i.
class Stages {
 public:
  explicit Stages(const Scope& scope);

  // The first stage at which all the variables of these expressions have their values.
  size_t known_at(std::span<const expr::Expr> exprs) const;

 private:
  std::unordered_map<expr::Expr, size_t> defined_at_;
};

// For each tensor that the scope's own calls and transfers name, by its owner: the steps from there to its
// last use, in any nested scope. The scope's results are used after the last step. Sizes are left at zero.
std::map<TensorId, Lifetime> find_lifetimes(const Scope& scope, const Entry& entry);

}  // namespace tilery::plan
