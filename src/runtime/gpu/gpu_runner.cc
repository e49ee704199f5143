#include "runtime/gpu/gpu_runner.h"

#include <algorithm>

#include "runtime/arithmetic.h"
#include "runtime/failed_check.h"
#include "runtime/host_input.h"
#include "runtime/timing.h"

namespace tilery::runtime {
namespace {

// A loop that never needs a result would otherwise queue without limit, and be slow to interrupt.
constexpr int64_t kMostQueuedInLoop = 1024;

bool is_aligned(const void* address) { return reinterpret_cast<uintptr_t>(address) % kGpuAlignment == 0; }

bool is_jump(const Instruction& instruction) {
  return instruction.opcode == Opcode::Jump || instruction.opcode == Opcode::JumpUnless;
}

}  // namespace

GpuRunner::GpuRunner(const Executable& executable, std::span<int64_t> registers, std::span<void*> buffers,
                     const CallHook& hook)
    : signature_(executable.signature),
      function_(executable.function),
      kernels_(executable.kernels),
      devices_(*executable.devices),
      registers_(registers),
      buffers_(buffers),
      hook_(hook),
      has_jumps_(std::ranges::any_of(function_.code, is_jump)),
      pools_(function_.pool_count) {
  int32_t checks = 0;
  for (const CallSite& site : function_.sites) {
    first_checks_.push_back(checks);
    checks += static_cast<int32_t>(site.checks.size());
  }
  for (const DeviceSet::Member& member : devices_.members()) {
    if (member.gpu && !lane_of(member.gpu)) lanes_.emplace_back(*member.gpu);
  }
}

const DeviceSet::Member& GpuRunner::holder(int64_t buffer) const {
  return devices_.members()[device_of_buffer(function_, buffer)];
}

GpuRunner::Place GpuRunner::place_of(int64_t buffer) const {
  return {holder(buffer).gpu, static_cast<std::byte*>(buffers_[buffer])};
}

Lane* GpuRunner::lane_of(const Device* device) {
  for (Lane& lane : lanes_) {
    if (&lane.gpu() == device) return &lane;
  }
  return nullptr;
}

void GpuRunner::start(std::span<const TensorView> inputs, OutputAllocator& outputs) {
  inputs_ = inputs;
  outputs_ = &outputs;
  deliveries_.clear();
  queued_instructions_ = 0;
  traffic_ = {};
  bool shares_tensors = std::ranges::any_of(inputs, &TensorView::device);
  for (size_t i = 0; i < signature_.outputs.size(); ++i) shares_tensors |= outputs.device_of(i) != nullptr;
  for (Lane& lane : lanes_) {
    if (shares_tensors) lane.gpu().await_default_stream();
    lane.queue().start_run(!has_jumps_ && !hook_ && !outputs.observes());
  }
}

bool GpuRunner::execute(const Instruction& instruction) {
  const std::span<const int64_t> operands = instruction.operands;
  switch (instruction.opcode) {
    case Opcode::Reserve:
    case Opcode::Extend:
    case Opcode::Place: return use_pool(instruction);
    case Opcode::Input:
      if (!holder(operands[0]).gpu) return false;
      buffers_[operands[0]] = input(operands[0], inputs_[operands[1]]);
      return true;
    case Opcode::Weight:
      if (!holder(operands[0]).gpu) return false;
      buffers_[operands[0]] = devices_.weight_on(device_of_buffer(function_, operands[0]), operands[1]);
      return true;
    case Opcode::Output: buffers_[operands[0]] = output(operands); return true;
    case Opcode::Copy:
      if (!holder(operands[0]).gpu && !holder(operands[1]).gpu) return false;
      transfer(place_of(operands[0]), place_of(operands[1]), std::max<int64_t>(registers_[operands[2]], 0));
      return true;
    case Opcode::Call:
      if (devices_.members()[function_.sites[operands[0]].device].gpu) {
        call(operands);
        return true;
      }
      flush_all();  // so that the GPUs work while the host does
      return false;
    case Opcode::Jump: bound_queued_work(); return false;
    default: return false;
  }
}

bool GpuRunner::use_pool(const Instruction& instruction) {
  const std::span<const int64_t> operands = instruction.operands;
  const int64_t number = operands[instruction.opcode == Opcode::Place ? 1 : 0];
  const DeviceSet::Member& member = devices_.members()[device_of_pool(function_, number)];
  if (!member.gpu) return false;
  GpuPool& pool = pools_[number];
  const int64_t bytes = registers_[operands.back()];
  if (instruction.opcode == Opcode::Reserve) {
    lane_of(member.gpu)->reserve(pool, to_size(bytes), member.scope);
  } else if (instruction.opcode == Opcode::Extend) {
    lane_of(member.gpu)->extend(pool, to_size(bytes), member.scope);
  } else {
    if (static_cast<uint64_t>(bytes) > pool.capacity)
      throw invalid_model("the plan places a buffer outside its pool");
    buffers_[operands[0]] = pool.memory.get() + bytes;
  }
  return true;
}

std::byte* GpuRunner::input(int64_t buffer, const TensorView& given) {
  const size_t bytes = byte_count(given.dtype, given.shape);
  if (bytes == 0) return nullptr;
  const DeviceSet::Member& member = holder(buffer);
  // Only the host can make booleans 0 or 1.
  const bool is_there = given.device == member.gpu && given.dtype != DType::Bool && is_plain(given);
  if (is_there && is_aligned(given.data)) return static_cast<std::byte*>(given.data);

  Staging& staging = stagings_[buffer];
  const Place from = is_there ? Place{given.device, static_cast<std::byte*>(given.data)}
                              : Place{nullptr, input_on_host(given, staging.on_host)};
  std::byte* address = lane_of(member.gpu)->reserve(staging.on_gpu, bytes, member.scope);
  transfer({member.gpu, address}, from, bytes);
  return address;
}

std::byte* GpuRunner::output(std::span<const int64_t> operands) {
  const size_t index = operands[1];
  numbers_.clear();
  for (const int64_t size : operands.subspan(2)) numbers_.push_back(registers_[size]);
  auto* given = static_cast<std::byte*>(outputs_->allocate(index, numbers_));
  const Place callers{outputs_->device_of(index), given};
  const DeviceSet::Member& member = holder(operands[0]);
  const size_t bytes = byte_count(signature_.outputs[index].dtype, numbers_);
  if (bytes == 0 && member.gpu) return nullptr;
  if (callers.device == member.gpu && (!member.gpu || is_aligned(given))) return given;

  Staging& staging = stagings_[operands[0]];
  std::byte* address = member.gpu ? lane_of(member.gpu)->reserve(staging.on_gpu, bytes, member.scope)
                                  : staging.on_host.reserve(bytes);
  deliveries_.push_back({callers, {member.gpu, address}, bytes});
  return address;
}

void GpuRunner::call(std::span<const int64_t> operands) {
  const size_t number = operands[0];
  const CallSite& site = function_.sites[number];
  Lane& lane = *lane_of(devices_.members()[site.device].gpu);
  arguments_.clear();
  for (const int64_t buffer : operands.subspan(2, site.buffer_count)) arguments_.push_back(buffers_[buffer]);
  const std::span<const int64_t> sizes = operands.subspan(2 + site.buffer_count);
  const auto launch = [&] {
    if (site.is_external) return call_external(site, sizes, lane);
    launch_grids(number, sizes, lane);
  };
  if (hook_) {
    const QueuedKernel queued{lane.queue().flush(), launch};
    hook_({.site = number, .buffers = arguments_, .registers = registers_, .on_gpu = &queued});
  } else {
    launch();
  }
  ++queued_instructions_;
  if (outputs_->observes()) observe(site);
}

// The operands are the registers of the kernel's dims, and of each launch's blocks.
void GpuRunner::launch_grids(size_t site_number, std::span<const int64_t> operands, Lane& lane) {
  const CallSite& site = function_.sites[site_number];
  const std::vector<Launch>& launches = devices_.plan().kernels[site.kernel].launches;
  const size_t dims = operands.size() - launches.size();
  numbers_.clear();
  for (const int64_t dim : operands.first(dims)) numbers_.push_back(registers_[dim]);
  numbers_.push_back(first_checks_[site_number]);
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch& launch = launches[i];
    const int64_t blocks = registers_[operands[dims + i]];
    if (blocks <= 0) continue;
    grid_buffers_.clear();
    for (const int64_t position : launch.buffers) grid_buffers_.push_back(arguments_[position]);
    if (launch.has_checks) grid_buffers_.push_back(lane.check_word());
    lane.queue().launch(*devices_.members()[site.device].loaded, launch.grid, blocks, grid_buffers_,
                        std::span(numbers_).first(launch.has_checks ? dims + 1 : dims));
  }
}

