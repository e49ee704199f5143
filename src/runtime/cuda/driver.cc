// What NVIDIA's driver does in its own way.

#include "runtime/cuda/devices.h"
#include "support/error.h"

namespace tilery::runtime {
namespace cuda {
namespace {

enum class Attribute {
  ThreadsPerBlock = 1,
  SharedBytesPerBlock = 8,
  WarpSize = 10,
  Multiprocessors = 16,
  MajorVersion = 75,
  MinorVersion = 76,
};

class NvidiaApi final : public Api {
 public:
  explicit NvidiaApi(const SharedLibrary& library) : Api(library, Vendor::Nvidia) {
    get_device_.bind(library, "cuDeviceGet");
    get_name_.bind(library, "cuDeviceGetName");
    get_memory_.bind(library, "cuDeviceTotalMem_v2");
    get_attribute_.bind(library, "cuDeviceGetAttribute");
    retain_context_.bind(library, "cuDevicePrimaryCtxRetain");
    push_context_.bind(library, "cuCtxPushCurrent_v2");
    pop_context_.bind(library, "cuCtxPopCurrent_v2");
    copy_.bind(library, "cuMemcpyAsync");
    get_error_name_.bind(library, "cuGetErrorName");
  }

  Device::Identity identity_of(int device) const override {
    return {.kind = "cuda", .dlpack_type = 2, .index = device};
  }

  GpuProperties properties_of(int device) const override {
    const int handle = handle_of(device);
    const auto attribute = [&](Attribute which) {
      int value = 0;
      call(get_attribute_, &value, which, handle);
      return value;
    };
    std::array<char, 256> name{};
    call(get_name_, name.data(), name.size() - 1, handle);
    size_t memory = 0;
    call(get_memory_, &memory, handle);
    return {.name = name.data(),
            .architecture = fmt::format("sm_{}{}", attribute(Attribute::MajorVersion),
                                        attribute(Attribute::MinorVersion)),
            .threads_per_block = attribute(Attribute::ThreadsPerBlock),
            .shared_bytes_per_block = attribute(Attribute::SharedBytesPerBlock),
            .warp_size = attribute(Attribute::WarpSize),
            .multiprocessors = attribute(Attribute::Multiprocessors),
            .memory_bytes = static_cast<int64_t>(memory)};
  }

  int64_t most_blocks(int64_t /*threads*/) const override { return INT32_MAX; }
  void check_architecture(const GpuCode& /*code*/, const GpuProperties& /*device*/) const override {}

  Handle open_context(int device) const override {
    Handle context = nullptr;
    call(retain_context_, &context, handle_of(device));
    return context;
  }
  Handle enter(Handle context) const override {
    call(push_context_, context);
    return nullptr;  // the driver keeps a stack
  }
  // It cannot fail once the push has succeeded.
  void leave(Handle previous) const noexcept override { pop_context_.address(&previous); }

  void copy(void* to, const void* from, size_t bytes, Handle stream) const override {
    call(copy_, to, from, bytes, stream);
  }

 private:
  const char* name_of(Status status) const override {
    const char* name = nullptr;
    return get_error_name_.address(status, &name) == kSuccess ? name : nullptr;
  }

  int handle_of(int device) const {
    int handle = 0;
    call(get_device_, &handle, device);
    return handle;
  }

  Function<int*, int> get_device_;
  Function<char*, int, int> get_name_;
  Function<size_t*, int> get_memory_;
  Function<int*, Attribute, int> get_attribute_;
  Function<Handle*, int> retain_context_;
  Function<Handle> push_context_;
  Function<Handle*> pop_context_;
  Function<void*, const void*, size_t, Handle> copy_;
  Function<Status, const char**> get_error_name_;
};

}  // namespace
}  // namespace cuda

std::vector<const Gpu*> find_cuda_gpus() {
  static const auto* const api = new cuda::NvidiaApi(
      SharedLibrary("the CUDA driver", {"libcuda.so.1"},
                    "install NVIDIA's driver, or start the container with --gpus all; no toolkit is needed"));
  std::vector<const Gpu*> gpus = cuda::list_devices(*api);
  if (gpus.empty())
    throw unsupported("the CUDA driver finds no GPU; see what nvidia-smi and CUDA_VISIBLE_DEVICES say");
  return gpus;
}

}  // namespace tilery::runtime
