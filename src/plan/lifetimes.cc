#include "plan/lifetimes.h"

#include <algorithm>

#include "expr/traverse.h"
#include "support/overloaded.h"

namespace tilery::plan {
namespace {

void for_each_use(const Step& step, const std::function<void(TensorId)>& use) {
  const auto in_scope = [&](const Scope& scope) {
    for (const Step& inner : scope.steps) for_each_use(inner, use);
    std::ranges::for_each(scope.results, use);
  };
  std::visit(Overloaded{[&](const KernelCall& call) { std::ranges::for_each(call.arguments, use); },
                        [&](const Transfer& transfer) {
                          use(transfer.from);
                          use(transfer.to);
                        },
                        [&](const ReadSizes& read) { use(read.tensor); },
                        [&](const Branch& branch) { std::ranges::for_each(branch.arms, in_scope); },
                        [&](const Loop& loop) {
                          std::ranges::for_each(loop.initial, use);
                          in_scope(loop.body);
                        }},
             step.action);
}

}  // namespace

Stages::Stages(const Scope& scope) {
  for (size_t i = 0; i < scope.steps.size(); ++i) {
    for (const expr::Expr& variable : scope.steps[i].defines) defined_at_[variable] = i + 1;
  }
}

size_t Stages::known_at(std::span<const expr::Expr> exprs) const {
  size_t stage = 0;
  if (defined_at_.empty()) return stage;
  for (const expr::Expr& e : exprs) {
    for (const expr::Expr& variable : variables_in(e)) {
      if (const auto found = defined_at_.find(variable); found != defined_at_.end())
        stage = std::max(stage, found->second);
    }
  }
  return stage;
}

std::map<TensorId, Lifetime> find_lifetimes(const Scope& scope, const Entry& entry) {
  std::map<TensorId, Lifetime> lifetimes;
  int step = 0;
  const auto extend = [&](TensorId tensor) {
    if (const auto found = lifetimes.find(entry.owner_of(tensor)); found != lifetimes.end())
      found->second.last = step;
  };
  for (; step < std::ssize(scope.steps); ++step) {
    if (const auto* call = std::get_if<KernelCall>(&scope.steps[step].action)) {
      for (const TensorId argument : call->arguments)
        lifetimes.try_emplace(entry.owner_of(argument), Lifetime{step});
    }
    if (const auto* transfer = std::get_if<Transfer>(&scope.steps[step].action))
      lifetimes.try_emplace(transfer->to, Lifetime{step});
    for_each_use(scope.steps[step], extend);
  }
  std::ranges::for_each(scope.results, extend);
  return lifetimes;
}

}  // namespace tilery::plan
