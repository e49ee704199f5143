// What AMD's HIP library does in its own way. The rest is in ../cuda.

#include <dlfcn.h>

#include <cstdlib>

#include "runtime/cuda/devices.h"
#include "support/error.h"

namespace tilery::runtime {
namespace cuda {
namespace {

constexpr int kCopyByAddress = 4;

// The start of ROCm 5's hipDeviceProp_t. Later versions keep it for the symbol hipGetDeviceProperties, and
// give their own layouts new symbols.
struct DeviceProperties {
  std::array<char, 256> name;
  size_t memory_bytes;
  size_t shared_bytes_per_block;
  int registers_per_block;
  int warp_size;
  int threads_per_block;
  std::array<int, 13> sizes_and_clocks;
  int multiprocessors;
  std::array<int, 14> features;
  std::array<char, 256> architecture;  // "gfx90a:sramecc+:xnack-"
  std::array<char, 1024> rest;
};
static_assert(sizeof(size_t) != 8 || (offsetof(DeviceProperties, multiprocessors) == 336 &&
                                      offsetof(DeviceProperties, architecture) == 396));

std::string without_features(std::string_view architecture) {
  return std::string(architecture.substr(0, architecture.find(':')));
}

// HIP has a current device where CUDA has a current context, so a handle is the device's number.
Handle as_handle(intptr_t device) { return reinterpret_cast<Handle>(device); }  // NOLINT(*-no-int-to-ptr)
int as_device(Handle handle) { return static_cast<int>(reinterpret_cast<intptr_t>(handle)); }

class AmdApi final : public Api {
 public:
  explicit AmdApi(const SharedLibrary& library) : Api(library, Vendor::Amd) {
    get_properties_.bind(library, "hipGetDeviceProperties");
    get_device_.bind(library, "hipGetDevice");
    set_device_.bind(library, "hipSetDevice");
    copy_.bind(library, "hipMemcpyAsync");
    take_last_error_.bind(library, "hipGetLastError");
    library.bind(get_error_name_, "hipGetErrorName");
  }

  Device::Identity identity_of(int device) const override {
    return {.kind = "rocm", .dlpack_type = 10, .index = device};
  }

  GpuProperties properties_of(int device) const override {
    DeviceProperties given{};
    call(get_properties_, &given, device);
    return {.name = given.name.data(),
            .architecture = without_features(given.architecture.data()),
            .threads_per_block = given.threads_per_block,
            .shared_bytes_per_block = static_cast<int64_t>(given.shared_bytes_per_block),
            .warp_size = given.warp_size,
            .multiprocessors = given.multiprocessors,
            .memory_bytes = static_cast<int64_t>(given.memory_bytes)};
  }

  // The hardware counts a grid's threads in 32 bits.
  int64_t most_blocks(int64_t threads) const override {
    return std::min<int64_t>(UINT32_MAX / threads, INT32_MAX);
  }

  // Some versions of the library abort when they are given such code.
  void check_architecture(const GpuCode& code, const GpuProperties& device) const override {
    const std::string wanted = without_features(code.architecture);
    if (wanted == device.architecture || wanted.ends_with("-generic")) return;
    throw unsupported("the kernels are for {0}, but {1} is {2}; compile the model for 'rocm -mcpu={2}'",
                      code.architecture, device.name, device.architecture);
  }

  Handle open_context(int device) const override { return as_handle(device); }
  Handle enter(Handle context) const override {
    int previous = 0;
    call(get_device_, &previous);
    call(set_device_, as_device(context));
    return as_handle(previous);
  }
  // It cannot fail, since that device was current before.
  void leave(Handle previous) const noexcept override { set_device_.address(as_device(previous)); }

  void copy(void* to, const void* from, size_t bytes, Handle stream) const override {
    call(copy_, to, from, bytes, kCopyByAddress, stream);
  }
  void forget_failure() const noexcept override { take_last_error_.address(); }

 private:
  const char* name_of(Status status) const override { return get_error_name_(status); }

  Function<DeviceProperties*, int> get_properties_;
  Function<int*> get_device_;
  Function<int> set_device_;
  Function<void*, const void*, size_t, int, Handle> copy_;
  Function<> take_last_error_;
  const char* (*get_error_name_)(Status) = nullptr;
};

std::vector<std::string> library_names() {
  std::vector<std::string> names{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                 "libamdhip64.so"};
  // PyTorch brings its own copy, and tensors can be shared only within one.
  for (const std::string& name : names) {
    if (dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD)) return {name};
  }
  const char* chosen = std::getenv("ROCM_PATH");
  const std::string root = chosen ? chosen : "/opt/rocm";
  names.insert(chosen ? names.begin() : names.end(), root + "/lib/libamdhip64.so");
  return names;
}

}  // namespace
}  // namespace cuda

std::vector<const Gpu*> find_rocm_gpus() {
  static const auto* const api = new cuda::AmdApi(
      SharedLibrary("the HIP library", cuda::library_names(),
                    "install ROCm 5.3 or later, and set ROCM_PATH if it is not in /opt/rocm"));
  std::vector<const Gpu*> gpus = cuda::list_devices(*api);
  if (gpus.empty()) {
    throw unsupported(
        "the HIP library finds no GPU; see what rocminfo and HIP_VISIBLE_DEVICES say, and whether this user "
        "may open /dev/kfd");
  }
  return gpus;
}

}  // namespace tilery::runtime
