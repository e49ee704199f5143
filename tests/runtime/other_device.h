#pragma once

#include <algorithm>
#include <cstring>

#include "runtime/device.h"

namespace tilery::runtime {

// Stores every bit inverted, so that an access which bypasses it gives wrong values.
class OtherDevice final : public Device {
 public:
  explicit OtherDevice(int32_t index = 0) : Device({"other", 12, index}) {}

  std::span<const std::string_view> scopes() const override { return {&kGlobalScope, 1}; }
  std::shared_ptr<std::byte> allocate(size_t bytes, std::string_view scope) const override {
    return cpu().allocate(bytes, scope);
  }
  void upload(std::byte* to, const std::byte* host, size_t bytes) const override {
    std::transform(host, host + bytes, to, std::bit_not());
  }
  void download(std::byte* host, const std::byte* from, size_t bytes) const override {
    upload(host, from, bytes);
  }
  void copy(std::byte* to, const std::byte* from, size_t bytes) const override {
    std::memmove(to, from, bytes);
  }
  void synchronize() const override {}
};

}  // namespace tilery::runtime
