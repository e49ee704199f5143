// OpenCL devices, their limits and their memory.

#include <algorithm>

#include "runtime/gpu/stream_gpu.h"
#include "runtime/opencl/stream.h"

namespace tilery::runtime {
namespace opencl {
namespace {

// From the vendors' extensions, and the loader's.
constexpr cl_device_info kNvidiaWarpSize = 0x4003;
constexpr cl_device_info kAmdWavefrontWidth = 0x4043;
constexpr cl_int kNoPlatform = -1001;

int64_t most_threads(cl_device_id device) {
  std::vector<size_t> by_axis(device_number<cl_uint>(device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  TILERY_OPENCL_CALL(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES, by_axis.size() * sizeof(size_t),
                     by_axis.data(), nullptr);
  return std::min(by_axis.at(0), device_number<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

bool is_gpu(cl_device_id device) {
  return device_number<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
}

GpuProperties properties_of(cl_device_id device) {
  const std::string extensions = device_text(device, CL_DEVICE_EXTENSIONS);
  const auto has = [&](const char* extension) { return extensions.find(extension) != std::string::npos; };
  const auto bytes = [&](cl_device_info what) {
    return static_cast<int64_t>(device_number<cl_ulong>(device, what));
  };
  GpuProperties properties{
      .name = device_text(device, CL_DEVICE_NAME),
      .threads_per_block = most_threads(device),
      .shared_bytes_per_block = bytes(CL_DEVICE_LOCAL_MEM_SIZE),
      .multiprocessors = device_number<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .memory_bytes = bytes(CL_DEVICE_GLOBAL_MEM_SIZE),
      .largest_buffer = bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
  };
  if (has("cl_khr_fp64")) properties.types.emplace_back("float64");
  if (device_text(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" || has("cles_khr_int64")) {
    properties.types.emplace_back("int64");
  }
  properties.types.emplace_back("int16");
  properties.types.emplace_back("int8");
  if (has("cl_nv_device_attribute_query")) {
    properties.warp_size = device_number<cl_uint>(device, kNvidiaWarpSize);
  } else if (has("cl_amd_device_attribute_query") && is_gpu(device)) {
    properties.warp_size = device_number<cl_uint>(device, kAmdWavefrontWidth);
  }
  return properties;
}

class OpenClGpu final : public StreamGpu {
 public:
  OpenClGpu(cl_device_id device, int32_t index)
      : StreamGpu({.kind = "opencl", .dlpack_type = 4, .index = index}, properties_of(device)),
        device_(device) {}

 private:
  std::shared_ptr<std::byte> driver_allocate(size_t bytes, bool on_host) const override {
    check_size(bytes, properties().largest_buffer);
    cl_int status = CL_SUCCESS;
    const cl_mem_flags flags = CL_MEM_READ_WRITE | (on_host ? CL_MEM_ALLOC_HOST_PTR : 0);
    cl_mem memory = api().clCreateBuffer(context(), flags, bytes, nullptr, &status);
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
        status == CL_OUT_OF_HOST_MEMORY) {
      return nullptr;
    }
    check(status, "clCreateBuffer");
    return addresses_.add(std::shared_ptr<void>(memory, api().clReleaseMemObject), bytes);
  }

  std::unique_ptr<LoadedCode> driver_load(const GpuCode& code) const override {
    return load_kernels(context(), device_, code);
  }
  std::unique_ptr<Stream> driver_stream() const override { return new_queue(context(), device_, addresses_); }

  // Made on first use, since it takes time and the device's memory.
  cl_context context() const {
    const std::lock_guard lock(context_mutex_);
    if (!context_) context_ = TILERY_OPENCL_CREATE(clCreateContext, nullptr, 1, &device_, nullptr, nullptr);
    return context_;
  }

  cl_device_id device_;
  mutable std::mutex context_mutex_;
  mutable cl_context context_ = nullptr;
  mutable AddressMap addresses_;
};

// Those of every platform, with real GPUs first.
std::vector<cl_device_id> list_devices() {
  cl_uint count = 0;
  const cl_int status = api().clGetPlatformIDs(0, nullptr, &count);
  if (status != kNoPlatform) check(status, "clGetPlatformIDs");
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) TILERY_OPENCL_CALL(clGetPlatformIDs, count, platforms.data(), nullptr);

  std::vector<cl_device_id> devices;
  size_t gpu_count = 0;
  for (cl_platform_id platform : platforms) {
    // A driver whose hardware is absent must not hide the others.
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0)
      continue;
    std::vector<cl_device_id> found(count);
    TILERY_OPENCL_CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, found.data(), nullptr);
    for (cl_device_id device : found)
      devices.insert(is_gpu(device) ? devices.begin() + gpu_count++ : devices.end(), device);
  }
  return devices;
}

}  // namespace
}  // namespace opencl

std::vector<const Gpu*> find_opencl_gpus() {
  std::vector<const Gpu*> gpus;
  for (cl_device_id device : opencl::list_devices()) {
    gpus.push_back(new opencl::OpenClGpu(device, static_cast<int32_t>(gpus.size())));
  }
  if (gpus.empty()) throw unsupported("no OpenCL driver has a device; {}", opencl::kHowToInstall);
  return gpus;
}

}  // namespace tilery::runtime
