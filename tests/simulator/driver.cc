#include "simulator/driver.h"

#include <cstdio>
#include <cstring>
#include <utility>

#include "simulator/ptx_machine.h"

namespace tilery::simulator {

thread_local std::vector<int> Driver::device_stack;

extern "C" [[gnu::visibility("default")]] Controls* simulator_controls() {
  return &Driver::instance().controls;
}

Driver::Driver() {
  controls.count_objects = [this] {
    size_t count = objects_.size();
    for (const auto& [device, memory] : memories_) count += memory.allocation_count();
    return count;
  };
  controls.current_device = [] { return device_stack.empty() ? -1 : device_stack.back(); };
}

Driver& Driver::instance() {
  static auto* const driver = new Driver;  // for exit handlers too
  return *driver;
}

int Driver::call(const char* symbol, const std::function<void(Driver&)>& body) {
  Driver& driver = instance();
  const std::lock_guard lock(driver.mutex_);
  ++driver.controls.calls[symbol];
  if (const int status = driver.controls.interfere ? driver.controls.interfere(symbol) : 0) return status;
  try {
    body(driver);
    return 0;
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const Fault& fault) {
    driver.controls.fault = fault.what();
    std::fprintf(stderr, "the simulated GPU faulted: %s\n", fault.what());
    return kIllegalAddress.status;
  }
}

void Driver::init(unsigned flags) {
  if (flags != 0) throw Refusal(kInvalidValue);
  if (controls.device_count == 0) throw Refusal(kNoDevice);
  is_initialized_ = true;
}

int Driver::checked_device(int device) const {
  if (!is_initialized_) throw Refusal(kNotInitialized);
  if (device < 0 || device >= controls.device_count) throw Refusal(kInvalidDevice);
  return device;
}

int Driver::current_device() const {
  if (device_stack.empty()) throw Refusal(kInvalidContext);
  return device_stack.back();
}

void* Driver::allocate(size_t bytes, bool is_pinned) {
  GlobalMemory& memory = memories_[current_device()];
  if (bytes == 0) throw Refusal(kInvalidValue);
  if (memory.used_bytes() + bytes >= kMemoryBytes) throw Refusal(kOutOfMemory);
  return memory.allocate(bytes, is_pinned);
}

void Driver::release(void* address, bool is_pinned) {
  if (!memories_[current_device()].release(address, is_pinned)) throw Refusal(kInvalidValue);
}

Handle Driver::load_module(const char* image, std::map<int, void*> options) {
  constexpr int kErrorLog = 5, kErrorLogSize = 6;
  if (std::string_view(image).starts_with("\177ELF")) throw Refusal(kNoBinaryForGpu);
  try {
    std::map<std::string, Kernel> kernels = parse_ptx(image);
    auto* module = create<Module>();
    module->kernels = std::move(kernels);
    return module;
  } catch (const std::exception& error) {
    std::snprintf(static_cast<char*>(options[kErrorLog]), reinterpret_cast<size_t>(options[kErrorLogSize]),
                  "ptxas fatal: %s", error.what());
    throw Refusal(kInvalidPtx);
  }
}

Handle Driver::find_function(Handle module, const char* name) {
  std::map<std::string, Kernel>& kernels = find<Module>(module).kernels;
  if (!kernels.contains(name)) throw Refusal(kNotFound);
  return &kernels[name];
}

const Kernel& Driver::kernel_of(Handle function) const {
  for (const auto& [handle, object] : objects_) {
    const auto* module = dynamic_cast<const Module*>(object.get());
    if (!module || module->device != current_device()) continue;
    for (const auto& [name, kernel] : module->kernels) {
      if (&kernel == function) return kernel;
    }
  }
  throw Refusal(kInvalidHandle);
}

void Driver::enqueue(Handle stream, const std::function<void()>& action) {
  auto& queue = find<Stream>(stream);
  if (!controls.fault.empty()) throw Refusal(kIllegalAddress);
  if (queue.is_capture_spoilt) throw Refusal(kCaptureInvalidated);
  (queue.captured ? *queue.captured : queue.queued).push_back(action);
}

void Driver::launch(Handle function, std::array<unsigned, 3> blocks, std::array<unsigned, 3> threads,
                    Handle stream, void** arguments) {
  const Kernel& kernel = kernel_of(function);
  if (blocks[0] == 0 || blocks[0] > INT32_MAX || threads[0] == 0 || threads[0] > kernel.most_threads ||
      blocks[1] * blocks[2] * threads[1] * threads[2] != 1) {
    throw Refusal(kInvalidValue);
  }
  std::vector<uint64_t> values(kernel.parameter_count);
  for (size_t i = 0; i < values.size(); ++i) std::memcpy(&values[i], arguments[i], sizeof(uint64_t));
  enqueue(stream, [=, this] {
    run_grid(kernel_of(function), blocks[0], threads[0], values, memories_[current_device()]);
    ++clock_;
  });
}

void Driver::copy(void* to, const void* from, size_t bytes, Handle stream) {
  enqueue(stream, [=, this] {
    const GlobalMemory& memory = memories_[current_device()];
    const auto contents = [&](const void* pointer) {
      const auto address = reinterpret_cast<uint64_t>(pointer);
      return memory.holds(address) ? memory.find(address, bytes) : const_cast<void*>(pointer);
    };
    std::memcpy(contents(to), contents(from), bytes);
  });
}

void Driver::fill(void* to, unsigned char byte, size_t bytes, Handle stream) {
  enqueue(stream, [=, this] { std::memset(contents_of(to, bytes), byte, bytes); });
}

void Driver::launch_on_host(void (*function)(void*), void* argument, Handle stream) {
  enqueue(stream, [=, this] {
    function(argument);
    ++clock_;
  });
}

void* Driver::contents_of(const void* address, size_t bytes) {
  return memories_[current_device()].find(reinterpret_cast<uint64_t>(address), bytes);
}

Handle Driver::create_stream(unsigned flags) {
  constexpr unsigned kNonBlocking = 1;
  if (flags != kNonBlocking) throw Refusal(kInvalidValue);
  return create<Stream>();
}

void Driver::synchronize(Handle stream) {
  current_device();
  if (!stream) return;  // the default stream, which has no work
  auto& queue = find<Stream>(stream);
  if (queue.captured) {
    queue.is_capture_spoilt = true;
    throw Refusal(kCaptureUnsupported);
  }
  const Work work = std::exchange(queue.queued, {});
  if (!controls.fault.empty()) throw Refusal(kIllegalAddress);
  for (const auto& action : work) action();
}

Handle Driver::create_event() { return create<Event>(); }

void Driver::record_event(Handle event, Handle stream) {
  find<Event>(event).time.reset();
  enqueue(stream, [=, this] { find<Event>(event).time = clock_; });
}

float Driver::milliseconds_between(Handle start, Handle end) {
  const std::optional<float> first = find<Event>(start).time, last = find<Event>(end).time;
  if (!first || !last) throw Refusal(kNotReady);
  return *last - *first;
}

void Driver::begin_capture(Handle stream, int mode) {
  constexpr int kRelaxed = 2;
  auto& queue = find<Stream>(stream);
  if (queue.captured || mode != kRelaxed) throw Refusal(kInvalidValue);
  queue.captured.emplace();
}

Handle Driver::end_capture(Handle stream) {
  auto& queue = find<Stream>(stream);
  std::optional<Work> work = std::exchange(queue.captured, {});
  if (!work) throw Refusal(kInvalidValue);
  if (std::exchange(queue.is_capture_spoilt, false)) throw Refusal(kCaptureInvalidated);
  auto* graph = create<Graph>();
  graph->work = std::move(*work);
  return graph;
}

Handle Driver::instantiate(Handle graph) {
  const Work& work = find<Graph>(graph).work;
  auto* instance = create<Instance>();
  instance->work = work;
  return instance;
}

void Driver::launch_instance(Handle instance, Handle stream) {
  for (const auto& action : find<Instance>(instance).work) enqueue(stream, action);
}

}  // namespace tilery::simulator
