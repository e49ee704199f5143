#pragma once

#include <dlfcn.h>

#include <stdexcept>

#include "simulator/controls.h"

namespace tilery::simulator {

// Once a library is loaded, the runtime gets it by its name alone.
inline Controls& open(const std::string& name) {
  void* library = dlopen((SIMULATOR_FOLDER "/" + name).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw std::runtime_error(dlerror());
  return *reinterpret_cast<Controls* (*)()>(dlsym(library, "simulator_controls"))();
}

}  // namespace tilery::simulator
