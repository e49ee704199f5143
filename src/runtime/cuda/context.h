#pragma once

#include <memory>

#include "runtime/cuda/api.h"

namespace tilery::runtime::cuda {

// One device's context. It lasts as long as the process.
struct Context {
  const Api* api = nullptr;
  Handle handle = nullptr;
};

// Makes a context this thread's for a while. The thread is the caller's, and may be using another device.
class Current {
 public:
  explicit Current(const Context& context) : api_(*context.api), previous_(api_.enter(context.handle)) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() { api_.leave(previous_); }

 private:
  const Api& api_;
  Handle previous_;
};

// Releasing fails only after a fault, or while the process exits, and a destructor could not report it.
struct Release {
  Context context;
  Status (*function)(Handle) = nullptr;

  void operator()(Handle object) const noexcept {
    try {
      const Current current(context);
      if (function(object) != kSuccess) context.api->forget_failure();
    } catch (const std::exception&) {
      return;
    }
  }
};

using Owned = std::unique_ptr<void, Release>;

inline Owned own(const Context& context, Handle object, const Function<Handle>& release) {
  return {object, {context, release.address}};
}

}  // namespace tilery::runtime::cuda
