#include "runtime/opencl/stream.h"

#include <mutex>

#include "runtime/opencl/program.h"
#include "support/error.h"

namespace tilery::runtime::opencl {
namespace {

struct Kernels final : LoadedCode {
  std::span<const Grid> grids;
  std::vector<Owned<cl_program>> programs;
  std::vector<Owned<cl_kernel>> kernels;
  mutable std::mutex mutex;  // a kernel holds its arguments until it is queued
};

Error in_grid(const Error& error, const Grid& grid) {
  return error.within(fmt::format("the grid '{}'", grid.name));
}

Owned<cl_kernel> create_kernel(cl_program program, const Grid& grid) {
  try {
    Owned<cl_kernel> kernel(TILERY_OPENCL_CREATE(clCreateKernel, program, grid.name.c_str()));
    cl_uint count = 0;
    TILERY_OPENCL_CALL(clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
    const int64_t expected = 2 * grid.buffer_count + grid.scalar_count;
    if (count != expected) throw invalid_model("its code takes {} arguments, not {}", count, expected);
    return kernel;
  } catch (const Error& error) {
    throw in_grid(error, grid);
  }
}

cl_mem memory_of(const AddressMap::Place& place) { return static_cast<cl_mem>(place.buffer); }

class Queue final : public Stream {
 public:
  Queue(cl_context context, cl_device_id device, const AddressMap& addresses)
      : addresses_(addresses),
        queue_(TILERY_OPENCL_CREATE(clCreateCommandQueue, context, device, CL_QUEUE_PROFILING_ENABLE)) {}
  ~Queue() override { api().clFinish(queue_.get()); }

  void launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
              std::span<const int64_t> scalars) override {
    const auto& loaded = static_cast<const Kernels&>(code);
    cl_kernel kernel = loaded.kernels[grid].get();
    const size_t threads = loaded.grids[grid].threads;
    const size_t all_threads = threads * blocks;
    const std::lock_guard lock(loaded.mutex);
    try {
      set_arguments(kernel, buffers, scalars);
      cl_event event = nullptr;
      TILERY_OPENCL_CALL(clEnqueueNDRangeKernel, queue_.get(), kernel, 1, nullptr, &all_threads, &threads, 0,
                         nullptr, is_timing_ ? &event : nullptr);
      keep(event);
    } catch (const Error& error) {
      throw in_grid(error, loaded.grids[grid]);
    }
  }

  void upload(std::byte* to, const std::byte* host, size_t bytes) override {
    const auto place = addresses_.find(to, bytes);
    cl_event event = nullptr;
    TILERY_OPENCL_CALL(clEnqueueWriteBuffer, queue_.get(), memory_of(place), CL_TRUE, place.offset, bytes,
                       host, 0, nullptr, is_timing_ ? &event : nullptr);
    keep(event);
  }

  void download(std::byte* host, const std::byte* from, size_t bytes) override {
    const auto place = addresses_.find(from, bytes);
    cl_event event = nullptr;
    TILERY_OPENCL_CALL(clEnqueueReadBuffer, queue_.get(), memory_of(place), CL_TRUE, place.offset, bytes,
                       host, 0, nullptr, is_timing_ ? &event : nullptr);
    keep(event);
  }

  void copy(std::byte* to, const std::byte* from, size_t bytes) override {
    const auto source = addresses_.find(from, bytes);
    const auto target = addresses_.find(to, bytes);
    cl_event event = nullptr;
    TILERY_OPENCL_CALL(clEnqueueCopyBuffer, queue_.get(), memory_of(source), memory_of(target), source.offset,
                       target.offset, bytes, 0, nullptr, is_timing_ ? &event : nullptr);
    keep(event);
  }

  void synchronize() override { TILERY_OPENCL_CALL(clFinish, queue_.get()); }

  // From the start of the first command to the end of the last, since not every driver times a marker.
  double time(const std::function<void()>& enqueue) override {
    first_.reset();
    last_.reset();
    is_timing_ = true;
    try {
      enqueue();
    } catch (...) {
      is_timing_ = false;
      throw;
    }
    is_timing_ = false;
    synchronize();
    if (!first_) return 0;
    const cl_ulong start = nanoseconds_at(first_, CL_PROFILING_COMMAND_START);
    return 1e-9 *
           static_cast<double>(nanoseconds_at(last_ ? last_ : first_, CL_PROFILING_COMMAND_END) - start);
  }

 private:
  void set_arguments(cl_kernel kernel, std::span<void* const> buffers,
                     std::span<const int64_t> scalars) const {
    cl_uint position = 0;
    for (const void* buffer : buffers) {
      const auto place = addresses_.find(buffer);
      cl_mem memory = memory_of(place);
      const cl_ulong offset = place.offset;
      TILERY_OPENCL_CALL(clSetKernelArg, kernel, position++, sizeof(cl_mem),
                         static_cast<const void*>(&memory));
      TILERY_OPENCL_CALL(clSetKernelArg, kernel, position++, sizeof offset, &offset);
    }
    for (const int64_t scalar : scalars)
      TILERY_OPENCL_CALL(clSetKernelArg, kernel, position++, sizeof scalar, &scalar);
  }

  void keep(cl_event event) {
    if (event) (first_ ? last_ : first_).reset(event);
  }

  static cl_ulong nanoseconds_at(const Owned<cl_event>& event, cl_profiling_info moment) {
    cl_ulong nanoseconds = 0;
    TILERY_OPENCL_CALL(clGetEventProfilingInfo, event.get(), moment, sizeof nanoseconds, &nanoseconds,
                       nullptr);
    return nanoseconds;
  }

  const AddressMap& addresses_;
  Owned<cl_command_queue> queue_;
  bool is_timing_ = false;
  Owned<cl_event> first_;
  Owned<cl_event> last_;
};

}  // namespace

std::unique_ptr<LoadedCode> load_kernels(cl_context context, cl_device_id device, const GpuCode& code) {
  const auto argument_limit = device_number<size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE);
  for (const Grid& grid : code.grids) {
    const size_t bytes = 8 * (2 * grid.buffer_count + grid.scalar_count);
    if (bytes > argument_limit) {
      throw unsupported("the grid '{}' needs {} bytes of arguments, but {} allows {}", grid.name, bytes,
                        device_text(device, CL_DEVICE_NAME), argument_limit);
    }
  }
  auto loaded = std::make_unique<Kernels>();
  loaded->grids = code.grids;
  for (const GpuImage& image : code.images)
    loaded->programs.push_back(build_program(context, device, image.contents));
  for (const Grid& grid : code.grids)
    loaded->kernels.push_back(create_kernel(loaded->programs[grid.image].get(), grid));
  return loaded;
}

std::unique_ptr<Stream> new_queue(cl_context context, cl_device_id device, const AddressMap& addresses) {
  return std::make_unique<Queue>(context, device, addresses);
}

}  // namespace tilery::runtime::opencl
