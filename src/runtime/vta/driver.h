// All that the runtime asks of a VTA. The simulator implements it, and a board could.
#pragma once

#include <optional>

#include "runtime/vta/config.h"
#include "runtime/vta/counters.h"
#include "support/bytes.h"

namespace tilery::runtime::vta {

// A physical address, in bytes. Zero is none.
using Address = int64_t;

inline constexpr int64_t kPageBytes = 4096;

// Any thread may call any method.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual std::string name() const = 0;
  virtual int64_t memory_bytes() const = 0;

  // Contiguous memory that starts a page. Zero if there is not enough.
  virtual Address allocate(int64_t bytes) = 0;
  virtual void release(Address start) noexcept = 0;

  virtual void write(Address to, Bytes from) = 0;
  virtual void read(std::span<std::byte> to, Address from) = 0;
  // Where the CPU's caches are not coherent with the accelerator: after a write, and before a read.
  virtual void flush(Address /*start*/, int64_t /*bytes*/) {}
  virtual void invalidate(Address /*start*/, int64_t /*bytes*/) {}

  // Runs `count` instructions of 128 bits, and waits for FINISH. A board refuses any design but its own, and
  // leaves zero in the counters that it lacks.
  virtual Counters run(const Config& config, Address instructions, int64_t count) = 0;
};

}  // namespace tilery::runtime::vta
