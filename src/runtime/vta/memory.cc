#include "runtime/vta/memory.h"

#include <vector>

#include "runtime/vta/debug.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime::vta {

Allocation::Allocation(Driver& driver, int64_t bytes, int64_t alignment)
    : driver_(driver),
      base_(driver.allocate(bytes + (alignment > kPageBytes ? alignment : 0))),
      region_{(base_ + alignment - 1) & -alignment, bytes} {
  if (base_ == 0) throw invalid_input("out of memory on VTA: cannot allocate {}", size_text(bytes));
}

Allocation::Allocation(Driver& driver, std::string_view contents)
    : Allocation(driver, std::ssize(contents), 1) {
  upload(driver, region_.start, bytes_of(contents));
}

void upload(Driver& driver, Address to, Bytes from) {
  driver.write(to, from);
  if (!is_set(DebugFlag::SkipReadBarrier)) driver.flush(to, std::ssize(from));
}

void download(Driver& driver, std::span<std::byte> to, Address from) {
  if (!is_set(DebugFlag::SkipWriteBarrier)) driver.invalidate(from, std::ssize(to));
  driver.read(to, from);
}

void copy(Driver& driver, Address to, Address from, int64_t bytes) {
  std::vector<std::byte> on_host(bytes);
  download(driver, on_host, from);
  upload(driver, to, on_host);
}

}  // namespace tilery::runtime::vta
