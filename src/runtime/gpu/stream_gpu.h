#pragma once

#include <atomic>
#include <mutex>

#include "runtime/gpu/gpu.h"
#include "runtime/gpu/owner_process.h"

namespace tilery::runtime {

// A GPU whose driver can copy and wait only on a stream. This builds the device's own operations from those,
// and keeps a forked child out of the driver: there, calls throw and nothing is released.
class StreamGpu : public Gpu {
 public:
  const GpuProperties& properties() const final { return properties_; }
  std::span<const std::string_view> scopes() const final;
  std::shared_ptr<std::byte> allocate(size_t bytes, std::string_view scope) const final;
  std::unique_ptr<Stream> new_stream() const final;

  void upload(std::byte* to, const std::byte* host, size_t bytes) const final;
  void download(std::byte* host, const std::byte* from, size_t bytes) const final;
  void copy(std::byte* to, const std::byte* from, size_t bytes) const final;
  void synchronize() const final;

 protected:
  StreamGpu(const Identity& identity, GpuProperties properties)
      : Gpu(identity), properties_(std::move(properties)) {}
  ~StreamGpu() = default;

  void check_process() const { owner_.check(identity().kind); }
  // Throws if one allocation cannot be so large, however much memory is free.
  void check_size(size_t bytes, uint64_t largest) const;

  // `bytes` is positive, and no more than the device has. Null if there is not enough.
  virtual std::shared_ptr<std::byte> driver_allocate(size_t bytes, bool on_host) const = 0;
  virtual std::unique_ptr<LoadedCode> driver_load(const GpuCode& code) const = 0;
  // It is given only this device's code, the right numbers of arguments, and no empty copy.
  virtual std::unique_ptr<Stream> driver_stream() const = 0;

 private:
  class GuardedCode;
  class GuardedStream;
  class GuardedRecording;
  struct SharedStream;

  std::unique_ptr<LoadedCode> load_checked(const GpuCode& code) const final;
  Stream& copy_stream() const;

  GpuProperties properties_;
  OwnerProcess owner_;
  mutable std::atomic<int64_t> allocated_ = 0;
  mutable std::mutex streams_mutex_;
  mutable std::vector<std::weak_ptr<SharedStream>> streams_;
  mutable std::mutex copy_stream_mutex_;
  mutable std::unique_ptr<Stream> copy_stream_;
};

}  // namespace tilery::runtime
