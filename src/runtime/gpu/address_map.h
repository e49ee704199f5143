#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

namespace tilery::runtime {

// Gives addresses to the buffers of a driver that has only handles. They are reserved in the process, so no
// other object has them, and reading through one faults.
class AddressMap {
 public:
  struct Place {
    void* buffer = nullptr;  // the driver's object
    size_t offset = 0;
    size_t bytes_left = 0;
  };

  // The result keeps `buffer` alive, and must not outlive this map. Null if the addresses have run out.
  std::shared_ptr<std::byte> add(std::shared_ptr<void> buffer, size_t bytes);
  // Throws unless one buffer holds `bytes` from that address. A null address is an empty place.
  Place find(const void* address, size_t bytes = 0) const;

 private:
  struct Entry {
    void* buffer;
    size_t bytes;
  };

  mutable std::mutex mutex_;
  std::map<const std::byte*, Entry, std::greater<>> entries_;
};

}  // namespace tilery::runtime
