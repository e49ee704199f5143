#include "runtime/device.h"

#include <array>

#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

std::array<const Device*, 1> devices() { return {&cpu()}; }

Error no_such_device(std::string_view description) {
  return unsupported("there is no device {}; this runtime has {}", description,
                     comma_list(devices(), [](const Device* device) { return device->name(); }));
}

}  // namespace

std::string Device::name() const { return fmt::format("{}{}", identity_.kind, identity_.index); }

const Device& device_named(std::string_view name) {
  for (const Device* device : devices()) {
    const Device::Identity& identity = device->identity();
    if (name == identity.kind || name == device->name() ||
        name == fmt::format("{}:{}", identity.kind, identity.index)) {
      return *device;
    }
  }
  throw no_such_device(fmt::format("'{}'", name));
}

const Device& dlpack_device(int32_t type, int32_t index) {
  for (const Device* device : devices()) {
    if (device->identity().dlpack_type == type && device->identity().index == index) return *device;
  }
  throw no_such_device(fmt::format("with the DLPack type {} and index {}", type, index));
}

}  // namespace tilery::runtime
