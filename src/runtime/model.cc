#include "runtime/model.h"

#include <sys/mman.h>

#include <algorithm>

#include "runtime/cpu_count.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

// Up to this size, mapping all the pages at load is cheaper than faulting them in during the first run.
constexpr size_t kPopulateLimit = size_t{1} << 30;

std::shared_ptr<ThreadPool> pool_for(const LoadOptions& options) {
  if (options.threads == 0 && options.spin) return ThreadPool::shared();
  return std::make_shared<ThreadPool>(options.threads != 0 ? options.threads : usable_cpu_count(),
                                      options.spin);
}

class NewOutputs final : public OutputAllocator {
 public:
  NewOutputs(const Signature& signature, const std::function<void()>& poll)
      : tensors(signature.outputs.size()), signature_(signature), poll_(poll) {}

  void poll() override {
    if (poll_) poll_();
  }

  void* allocate(size_t output, std::span<const int64_t> shape) override {
    tensors[output] = Tensor(signature_.outputs[output].dtype, shape);
    return tensors[output].bytes().data();
  }

  std::vector<Tensor> tensors;

 private:
  const Signature& signature_;
  const std::function<void()>& poll_;
};

class CallersOutputs final : public OutputAllocator {
 public:
  CallersOutputs(const Signature& signature, std::span<const TensorView> inputs,
                 std::span<const TensorView> outputs)
      : signature_(signature), inputs_(inputs), outputs_(outputs) {}

  void* allocate(size_t output, std::span<const int64_t> shape) override {
    check_output_memory(signature_.outputs[output], shape, outputs_[output], inputs_, outputs_.first(output));
    return outputs_[output].data;
  }

 private:
  const Signature& signature_;
  std::span<const TensorView> inputs_;
  std::span<const TensorView> outputs_;
};

}  // namespace

void check_output_memory(const TensorInfo& output, std::span<const int64_t> shape, const TensorView& given,
                         std::span<const TensorView> inputs, std::span<const TensorView> other_outputs) {
  if (given.dtype != output.dtype || !std::ranges::equal(given.shape, shape)) {
    throw invalid_input("output '{}' is {}{}, but the memory given for it is {}{}", output.name,
                        name_of(output.dtype), shape_text(shape), name_of(given.dtype),
                        shape_text(given.shape));
  }
  if (!is_plain(given) || (!given.data && byte_count(output.dtype, shape) > 0)) {
    throw invalid_input("the memory for output '{}' must be dense, row-major and aligned for its type",
                        output.name);
  }
  const auto meets = [&](const TensorView& other) { return overlap(given, other); };
  if (std::ranges::any_of(inputs, meets) || std::ranges::any_of(other_outputs, meets))
    throw invalid_input("the memory for output '{}' overlaps an input or another output", output.name);
}

Model::Model(std::shared_ptr<const Artifact> artifact, const LoadOptions& options)
    : artifact_(std::move(artifact)),
      variant_(artifact_->best_variant()),
      device_(options.device.empty() ? cpu() : device_named(options.device)),
      threads_(pool_for(options)),
      late_weights_(manifest().late_weights, options.weights, options.verify_weights),
      library_(artifact_->code(variant_)) {
  if (options.verify_weights) artifact_->verify_weights();
  for (const Kernel& kernel : artifact_->plan(variant_).kernels)
    kernels_.push_back(library_.find(kernel.symbol));
  map_weights();
}

Model::~Model() {
  for (const auto& slot : idle_vms_) delete slot.load();
}

void Model::map_weights() {
  std::vector<Bytes> weights = artifact_->weights();
  for (size_t i = 0; i < manifest().late_weights.size(); ++i)
    weights[manifest().late_weights[i].index] = late_weights_.contents()[i];
  for (const Bytes weight : weights) {
    if (reinterpret_cast<uintptr_t>(weight.data()) % kBufferAlignment != 0) {
      throw invalid_model(
          "the artifact's weights are not aligned; it may have been unpacked and zipped again");
    }
    weights_.push_back(weight.data());
  }
  // Both are hints, which an older system may refuse.
  const Bytes file = artifact_->bytes();
  void* address = const_cast<std::byte*>(file.data());
  madvise(address, file.size(), MADV_HUGEPAGE);
#ifdef MADV_POPULATE_READ
  if (file.size() <= kPopulateLimit) madvise(address, file.size(), MADV_POPULATE_READ);
#endif
}

std::vector<size_t> Model::match_inputs(std::span<const std::string_view> names) const {
  const std::vector<TensorInfo>& inputs = signature().inputs;
  const auto refuse = [&](std::string_view problem) {
    const auto in_quotes = [](const TensorInfo& input) { return fmt::format("'{}'", input.name); };
    return invalid_input("{}; the model takes {}", problem,
                         inputs.empty() ? "no inputs" : comma_list(inputs, in_quotes));
  };
  std::vector<size_t> positions(inputs.size(), names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const auto input = std::ranges::find(inputs, names[i], &TensorInfo::name);
    if (input == inputs.end()) throw refuse(fmt::format("there is no input '{}'", names[i]));
    size_t& position = positions[input - inputs.begin()];
    if (position != names.size()) throw invalid_input("input '{}' is given twice", names[i]);
    position = i;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (positions[i] == names.size()) throw refuse(fmt::format("input '{}' is missing", inputs[i].name));
  }
  return positions;
}

std::vector<Tensor> Model::run(std::span<const TensorView> inputs, const std::function<void()>& poll) const {
  NewOutputs outputs(signature(), poll);
  run(inputs, outputs);
  return std::move(outputs.tensors);
}

void Model::run_into(std::span<const TensorView> inputs, std::span<const TensorView> outputs) const {
  if (outputs.size() != signature().outputs.size()) {
    throw invalid_input("the model has {} outputs, but was given memory for {}", signature().outputs.size(),
                        outputs.size());
  }
  CallersOutputs allocator(signature(), inputs, outputs);
  run(inputs, allocator);
}

// After a failure the VM is dropped, and with it any memory that an oversized input made it reserve.
void Model::run(std::span<const TensorView> inputs, OutputAllocator& outputs) const {
  std::unique_ptr<Vm> vm = take_vm();
  vm->run(inputs, outputs);
  put_back(std::move(vm));
}

std::unique_ptr<Vm> Model::take_vm() const {
  for (auto& slot : idle_vms_) {
    if (!slot.load(std::memory_order_relaxed)) continue;
    if (Vm* vm = slot.exchange(nullptr)) return std::unique_ptr<Vm>(vm);
  }
  return std::make_unique<Vm>(executable(), *threads_);
}

Executable Model::executable() const {
  return {signature(), artifact_->plan(variant_).functions.front(), kernels_, weights_};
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
