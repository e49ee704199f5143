#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/runnable.h"

namespace tilery::runtime {

// One caller's inputs and outputs for a model, kept from run to run. It reuses a tensor of its own only while
// nothing else holds it, so a result is never overwritten, and a run allocates nothing if none is kept.
class Executor {
 public:
  explicit Executor(std::shared_ptr<const Runnable> model);

  const Runnable& model() const { return *model_; }
  const std::shared_ptr<const Runnable>& shared_model() const { return model_; }

  // An unknown name's error lists the valid ones.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;

  // These copy, from the host's memory in any layout or from any device.
  void set_input(size_t index, const TensorView& host);
  void set_input(size_t index, const Tensor& tensor);

  // Every later run reads or writes the tensor in place. With no tensor, an output is the executor's again.
  void set_input_zero_copy(size_t index, const Tensor& tensor);
  void set_output_zero_copy(size_t index, std::optional<Tensor> tensor);

  // `poll` is as for Runnable::run. After a failure there are no outputs, but the inputs stay.
  void run(const std::function<void()>& poll = {});

  const Tensor& input(size_t index) const;
  const Tensor& output(size_t index) const;

 private:
  class Allocator;

  struct Slot {
    bool can_reuse(std::span<const int64_t> shape) const;
    template <class Source>
    void assign(const Source& source, const TensorView& layout, const Device& device);
    void borrow(const Tensor& tensor);

    std::optional<Tensor> value;
    bool is_borrowed = false;
  };

  const TensorInfo& input_info(size_t index) const;
  const TensorInfo& output_info(size_t index) const;
  void check_fits(std::string_view role, const TensorInfo& info, const TensorView& given) const;
  void check_usable_in_place(std::string_view role, const TensorInfo& info, const Tensor& given) const;

  std::shared_ptr<const Runnable> model_;
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
  std::vector<std::optional<Tensor>> destinations_;  // from set_output_zero_copy
  bool has_outputs_ = false;
  // Members, so that a run need not allocate them.
  std::vector<TensorView> input_views_;
  std::vector<TensorView> destination_views_;
};

}  // namespace tilery::runtime
