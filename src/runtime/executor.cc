#include "runtime/executor.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

Error no_such(std::string_view role, std::string_view key, const std::vector<TensorInfo>& tensors) {
  const auto name = [](const TensorInfo& tensor) { return in_quotes(tensor.name); };
  return invalid_input("there is no {} {}; the model has {}", role, key,
                       tensors.empty() ? "none" : comma_list(tensors, name));
}

size_t index_of(std::string_view role, std::string_view name, const std::vector<TensorInfo>& tensors) {
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  if (found == tensors.end()) throw no_such(role, fmt::format("'{}'", name), tensors);
  return found - tensors.begin();
}

const TensorInfo& info_at(std::string_view role, size_t index, const std::vector<TensorInfo>& tensors) {
  if (index >= tensors.size()) throw no_such(role, std::to_string(index), tensors);
  return tensors[index];
}

}  // namespace

class Executor::Allocator final : public OutputAllocator {
 public:
  Allocator(Executor& executor, const std::function<void()>& poll) : executor_(executor), poll_(poll) {}

  void poll() override {
    if (poll_) poll_();
  }

  void* allocate(size_t output, std::span<const int64_t> shape) override {
    const TensorInfo& info = executor_.output_info(output);
    Slot& slot = executor_.outputs_[output];
    const std::optional<Tensor>& destination = executor_.destinations_[output];
    if (!destination) {
      if (!slot.can_reuse(shape)) slot = {Tensor(info.dtype, shape, executor_.model_->device())};
      return slot.value->bytes().data();
    }
    check_output_memory(info, shape, destination->view(), executor_.input_views_,
                        executor_.destination_views_);
    executor_.destination_views_.push_back(destination->view());
    slot.borrow(*destination);
    return destination->bytes().data();
  }
  const Device* device_of(size_t) const override { return unless_host(executor_.model_->device()); }

 private:
  Executor& executor_;
  const std::function<void()>& poll_;
};

bool Executor::Slot::can_reuse(std::span<const int64_t> shape) const {
  return value && !is_borrowed && !value->is_shared() && std::ranges::equal(value->shape(), shape);
}

// The source may be a part of the present value, so that is dropped only after the copy.
template <class Source>
void Executor::Slot::assign(const Source& source, const TensorView& layout, const Device& device) {
  if (can_reuse(layout.shape)) return value->copy_from(source);
  Tensor fresh(layout.dtype, layout.shape, device);
  fresh.copy_from(source);
  *this = {std::move(fresh)};
}

void Executor::Slot::borrow(const Tensor& tensor) {
  value = tensor;
  is_borrowed = true;
}

Executor::Executor(std::shared_ptr<const Runnable> model)
    : model_(std::move(model)),
      inputs_(model_->signature().inputs.size()),
      outputs_(model_->signature().outputs.size()),
      destinations_(outputs_.size()) {}

size_t Executor::input_index(std::string_view name) const {
  return index_of("input", name, model_->signature().inputs);
}

size_t Executor::output_index(std::string_view name) const {
  return index_of("output", name, model_->signature().outputs);
}

const TensorInfo& Executor::input_info(size_t index) const {
  return info_at("input", index, model_->signature().inputs);
}

const TensorInfo& Executor::output_info(size_t index) const {
  return info_at("output", index, model_->signature().outputs);
}

// What one tensor shows alone. Whether sizes agree between tensors waits for the run, since they change in
// turn.
void Executor::check_fits(std::string_view role, const TensorInfo& info, const TensorView& given) const {
  const auto refuse = [&](std::string_view detail) {
    return invalid_input("{} '{}' is {}{}{}, but was given {}{}", role, info.name, name_of(info.dtype),
                         to_string(info.shape), detail, name_of(given.dtype), shape_text(given.shape));
  };
  if (given.dtype != info.dtype || given.shape.size() != info.shape.size()) throw refuse("");
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    const Extent& extent = info.shape[axis];
    const int64_t size = given.shape[axis];
    if (extent.fixed && size != *extent.fixed) throw refuse("");
    if (!extent.dimension) continue;
    const Dimension& dimension = model_->signature().dimensions[*extent.dimension];
    if (size < dimension.min)
      throw refuse(fmt::format(" with '{}' at least {}", dimension.name, dimension.min));
    if (size > dimension.max)
      throw refuse(fmt::format(" with '{}' at most {}", dimension.name, dimension.max));
  }
  if (!given.data && byte_count(given.dtype, given.shape) > 0)
    throw invalid_input("{} '{}' has no data", role, info.name);
}

void Executor::check_usable_in_place(std::string_view role, const TensorInfo& info,
                                     const Tensor& given) const {
  check_fits(role, info, given.view());
  if (&given.device() != &model_->device()) {
    throw invalid_input("the memory for {} '{}' is on {}, but the model runs on {}", role, info.name,
                        given.device().name(), model_->device().name());
  }
}

void Executor::set_input(size_t index, const TensorView& host) {
  check_fits("input", input_info(index), host);
  inputs_[index].assign(host, host, model_->device());
}

void Executor::set_input(size_t index, const Tensor& tensor) {
  check_fits("input", input_info(index), tensor.view());
  inputs_[index].assign(tensor, tensor.view(), model_->device());
}

void Executor::set_input_zero_copy(size_t index, const Tensor& tensor) {
  check_usable_in_place("input", input_info(index), tensor);
  inputs_[index].borrow(tensor);
}

void Executor::set_output_zero_copy(size_t index, std::optional<Tensor> tensor) {
  const TensorInfo& info = output_info(index);
  if (tensor) {
    check_usable_in_place("output", info, *tensor);
    if (tensor->is_read_only()) throw invalid_input("the memory for output '{}' is read-only", info.name);
  }
  destinations_[index] = std::move(tensor);
}

void Executor::run(const std::function<void()>& poll) {
  has_outputs_ = false;
  input_views_.clear();
  destination_views_.clear();
  for (size_t i = 0; i < inputs_.size(); ++i) input_views_.push_back(input(i).view());
  Allocator allocator(*this, poll);
  model_->run_with(input_views_, allocator);
  has_outputs_ = true;
}

const Tensor& Executor::input(size_t index) const {
  const TensorInfo& info = input_info(index);
  if (!inputs_[index].value) throw invalid_input("input '{}' has not been set", info.name);
  return *inputs_[index].value;
}

const Tensor& Executor::output(size_t index) const {
  const TensorInfo& info = output_info(index);
  if (!has_outputs_ || !outputs_[index].value)
    throw invalid_input("output '{}' has no value until a run succeeds", info.name);
  return *outputs_[index].value;
}

}  // namespace tilery::runtime
