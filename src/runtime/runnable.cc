#include "runtime/runnable.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

class NewOutputs final : public OutputAllocator {
 public:
  NewOutputs(const Signature& signature, const std::function<void()>& poll,
             const Runnable::Observer& observer)
      : tensors(signature.outputs.size()), signature_(signature), poll_(poll), observer_(observer) {}

  void poll() override {
    if (poll_) poll_();
  }
  bool observes() const override { return observer_ != nullptr; }
  void observe(const CallSite& site, DType dtype, Bytes result) override { observer_(site, dtype, result); }

  void* allocate(size_t output, std::span<const int64_t> shape) override {
    tensors[output] = Tensor(signature_.outputs[output].dtype, shape);
    return tensors[output].bytes().data();
  }

  std::vector<Tensor> tensors;

 private:
  const Signature& signature_;
  const std::function<void()>& poll_;
  const Runnable::Observer& observer_;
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
  const Device* device_of(size_t output) const override { return outputs_[output].device; }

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

std::vector<size_t> Runnable::match_inputs(std::span<const std::string_view> names) const {
  const std::vector<TensorInfo>& inputs = signature().inputs;
  const auto refuse = [&](std::string_view problem) {
    const auto name = [](const TensorInfo& input) { return in_quotes(input.name); };
    return invalid_input("{}; the model takes {}", problem,
                         inputs.empty() ? "no inputs" : comma_list(inputs, name));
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

std::vector<Tensor> Runnable::run(std::span<const TensorView> inputs, const std::function<void()>& poll,
                                  const Observer& observer) const {
  NewOutputs outputs(signature(), poll, observer);
  run_with(inputs, outputs);
  return std::move(outputs.tensors);
}

void Runnable::run_into(std::span<const TensorView> inputs, std::span<const TensorView> outputs) const {
  if (outputs.size() != signature().outputs.size()) {
    throw invalid_input("the model has {} outputs, but was given memory for {}", signature().outputs.size(),
                        outputs.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].device || outputs[i].device == &device()) continue;
    throw invalid_input("the memory for output '{}' is on {}, but the model runs on {}",
                        signature().outputs[i].name, outputs[i].device->name(), device().name());
  }
  CallersOutputs allocator(signature(), inputs, outputs);
  run_with(inputs, allocator);
}

}  // namespace tilery::runtime
