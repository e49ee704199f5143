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

inline void check(tilery_status status) {
  if (status != TILERY_OK) throw Error(status, tilery_last_error());
}

inline std::string_view view(tilery_string text) { return {text.data, text.size}; }

struct LoadOptions : tilery_load_options {
  LoadOptions() : tilery_load_options() { struct_size = sizeof(tilery_load_options); }
};

class Outputs {
 public:
  explicit Outputs(tilery_outputs* outputs) : handle_(outputs, tilery_outputs_free) {}

  const tilery_tensor& operator[](size_t index) const {
    const tilery_tensor* tensor = tilery_outputs_get(handle_.get(), index);
    if (!tensor) throw std::out_of_range("the model has no output " + std::to_string(index));
    return *tensor;
  }

 private:
  std::unique_ptr<tilery_outputs, void (*)(tilery_outputs*)> handle_;
};

class Model {
 public:
  static Model load(const std::string& path, const LoadOptions& options = {}) {
    tilery_model* model = nullptr;
    check(tilery_model_load(path.c_str(), &options, &model));
    return Model(model);
  }
  static Model load_memory(const void* data, size_t size, const LoadOptions& options = {}) {
    tilery_model* model = nullptr;
    check(tilery_model_load_memory(data, size, &options, &model));
    return Model(model);
  }

  std::vector<tilery_tensor_info> inputs() const { return list(tilery_model_input); }
  std::vector<tilery_tensor_info> outputs() const { return list(tilery_model_output); }
  std::vector<tilery_property> metadata() const { return list(tilery_model_metadata); }

  Outputs run(const std::vector<tilery_tensor>& inputs) const {
    tilery_outputs* outputs = nullptr;
    check(tilery_model_run(get(), inputs.data(), inputs.size(), &outputs));
    return Outputs(outputs);
  }
  void run_into(const std::vector<tilery_tensor>& inputs, const std::vector<tilery_tensor>& outputs) const {
    check(tilery_model_run_into(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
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

}  // namespace tilery::api
