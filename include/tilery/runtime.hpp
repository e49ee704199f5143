// Ownership and exceptions for runtime.h, in C++17.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tilery/runtime.h"

namespace tilery::api {

class Error : public std::runtime_error {
 public:
  Error(tilery_status status, const char* message) : std::runtime_error(message), status_(status) {}
  tilery_status status() const { return status_; }

 private:
  tilery_status status_;
};

namespace detail {

inline void check(tilery_status status) {
  if (status != TILERY_OK) throw Error(status, tilery_last_error());
}

// Calls a function whose last parameter receives its result.
template <class Result, class Function, class... Arguments>
Result result_of(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

}  // namespace detail

inline std::string_view view(tilery_string text) { return {text.data, text.size}; }

// Throws if the kind's driver is missing.
inline size_t device_count(const std::string& kind) {
  return detail::result_of<size_t>(tilery_device_count, kind.c_str());
}

struct LoadOptions : tilery_load_options {
  LoadOptions() : tilery_load_options() { struct_size = sizeof(tilery_load_options); }
};

class Outputs {
 public:
  explicit Outputs(tilery_outputs* outputs) : handle_(outputs, tilery_outputs_free) {}

  const tilery_tensor_ref& operator[](size_t index) const {
    const tilery_tensor_ref* ref = tilery_outputs_get(handle_.get(), index);
    if (!ref) throw std::out_of_range("the model has no output " + std::to_string(index));
    return *ref;
  }

 private:
  std::unique_ptr<tilery_outputs, void (*)(tilery_outputs*)> handle_;
};

class Model {
 public:
  static Model load(const std::string& path, const LoadOptions& options = {}) {
    tilery_model* model = nullptr;
    detail::check(tilery_model_load(path.c_str(), &options, &model));
    return Model(model);
  }
  static Model load_memory(const void* data, size_t size, const LoadOptions& options = {}) {
    tilery_model* model = nullptr;
    detail::check(tilery_model_load_memory(data, size, &options, &model));
    return Model(model);
  }

  std::vector<tilery_tensor_info> inputs() const { return list(tilery_model_input); }
  std::vector<tilery_tensor_info> outputs() const { return list(tilery_model_output); }
  std::vector<tilery_property> metadata() const { return list(tilery_model_metadata); }
  std::string_view variant() const { return tilery_model_variant(get()); }
  const char* device() const { return tilery_model_device(get()); }

  Outputs run(const std::vector<tilery_tensor_ref>& inputs) const {
    tilery_outputs* outputs = nullptr;
    detail::check(tilery_model_run(get(), inputs.data(), inputs.size(), &outputs));
    return Outputs(outputs);
  }
  void run_into(const std::vector<tilery_tensor_ref>& inputs,
                const std::vector<tilery_tensor_ref>& outputs) const {
    detail::check(tilery_model_run_into(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  }

  const tilery_model* get() const { return handle_.get(); }

 private:
  explicit Model(tilery_model* model) : handle_(model, tilery_model_free) {}

  template <class Item>
  std::vector<Item> list(const Item* (*item_at)(const tilery_model*, size_t)) const {
    std::vector<Item> items;
    while (const Item* item = item_at(get(), items.size())) items.push_back(*item);
    return items;
  }

  std::unique_ptr<tilery_model, void (*)(tilery_model*)> handle_;
};

class Tensor {
 public:
  explicit Tensor(tilery_tensor* tensor) : handle_(tensor, tilery_tensor_free) {}

  static Tensor empty(const std::vector<int64_t>& shape, tilery_dtype dtype = TILERY_FLOAT32,
                      const char* device = nullptr, const char* mem_scope = nullptr) {
    return Tensor(detail::result_of<tilery_tensor*>(tilery_tensor_empty, dtype, shape.size(), shape.data(),
                                                    device, mem_scope));
  }
  // The memory must outlive everything that holds it.
  static Tensor wrap(const tilery_tensor_ref& memory) {
    return Tensor(detail::result_of<tilery_tensor*>(tilery_tensor_wrap, &memory, nullptr, nullptr));
  }
  static Tensor from_dlpack(DLManagedTensorVersioned* managed) {
    return Tensor(detail::result_of<tilery_tensor*>(tilery_tensor_from_dlpack, managed));
  }

  const tilery_tensor_ref& ref() const { return *tilery_tensor_ref_of(get()); }
  std::string_view device() const { return tilery_tensor_device(get()); }

  Tensor view(const std::vector<int64_t>& shape, tilery_dtype dtype, size_t byte_offset = 0) const {
    return Tensor(detail::result_of<tilery_tensor*>(tilery_tensor_view, get(), dtype, shape.size(),
                                                    shape.data(), byte_offset));
  }
  void copyfrom(const Tensor& source) const { detail::check(tilery_tensor_copy(get(), source.get())); }
  Tensor copyto(const char* device, const char* mem_scope = nullptr) const {
    Tensor copy(detail::result_of<tilery_tensor*>(tilery_tensor_empty, ref().dtype, ref().rank, ref().shape,
                                                  device, mem_scope));
    copy.copyfrom(*this);
    return copy;
  }
  DLManagedTensorVersioned* to_dlpack() const {
    return detail::result_of<DLManagedTensorVersioned*>(tilery_tensor_to_dlpack, get());
  }

  const tilery_tensor* get() const { return handle_.get(); }

 private:
  std::unique_ptr<tilery_tensor, void (*)(tilery_tensor*)> handle_;
};

struct BenchmarkOptions : tilery_benchmark_options {
  BenchmarkOptions() : tilery_benchmark_options() { struct_size = sizeof(tilery_benchmark_options); }
};

class Executor {
 public:
  explicit Executor(const Model& model)
      : handle_(detail::result_of<tilery_executor*>(tilery_executor_create, model.get()),
                tilery_executor_free) {}

  size_t input_index(const std::string& name) const {
    return detail::result_of<size_t>(tilery_executor_input_index, get(), name.c_str());
  }
  size_t output_index(const std::string& name) const {
    return detail::result_of<size_t>(tilery_executor_output_index, get(), name.c_str());
  }

  void set_input(size_t index, const tilery_tensor_ref& ref) {
    detail::check(tilery_executor_set_input(get(), index, &ref));
  }
  void set_input_zero_copy(size_t index, const Tensor& tensor) {
    detail::check(tilery_executor_set_input_zero_copy(get(), index, tensor.get()));
  }
  void set_output_zero_copy(size_t index, const Tensor& tensor) {
    detail::check(tilery_executor_set_output_zero_copy(get(), index, tensor.get()));
  }

  void run() { detail::check(tilery_executor_run(get())); }

  Tensor get_input(size_t index) const {
    return Tensor(detail::result_of<tilery_tensor*>(tilery_executor_get_input, get(), index));
  }
  Tensor get_output(size_t index) const {
    return Tensor(detail::result_of<tilery_tensor*>(tilery_executor_get_output, get(), index));
  }

  // Valid until the next benchmark.
  const tilery_timings& benchmark(const BenchmarkOptions& options = {}) {
    return *detail::result_of<const tilery_timings*>(tilery_executor_benchmark, get(), &options);
  }

  tilery_executor* get() const { return handle_.get(); }

 private:
  std::unique_ptr<tilery_executor, void (*)(tilery_executor*)> handle_;
};

}  // namespace tilery::api
