#include "plan/program.h"

namespace tilery::plan {

void for_each_step(const Scope& scope, const std::function<void(const Step&)>& visit) {
  for (const Step& step : scope.steps) {
    visit(step);
    if (const auto* loop = std::get_if<Loop>(&step.action)) for_each_step(loop->body, visit);
    if (const auto* branch = std::get_if<Branch>(&step.action)) {
      for (const Scope& arm : branch->arms) for_each_step(arm, visit);
    }
  }
}

void for_each_call(const Scope& scope, const std::function<void(const KernelCall&)>& visit) {
  for_each_step(scope, [&](const Step& step) {
    if (const auto* call = std::get_if<KernelCall>(&step.action)) visit(*call);
  });
}

}  // namespace tilery::plan
