#include "runtime/vm.h"

#include <algorithm>
#include <cstring>

#include "runtime/arithmetic.h"
#include "runtime/failed_check.h"
#include "runtime/gpu/gpu_runner.h"
#include "runtime/host_input.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

constexpr int64_t kUnbound = -1;

std::string_view first_input_with(const Signature& signature, size_t dimension) {
  for (const TensorInfo& input : signature.inputs) {
    if (std::ranges::count(input.shape, dimension, &Extent::dimension) > 0) return input.name;
  }
  return "";
}

std::string range_text(const Dimension& dimension) {
  if (dimension.max == INT64_MAX) return fmt::format("at least {}", dimension.min);
  return fmt::format("from {} to {}", dimension.min, dimension.max);
}

}  // namespace

Vm::Vm(const Executable& executable, ThreadPool& threads)
    : executable_(executable),
      context_(threads),
      registers_(executable.function.register_count),
      buffers_(executable.function.buffer_count),
      pools_(executable.function.pool_count),
      input_copies_(executable.signature.inputs.size()) {
  size_t most_operands = 0;
  for (const Instruction& instruction : executable.function.code) {
    most_operands = std::max(most_operands, instruction.operands.size());
  }
  arguments_.resize(most_operands);
  values_.resize(most_operands);

  if (!executable.devices) return;
  for (int64_t pool = 0; pool < executable.function.pool_count; ++pool) {
    const DeviceSet::Member& holder =
        executable.devices->members()[device_of_pool(executable.function, pool)];
    // The host's other scope is huge pages, which any pool of this size has.
    if (!holder.gpu && holder.scope != kGlobalScope) pools_[pool].reserve(MemoryPool::kHugePage);
  }
  if (executable.devices->has_gpus())
    gpus_ = std::make_unique<GpuRunner>(executable, registers_, buffers_, hook_);
}

Vm::~Vm() = default;

Traffic Vm::traffic() const { return gpus_ ? gpus_->traffic() : Traffic(); }

void Vm::run(std::span<const TensorView> inputs, OutputAllocator& outputs) {
  const Signature& signature = executable_.signature;
  if (inputs.size() != signature.inputs.size()) {
    throw invalid_input("the model takes {} inputs, but was given {}", signature.inputs.size(),
                        inputs.size());
  }
  std::fill_n(registers_.begin(), signature.dimensions.size(), kUnbound);
  for (size_t i = 0; i < inputs.size(); ++i) check_input(inputs, i);
  if (gpus_) return run_with_gpus(inputs, outputs);
  const std::vector<Instruction>& code = executable_.function.code;
  for (next_ = 0; next_ < code.size();) execute(code[next_++], inputs, outputs);
}

void Vm::run_with_gpus(std::span<const TensorView> inputs, OutputAllocator& outputs) {
  const std::vector<Instruction>& code = executable_.function.code;
  gpus_->start(inputs, outputs);
  try {
    for (next_ = 0; next_ < code.size();) {
      const Instruction& instruction = code[next_++];
      if (!gpus_->execute(instruction)) execute(instruction, inputs, outputs);
    }
    gpus_->finish();
  } catch (...) {
    gpus_->abandon();
    throw;
  }
}

// Also binds the dimensions that the input's shape decides.
void Vm::check_input(std::span<const TensorView> inputs, size_t index) {
  const Signature& signature = executable_.signature;
  const TensorInfo& expected = signature.inputs[index];
  const TensorView& input = inputs[index];
  const auto misshapen = [&](std::string_view reason) {
    return invalid_input("input '{}' has shape {}, but {}", expected.name, shape_text(input.shape), reason);
  };
  const auto not_as_declared = [&] { return misshapen("the model takes " + to_string(expected.shape)); };

  if (input.dtype != expected.dtype) {
    throw invalid_input("input '{}' has type {}, but the model takes {}", expected.name, name_of(input.dtype),
                        name_of(expected.dtype));
  }
  if (input.shape.size() != expected.shape.size()) throw not_as_declared();
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    const Extent& extent = expected.shape[axis];
    const int64_t size = input.shape[axis];
    if (extent.fixed && size != *extent.fixed) throw not_as_declared();
    if (!extent.dimension) continue;

    const Dimension& dimension = signature.dimensions[*extent.dimension];
    int64_t& bound = registers_[*extent.dimension];
    if (size < dimension.min || size > dimension.max) {
      throw misshapen(fmt::format("its dimension '{}' must be {}", dimension.name, range_text(dimension)));
    }
    if (bound != kUnbound && bound != size) {
      throw misshapen(fmt::format("input '{}' makes the dimension '{}' {}",
                                  first_input_with(signature, *extent.dimension), dimension.name, bound));
    }
    bound = size;
  }
  if (byte_count(input.dtype, input.shape) > 0 && !input.data)
    throw invalid_input("input '{}' has no data", expected.name);
}

