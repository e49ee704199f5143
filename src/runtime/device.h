#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tilery::runtime {

// The memory scope that every device has.
inline constexpr std::string_view kGlobalScope = "global";

// Where tensors live and kernels run. A device outlives its tensors, and any thread may use it.
class Device {
 public:
  struct Identity {
    std::string_view kind;  // "cpu"
    int32_t dlpack_type;
    int32_t index;
  };

  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const Identity& identity() const { return identity_; }
  // "cpu0"
  std::string name() const;

  // The kinds of memory that it can allocate.
  virtual std::span<const std::string_view> scopes() const = 0;
  // Aligned to kBufferAlignment, or null if there is not enough. `scope` is one of `scopes()`.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes, std::string_view scope) const = 0;

  // Each is finished when it returns. The two ranges of `copy` are on this device, and may overlap.
  virtual void upload(std::byte* to, const std::byte* host, size_t bytes) const = 0;
  virtual void download(std::byte* host, const std::byte* from, size_t bytes) const = 0;
  virtual void copy(std::byte* to, const std::byte* from, size_t bytes) const = 0;

  // Waits for the kernels that have been started.
  virtual void synchronize() const = 0;

 protected:
  explicit Device(const Identity& identity) : identity_(identity) {}
  ~Device() = default;

 private:
  Identity identity_;
};

// Its scopes are "global" and "huge_pages".
const Device& cpu();

// These throw Unsupported, listing the devices that there are. The name is "cpu", "cpu0" or "cpu:0".
const Device& device_named(std::string_view name);
const Device& dlpack_device(int32_t type, int32_t index);

}  // namespace tilery::runtime
