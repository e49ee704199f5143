#include "runtime/model.h"

#include <sys/mman.h>

#include "runtime/benchmark.h"
#include "runtime/cpu_count.h"
#include "runtime/cpu_features.h"
#include "runtime/machine.h"
#include "runtime/profile/profiler.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/shared_library.h"

namespace tilery::runtime {
namespace {

// Up to this size, mapping all the pages at load is cheaper than faulting them in during the first run.
constexpr size_t kPopulateLimit = size_t{1} << 30;

std::shared_ptr<ThreadPool> pool_for(const LoadOptions& options) {
  if (options.threads == 0 && options.spin) return ThreadPool::shared();
  return std::make_shared<ThreadPool>(options.threads != 0 ? options.threads : usable_cpu_count(),
                                      options.spin);
}

// The loader's own message would not say why a library is wanted.
Bytes with_libraries_open(const Artifact& artifact, size_t variant) {
  for (const std::string& name : artifact.manifest().libraries) {
    const SharedLibrary library("the library " + name + ", which this artifact calls", {name},
                                "install it, or put its folder on LD_LIBRARY_PATH");
  }
  return artifact.code(variant);
}

}  // namespace

Model::Model(std::shared_ptr<const Artifact> opened, const LoadOptions& options)
    : Runnable(std::move(opened), options.variant, host_instruction_set()),
      devices_(artifact().plan(variant()), artifact().gpu_codes(variant()), options.device, options.gpus),
      threads_(pool_for(options)),
      late_weights_(manifest().late_weights, options.weights, options.verify_weights),
      library_(with_libraries_open(artifact(), variant())) {
  if (options.verify_weights) artifact().verify_weights();
  for (const Kernel& kernel : artifact().plan(variant()).kernels)
    kernels_.push_back(has(kGpuKinds, kernel.backend) ? nullptr : library_.find(kernel.symbol));
  map_weights();
}

Model::~Model() {
  for (const auto& slot : idle_vms_) delete slot.load();
  for (const Kernel& kernel : artifact().plan(variant()).kernels) library_.release(kernel.symbol);
}

void Model::map_weights() {
  std::vector<Bytes> weights = artifact().weights();
  for (size_t i = 0; i < manifest().late_weights.size(); ++i)
    weights[manifest().late_weights[i].index] = late_weights_.contents()[i];
  for (const Bytes weight : weights) {
    if (reinterpret_cast<uintptr_t>(weight.data()) % kBufferAlignment != 0) {
      throw invalid_model(
          "the artifact's weights are not aligned; it may have been unpacked and zipped again");
    }
    weights_.push_back(weight.data());
  }
  devices_.upload_weights(devices_.plan().functions.front(), weights);
  // Both are hints, which an older system may refuse.
  const Bytes file = artifact().bytes();
  void* address = const_cast<std::byte*>(file.data());
  madvise(address, file.size(), MADV_HUGEPAGE);
#ifdef MADV_POPULATE_READ
  if (file.size() <= kPopulateLimit) madvise(address, file.size(), MADV_POPULATE_READ);
#endif
}

// After a failure the VM is dropped, and with it any memory that an oversized input made it reserve.
void Model::run_with(std::span<const TensorView> inputs, OutputAllocator& outputs) const {
  std::unique_ptr<Vm> vm = take_vm();
  vm->run(inputs, outputs);
  put_back(std::move(vm));
}

std::optional<uint64_t> Model::peak_memory() const { return peak_resident_bytes(); }

Timings Model::benchmark(Executor& executor, const BenchmarkOptions& options) const {
  return runtime::benchmark(executor, *threads_, options);
}

Report Model::profile(std::span<const TensorView> inputs, const ProfileOptions& options) const {
  return runtime::profile(*this, inputs, options);
}

Metrics Model::profile_function(std::string_view function, std::span<const TensorView> inputs,
                                const ProfileOptions& options) const {
  return runtime::profile_function(*this, function, inputs, options);
}

std::unique_ptr<Vm> Model::take_vm() const {
  for (auto& slot : idle_vms_) {
    if (!slot.load(std::memory_order_relaxed)) continue;
    if (Vm* vm = slot.exchange(nullptr)) return std::unique_ptr<Vm>(vm);
  }
  return std::make_unique<Vm>(executable(), *threads_);
}

Executable Model::executable() const {
  return {signature(), artifact().plan(variant()).functions.front(), kernels_, weights_, &devices_};
}

void Model::put_back(std::unique_ptr<Vm> vm) const {
  Vm* idle = vm.release();
  for (auto& slot : idle_vms_) {
    Vm* empty = nullptr;
    if (slot.compare_exchange_strong(empty, idle)) return;
  }
  delete idle;
}

}  // namespace tilery::runtime