void Vm::execute(const Instruction& instruction, std::span<const TensorView> inputs,
                 OutputAllocator& outputs) {
  const std::span<const int64_t> operands = instruction.operands;
  const auto value = [&](size_t i) -> int64_t& { return registers_[operands[i]]; };
  const auto buffer = [&](size_t i) -> void*& { return buffers_[operands[i]]; };
  switch (instruction.opcode) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::FloorDiv:
    case Opcode::FloorMod:
    case Opcode::Min:
    case Opcode::Max:
    case Opcode::Equal:
    case Opcode::Less:
    case Opcode::LessEqual:
    case Opcode::And:
    case Opcode::Or:
    case Opcode::Xor: {
      const auto result = evaluate(instruction.opcode, value(1), value(2));
      if (!result)
        throw invalid_input("the inputs are too large: a size computed from their shapes overflows");
      value(0) = *result;
      break;
    }
    case Opcode::Constant: value(0) = operands[1]; break;
    case Opcode::Select: value(0) = value(1) ? value(2) : value(3); break;
    case Opcode::InputSize: value(0) = inputs[operands[1]].shape[operands[2]]; break;
    case Opcode::Assert:
      if (!value(0)) throw invalid_input("{}", executable_.function.messages[operands[1]]);
      break;
    case Opcode::Reserve: pools_[operands[0]].reserve(to_size(value(1))); break;
    case Opcode::Place: {
      const MemoryPool& pool = pools_[operands[1]];
      if (static_cast<uint64_t>(value(2)) > pool.capacity())
        throw invalid_model("the plan places a buffer outside its pool");
      buffer(0) = pool.data() + value(2);
      break;
    }
    case Opcode::Input: buffer(0) = input_on_host(inputs[operands[1]], input_copies_[operands[1]]); break;
    case Opcode::Weight: buffer(0) = const_cast<std::byte*>(executable_.weights[operands[1]]); break;
    case Opcode::Output: buffer(0) = outputs.allocate(operands[1], values_of(operands.subspan(2))); break;
    case Opcode::Copy:
      if (value(2) > 0) std::memcpy(buffer(0), buffer(1), value(2));
      break;
    case Opcode::Call: call(instruction, outputs); break;
    case Opcode::Load: value(0) = static_cast<const int64_t*>(buffer(1))[operands[2]]; break;
    case Opcode::Move: value(0) = value(1); break;
    case Opcode::Bind: buffer(0) = buffer(1); break;
    case Opcode::Extend: pools_[operands[0]].extend(to_size(value(1))); break;
    case Opcode::Jump:
      if (operands[0] < next_) outputs.poll();
      next_ = operands[0];
      break;
    case Opcode::JumpUnless:
      if (!value(0)) next_ = operands[1];
      break;
  }
}

void Vm::call(const Instruction& instruction, OutputAllocator& outputs) {
  const std::span<const int64_t> operands = instruction.operands;
  const CallSite& site = executable_.function.sites[operands[0]];
  for (int64_t i = 0; i < site.buffer_count; ++i) arguments_[i] = buffers_[operands[2 + i]];
  const int64_t* dims = values_of(operands.subspan(2 + site.buffer_count)).data();
  const KernelContext* context = context_.with_scratch(to_size(registers_[operands[1]]));
  const PendingCall pending{static_cast<size_t>(operands[0]),
                            executable_.kernels[site.kernel],
                            std::span(arguments_).first(site.buffer_count),
                            dims,
                            context,
                            registers_};
  if (const int32_t status = hook_ ? hook_(pending) : pending.make()) throw failure_of(site, status);
  if (!outputs.observes()) return;
  for (const CallResult& result : site.results) {
    outputs.observe(site, static_cast<DType>(result.dtype),
                    {static_cast<const std::byte*>(buffers_[result.buffer]),
                     static_cast<size_t>(registers_[result.bytes])});
  }
}

std::span<const int64_t> Vm::values_of(std::span<const int64_t> registers) {
  for (size_t i = 0; i < registers.size(); ++i) values_[i] = registers_[registers[i]];
  return {values_.data(), registers.size()};
}

}  // namespace tilery::runtime
