#pragma once

#include <functional>
#include <string_view>

#include "loop/ir.h"

namespace tilery::loop {

// A function that a code generator can print directly. It has no blocks, its loops are serial or parallel,
// its buffers are flat, and it does no arithmetic on 16-bit floats.
struct Lowered {
  Function function;
  // Temporaries that the caller provides. They follow the real outputs in `function.outputs`.
  size_t workspaces = 0;
  Expr scratch_bytes = 0;  // for each worker
};

using PassObserver = std::function<void(std::string_view pass, const Function& after)>;

// Shows a function that has just been flattened to the observer, and again after each pass.
class PassRunner {
 public:
  PassRunner(Function& flattened, const PassObserver& observe);
  void operator()(std::string_view name, const std::function<void(Body&)>& pass) const;

 private:
  Function& function_;
  const PassObserver& observe_;
};

Lowered lower(Function scheduled, const PassObserver& observe = {});

}  // namespace tilery::loop