void GpuRunner::call_external(const CallSite& site, std::span<const int64_t> dims, Lane& lane) {
  numbers_.clear();
  for (const int64_t dim : dims) numbers_.push_back(registers_[dim]);
  Stream& stream = lane.queue().flush();
  if (const int32_t status = stream.lend(kernels_[site.kernel], arguments_.data(), numbers_.data()))
    throw failure_of(site, status);
}

void GpuRunner::observe(const CallSite& site) {
  for (const CallResult& result : site.results) {
    const size_t bytes = to_size(registers_[result.bytes]);
    std::byte* copy = in_transit_.reserve(bytes);
    transfer({nullptr, copy}, place_of(result.buffer), bytes);
    outputs_->observe(site, static_cast<DType>(result.dtype), {copy, bytes});
  }
}

void GpuRunner::bound_queued_work() {
  if (queued_instructions_ >= kMostQueuedInLoop) wait_for_all();
}

// At least one of the two is not on the host.
void GpuRunner::transfer(const Place& to, const Place& from, size_t bytes) {
  if (bytes == 0) return;
  ++queued_instructions_;
  if (to.device == from.device) {
    if (to.address != from.address) lane_of(to.device)->queue().flush().copy(to.address, from.address, bytes);
    return;
  }
  ++traffic_.copies;
  traffic_.bytes += static_cast<int64_t>(bytes);
  if (!hook_) return cross(to, from, bytes);
  wait_for_all();
  const double start = wall_clock().now();
  cross(to, from, bytes);
  wait_for_all();
  traffic_.seconds += wall_clock().now() - start;
}

