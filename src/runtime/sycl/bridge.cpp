// The runtime holds this text, and has DPC++ compile it the first time that SYCL is used.

#include "bridge.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

namespace tilery::runtime::sycl_driver {

struct BridgeDevice {
  explicit BridgeDevice(const sycl::device& device)
      : device(device), name(device.get_info<sycl::info::device::name>()) {}

  // Made on first use, since it takes time and the device's memory.
  const sycl::context& context() {
    const std::lock_guard lock(mutex);
    return opened ? *opened : opened.emplace(device);
  }

  sycl::device device;
  std::string name;
  std::mutex mutex;
  std::optional<sycl::context> opened;
};

struct BridgeQueue {
  void note(const sycl::event& event) {
    if (!first) first = event;
    last = event;
  }

  sycl::queue queue;
  std::optional<sycl::event> first;
  std::optional<sycl::event> last;
};

namespace {

using GridFunction = void (*)(sycl::queue*, sycl::event*, int64_t, void* const*, const int64_t*);

// `Guarded<function>::call` turns an exception into its text.
template <auto function>
struct Guarded;

template <class... Arguments, void (*function)(Arguments...)>
struct Guarded<function> {
  static const char* call(Arguments... arguments) {
    thread_local std::string failure;
    try {
      function(arguments...);
      return nullptr;
    } catch (const std::exception& error) {
      failure = error.what();
      return failure.c_str();
    }
  }
};

const char* vendor_of(const sycl::device& device) {
  if (device.get_backend() == sycl::backend::ext_oneapi_cuda) return "nvidia";
  return device.get_backend() == sycl::backend::ext_oneapi_hip ? "amd" : "intel";
}

DeviceFacts facts_of(BridgeDevice& owner) {
  namespace info = sycl::info::device;
  const sycl::device& device = owner.device;
  const std::vector<size_t> warps = device.get_info<info::sub_group_sizes>();
  return {
      .device = &owner,
      .name = owner.name.c_str(),
      .vendor = vendor_of(device),
      .has_float64 = device.has(sycl::aspect::fp64),
      .threads_per_block = static_cast<int64_t>(device.get_info<info::max_work_group_size>()),
      .shared_bytes_per_block = static_cast<int64_t>(device.get_info<info::local_mem_size>()),
      // With several sizes, the compiler chooses one for each kernel.
      .warp_size = warps.size() == 1 ? static_cast<int64_t>(warps[0]) : 1,
      .multiprocessors = device.get_info<info::max_compute_units>(),
      .memory_bytes = static_cast<int64_t>(device.get_info<info::global_mem_size>()),
      .largest_buffer = static_cast<int64_t>(device.get_info<info::max_mem_alloc_size>()),
  };
}

void list_devices(const DeviceFacts** devices, size_t* count) {
  std::vector<sycl::device> found = sycl::device::get_devices();
  const bool has_level_zero = std::ranges::any_of(found, [](const sycl::device& device) {
    return device.get_backend() == sycl::backend::ext_oneapi_level_zero;
  });
  std::erase_if(found, [&](const sycl::device& device) {
    const bool is_listed_twice =
        has_level_zero && device.is_gpu() && device.get_backend() == sycl::backend::opencl;
    return is_listed_twice || !device.has(sycl::aspect::usm_device_allocations);
  });
  std::ranges::stable_partition(found, [](const sycl::device& device) { return device.is_gpu(); });

  // Never destroyed: SYCL's own exit handlers may run first.
  static auto* const owners = new std::deque<BridgeDevice>;
  static auto* const facts = new std::vector<DeviceFacts>;
  for (const sycl::device& device : found) facts->push_back(facts_of(owners->emplace_back(device)));
  *devices = facts->data();
  *count = facts->size();
}

void allocate(BridgeDevice* owner, size_t bytes, size_t alignment, bool on_host, void** memory) {
  *memory = on_host ? sycl::aligned_alloc_host(alignment, bytes, owner->context())
                    : sycl::aligned_alloc_device(alignment, bytes, owner->device, owner->context());
}

void release(BridgeDevice* owner, void* memory) { sycl::free(memory, owner->context()); }

// Without a handler, SYCL ends the process.
void rethrow_first(const sycl::exception_list& failures) {
  if (failures.size() > 0) std::rethrow_exception(*failures.begin());
}

void open_queue(BridgeDevice* owner, BridgeQueue** queue) {
  namespace property = sycl::property::queue;
  const auto properties = owner->device.has(sycl::aspect::queue_profiling)
                              ? sycl::property_list{property::in_order(), property::enable_profiling()}
                              : sycl::property_list{property::in_order()};
  *queue = new BridgeQueue{sycl::queue(owner->context(), owner->device, rethrow_first, properties)};
}

void close_queue(BridgeQueue* queue) {
  const std::unique_ptr<BridgeQueue> closing(queue);
  closing->queue.wait();
}

void launch(BridgeQueue* queue, void (*grid)(), int64_t blocks, void* const* buffers,
            const int64_t* scalars) {
  sycl::event done;
  reinterpret_cast<GridFunction>(grid)(&queue->queue, &done, blocks, buffers, scalars);
  queue->note(done);
}

void copy(BridgeQueue* queue, void* to, const void* from, size_t bytes) {
  queue->note(queue->queue.memcpy(to, from, bytes));
}

void wait(BridgeQueue* queue) { queue->queue.wait_and_throw(); }

void start_timer(BridgeQueue* queue) { queue->first.reset(); }

void read_timer(BridgeQueue* queue, double* seconds) {
  namespace moment = sycl::info::event_profiling;
  *seconds = 0;
  if (!queue->first) return;
  const uint64_t start = queue->first->get_profiling_info<moment::command_start>();
  *seconds = 1e-9 * static_cast<double>(queue->last->get_profiling_info<moment::command_end>() - start);
}

constexpr Bridge kBridge{
    .list_devices = Guarded<list_devices>::call,
    .allocate = Guarded<allocate>::call,
    .release = Guarded<release>::call,
    .open_queue = Guarded<open_queue>::call,
    .close_queue = Guarded<close_queue>::call,
    .launch = Guarded<launch>::call,
    .copy = Guarded<copy>::call,
    .wait = Guarded<wait>::call,
    .start_timer = Guarded<start_timer>::call,
    .read_timer = Guarded<read_timer>::call,
};

}  // namespace
}  // namespace tilery::runtime::sycl_driver

const tilery::runtime::sycl_driver::Bridge* tilery_sycl_bridge_1() {
  return &tilery::runtime::sycl_driver::kBridge;
}
