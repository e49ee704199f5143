// SYCL devices, by way of the bridge.

#include <map>

#include "runtime/gpu/stream_gpu.h"
#include "runtime/kernel_library.h"
#include "runtime/sycl/load_bridge.h"
#include "support/text.h"

namespace tilery::runtime {
namespace sycl_driver {
namespace {

const Bridge& bridge() {
  static const Bridge& functions = load_bridge();
  return functions;
}

void check(const char* failure, std::string_view action) {
  if (failure) throw unsupported("SYCL cannot {}: {}", action, failure);
}

// SYCL knows the kernels of a whole process by name, and does not always survive a library's going. So each
// library is loaded once, and stays.
const KernelLibrary& library_of(const GpuImage& image) {
  static std::mutex mutex;
  static auto* const libraries = new std::map<std::string, KernelLibrary>;
  const std::lock_guard lock(mutex);
  return libraries->try_emplace(image.contents, bytes_of(image.contents)).first->second;
}

struct Launchers final : LoadedCode {
  std::span<const Grid> grids;
  std::vector<void (*)()> functions;
};

class Queue final : public Stream {
 public:
  explicit Queue(BridgeDevice* device) { check(bridge().open_queue(device, &queue_), "open a queue"); }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() override { close_(queue_); }

  void launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
              std::span<const int64_t> scalars) override {
    const auto& loaded = static_cast<const Launchers&>(code);
    if (const char* failure =
            bridge().launch(queue_, loaded.functions[grid], blocks, buffers.data(), scalars.data())) {
      check(failure, fmt::format("launch the grid '{}'", loaded.grids[grid].name));
    }
  }
  void upload(std::byte* to, const std::byte* host, size_t bytes) override {
    copy(to, host, bytes);
    synchronize();
  }
  void download(std::byte* host, const std::byte* from, size_t bytes) override {
    copy(host, from, bytes);
    synchronize();
  }
  void copy(std::byte* to, const std::byte* from, size_t bytes) override {
    check(bridge().copy(queue_, to, from, bytes), "copy memory");
  }
  void synchronize() override { check(bridge().wait(queue_), "finish its work"); }

  double time(const std::function<void()>& enqueue) override {
    check(bridge().start_timer(queue_), "start a timer");
    enqueue();
    synchronize();
    double seconds = 0;
    check(bridge().read_timer(queue_, &seconds), "read a timer");
    return seconds;
  }

 private:
  BridgeQueue* queue_ = nullptr;
  decltype(Bridge::close_queue) close_ = bridge().close_queue;
};

GpuProperties properties_of(const DeviceFacts& facts) {
  GpuProperties properties{.name = std::string(trimmed(facts.name)),
                           .architecture = facts.vendor,
                           .types = {"int64", "int16", "int8"},
                           .threads_per_block = facts.threads_per_block,
                           .shared_bytes_per_block = facts.shared_bytes_per_block,
                           .warp_size = facts.warp_size,
                           .multiprocessors = facts.multiprocessors,
                           .memory_bytes = facts.memory_bytes,
                           .largest_buffer = facts.largest_buffer};
  if (facts.has_float64) properties.types.insert(properties.types.begin(), "float64");
  return properties;
}

class SyclGpu final : public StreamGpu {
 public:
  SyclGpu(const DeviceFacts& facts, int32_t index)
      : StreamGpu({.kind = "sycl", .dlpack_type = 14, .index = index}, properties_of(facts)),
        device_(facts.device) {}

 private:
  std::shared_ptr<std::byte> driver_allocate(size_t bytes, bool on_host) const override {
    check_size(bytes, properties().largest_buffer);
    void* memory = nullptr;
    check(bridge().allocate(device_, bytes, kGpuAlignment, on_host, &memory), "allocate memory");
    if (!memory) return nullptr;
    return {static_cast<std::byte*>(memory), [this](std::byte* freed) { bridge().release(device_, freed); }};
  }

  std::unique_ptr<LoadedCode> driver_load(const GpuCode& code) const override {
    if (code.architecture != properties().architecture) {
      throw unsupported("the kernels are for the vendor '{}', but {} ({}) needs '{}'", code.architecture,
                        name(), properties().name, properties().architecture);
    }
    auto loaded = std::make_unique<Launchers>();
    loaded->grids = code.grids;
    std::vector<const KernelLibrary*> libraries;
    for (const GpuImage& image : code.images) libraries.push_back(&library_of(image));
    for (const Grid& grid : code.grids) {
      loaded->functions.push_back(reinterpret_cast<void (*)()>(libraries[grid.image]->find(grid.name)));
    }
    return loaded;
  }

  std::unique_ptr<Stream> driver_stream() const override { return std::make_unique<Queue>(device_); }

  BridgeDevice* device_;
};

}  // namespace
}  // namespace sycl_driver

std::vector<const Gpu*> find_sycl_gpus() {
  using namespace sycl_driver;
  const DeviceFacts* devices = nullptr;
  size_t count = 0;
  check(bridge().list_devices(&devices, &count), "list its devices");
  if (count == 0) {
    throw unsupported(
        "SYCL has no device; install your GPU's driver for it, or run `make sycl` to use the CPU");
  }
  std::vector<const Gpu*> gpus;
  for (const DeviceFacts& facts : std::span(devices, count))
    gpus.push_back(new SyclGpu(facts, static_cast<int32_t>(gpus.size())));
  return gpus;
}

}  // namespace tilery::runtime