void GpuRunner::cross(const Place& to, const Place& from, size_t bytes) {
  std::byte* on_host = from.address;
  if (from.device) {
    on_host = to.device ? in_transit_.reserve(bytes) : to.address;
    flush_all();
    Lane& source = *lane_of(from.device);
    throw_if_failed(source);
    source.queue().flush().download(on_host, from.address, bytes);
  }
  if (!to.device) return;
  if (Lane* target = lane_of(to.device)) return target->queue().flush().upload(to.address, on_host, bytes);
  to.device->upload(to.address, on_host, bytes);
}

void GpuRunner::flush_all() {
  for (Lane& lane : lanes_) lane.queue().flush();
}

void GpuRunner::wait_for_all() {
  flush_all();
  for (Lane& lane : lanes_) {
    throw_if_failed(lane);
    lane.queue().flush().synchronize();
  }
  queued_instructions_ = 0;
}

void GpuRunner::throw_if_failed(Lane& lane) const {
  if (const auto number = lane.take_failed_check()) throw failure_numbered(*number);
}

Error GpuRunner::failure_numbered(int32_t number) const {
  if (number < 0) return internal_error("a grid reported the unknown check {}", number);
  // The last with that first number, since the sites before it have no checks.
  const size_t site = std::ranges::upper_bound(first_checks_, number) - first_checks_.begin() - 1;
  return failure_of(function_.sites[site], number - first_checks_[site] + 1);
}

void GpuRunner::finish() {
  for (const Delivery& delivery : deliveries_) transfer(delivery.to, delivery.from, delivery.bytes);
  wait_for_all();
}

void GpuRunner::abandon() {
  std::optional<int32_t> earliest;
  for (Lane& lane : lanes_) {
    try {
      lane.queue().flush().synchronize();
      if (const auto number = lane.take_failed_check())
        earliest = std::min(*number, earliest.value_or(*number));
    } catch (const Error&) {
      continue;  // a driver that has failed once goes on failing, and its first message says most
    }
  }
  if (earliest) throw failure_numbered(*earliest);
}

}  // namespace tilery::runtime
