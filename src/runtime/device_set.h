#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/gpu/gpu.h"
#include "runtime/placement.h"

namespace tilery::runtime {

// Throws a clear error if there is not enough. No bytes give null.
std::shared_ptr<std::byte> allocate_on(const Gpu& gpu, size_t bytes, std::string_view scope);

// The devices of this machine that stand for a plan's virtual ones, with its code and weights loaded on them.
class DeviceSet {
 public:
  struct Member {
    const Gpu* gpu = nullptr;  // null for the host
    std::string_view scope;
    const GpuCode* code = nullptr;
    const LoadedCode* loaded = nullptr;

    const Device& device() const { return gpu ? *gpu : cpu(); }
  };

  // `wanted` and `offered` are LoadOptions' `device` and `gpus`. The plan and the codes must outlive this.
  DeviceSet(const Plan& plan, std::span<const GpuCode> codes, std::string_view wanted,
            std::span<const Gpu* const> offered);

  // Copies to each GPU the weights that the function reads there.
  void upload_weights(const Function& function, std::span<const Bytes> weights);

  const Plan& plan() const { return plan_; }
  // One for each of Plan::devices.
  const std::vector<Member>& members() const { return members_; }
  const Device& default_device() const { return members_[plan_.default_device].device(); }
  bool has_gpus() const;
  std::byte* weight_on(size_t device, size_t weight) const { return weights_.at({device, weight}).get(); }

 private:
  const Plan& plan_;
  std::vector<Member> members_;
  std::map<std::pair<const Gpu*, const GpuCode*>, std::unique_ptr<LoadedCode>> loaded_;
  std::map<std::pair<size_t, size_t>, std::shared_ptr<std::byte>> weights_;
};

}  // namespace tilery::runtime
