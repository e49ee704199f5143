#pragma once

#include "runtime/rpc/connection.h"
#include "runtime/runnable.h"

namespace tilery::runtime::rpc {

// A model whose kernels run, and are timed, on a server. Its tensors are in this process.
class RemoteModel final : public Runnable {
 public:
  // Uploads the artifact, and any weights that it leaves out.
  RemoteModel(std::shared_ptr<Connection> connection, std::shared_ptr<const Artifact> opened,
              const LoadOptions& options, const std::function<void()>& poll = {});
  ~RemoteModel() override;

  // On the server, once the files were there.
  double load_seconds() const { return load_seconds_; }

  void run_with(std::span<const TensorView> inputs, OutputAllocator& outputs) const override;
  const Device& device() const override { return cpu(); }
  std::string device_name() const override { return device_name_; }
  int threads() const override { return threads_; }
  std::optional<uint64_t> peak_memory() const override;
  Timings benchmark(Executor& executor, const BenchmarkOptions& options) const override;
  Report profile(std::span<const TensorView> inputs, const ProfileOptions& options) const override;
  Metrics profile_function(std::string_view function, std::span<const TensorView> inputs,
                           const ProfileOptions& options) const override;

 private:
  Report request_profile(std::string_view function, std::span<const TensorView> inputs,
                         const ProfileOptions& options) const;

  std::shared_ptr<Connection> connection_;
  int64_t number_ = 0;
  int threads_ = 0;
  std::string device_name_;
  double load_seconds_ = 0;
};

}  // namespace tilery::runtime::rpc
