#pragma once

#include <array>
#include <atomic>

#include "runtime/device_set.h"
#include "runtime/kernel_library.h"
#include "runtime/runnable.h"

namespace tilery::runtime {

// A model whose kernels run in this process.
class Model final : public Runnable {
 public:
  explicit Model(std::shared_ptr<const Artifact> opened, const LoadOptions& options = {});
  ~Model() override;

  Executable executable() const;
  ThreadPool& thread_pool() const { return *threads_; }
  const DeviceSet& devices() const { return devices_; }

  void run_with(std::span<const TensorView> inputs, OutputAllocator& outputs) const override;
  const Device& device() const override { return devices_.default_device(); }
  std::string device_name() const override { return device().name(); }
  int threads() const override { return threads_->threads(); }
  std::optional<uint64_t> peak_memory() const override;
  Timings benchmark(Executor& executor, const BenchmarkOptions& options) const override;
  Report profile(std::span<const TensorView> inputs, const ProfileOptions& options) const override;
  Metrics profile_function(std::string_view function, std::span<const TensorView> inputs,
                           const ProfileOptions& options) const override;

 private:
  void map_weights();
  std::unique_ptr<Vm> take_vm() const;
  void put_back(std::unique_ptr<Vm> vm) const;

  DeviceSet devices_;
  std::shared_ptr<ThreadPool> threads_;
  LateWeights late_weights_;
  KernelLibrary library_;
  std::vector<KernelFunction> kernels_;
  std::vector<const std::byte*> weights_;
  // Not behind a mutex, which a fork could leave locked for ever.
  mutable std::array<std::atomic<Vm*>, 256> idle_vms_{};
};

}  // namespace tilery::runtime
