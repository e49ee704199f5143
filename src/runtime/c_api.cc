#include <deque>

#include "runtime/c_api_support.h"
#include "support/version.h"

using namespace tilery;
using namespace tilery::runtime;
using namespace tilery::runtime::c_api;

struct tilery_model {
  tilery_model(Artifact artifact, const LoadOptions& options)
      : model(std::make_shared<Model>(std::make_shared<Artifact>(std::move(artifact)), options)) {
    for (const TensorInfo& input : model->signature().inputs) inputs.push_back(describe(input));
    for (const TensorInfo& output : model->signature().outputs) outputs.push_back(describe(output));
    for (const auto& [key, value] : model->manifest().metadata)
      metadata.push_back({string_of(key), string_of(value)});
  }

  std::shared_ptr<const Model> model;
  std::string device = model->device_name();
  std::vector<tilery_tensor_info> inputs;
  std::vector<tilery_tensor_info> outputs;
  std::vector<tilery_property> metadata;

 private:
  static tilery_string string_of(const std::string& text) { return {text.c_str(), text.size()}; }

  tilery_tensor_info describe(const TensorInfo& tensor) {
    auto& [sizes, names] = axes_.emplace_back();
    for (const Extent& extent : tensor.shape) {
      sizes.push_back(extent.fixed.value_or(-1));
      names.push_back(string_of(extent.text));
    }
    return {string_of(tensor.name), static_cast<tilery_dtype>(tensor.dtype), sizes.size(), sizes.data(),
            names.data()};
  }

  std::deque<std::pair<std::vector<int64_t>, std::vector<tilery_string>>> axes_;
};

struct tilery_outputs {
  std::vector<Tensor> tensors;
  std::vector<tilery_tensor_ref> views;
};

namespace {

LoadOptions load_options_from(const tilery_load_options* given) {
  const tilery_load_options options = read_options(given, "tilery_load_options");
  if (options.reserved != 0) throw unknown_option();
  return {options.threads,
          !options.no_spin,
          options.verify_weights != 0,
          {options.weights_path ? options.weights_path : ""},
          options.device ? options.device : "",
          options.variant ? options.variant : ""};
}

// `views` is reused from call to call, to avoid allocating.
std::span<const TensorView> convert(const tilery_tensor_ref* tensors, size_t count,
                                    std::vector<TensorView>& views) {
  views.clear();
  if (count > 0) non_null(tensors, "tensors");
  for (const tilery_tensor_ref& tensor : std::span(tensors, count)) views.push_back(view_of(tensor));
  return views;
}

thread_local std::vector<TensorView> input_views;
thread_local std::vector<TensorView> output_views;

template <class Item>
const Item* item_at(const std::vector<Item>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

}  // namespace

const std::shared_ptr<const Model>& c_api::model_of(const tilery_model* model) {
  return non_null(model, "model")->model;
}

const char* tilery_version() { return version(); }

int32_t tilery_num_threads() { return ThreadPool::shared()->threads(); }

tilery_status tilery_set_num_threads(int32_t threads) {
  return guarded([&] { ThreadPool::shared()->resize(threads); });
}

tilery_status tilery_device_count(const char* kind, size_t* count) {
  return guarded([&] {
    *non_null(count, "count") = 0;
    *count = non_null(kind, "kind") == cpu().identity().kind ? 1 : gpus_of_kind(kind).size();
  });
}

tilery_status tilery_model_load(const char* path, const tilery_load_options* options, tilery_model** model) {
  return guarded([&] {
    *non_null(model, "model") = nullptr;
    *model = new tilery_model(Artifact(non_null(path, "path")), load_options_from(options));
  });
}

tilery_status tilery_model_load_memory(const void* data, size_t size, const tilery_load_options* options,
                                       tilery_model** model) {
  return guarded([&] {
    *non_null(model, "model") = nullptr;
    const Bytes bytes(static_cast<const std::byte*>(non_null(data, "data")), size);
    *model = new tilery_model(Artifact::from_bytes(bytes), load_options_from(options));
  });
}

void tilery_model_free(tilery_model* model) { delete model; }

size_t tilery_model_input_count(const tilery_model* model) { return model ? model->inputs.size() : 0; }
size_t tilery_model_output_count(const tilery_model* model) { return model ? model->outputs.size() : 0; }
size_t tilery_model_metadata_count(const tilery_model* model) { return model ? model->metadata.size() : 0; }

const tilery_tensor_info* tilery_model_input(const tilery_model* model, size_t index) {
  return model ? item_at(model->inputs, index) : nullptr;
}

const tilery_tensor_info* tilery_model_output(const tilery_model* model, size_t index) {
  return model ? item_at(model->outputs, index) : nullptr;
}

const tilery_property* tilery_model_metadata(const tilery_model* model, size_t index) {
  return model ? item_at(model->metadata, index) : nullptr;
}

const char* tilery_model_variant(const tilery_model* model) {
  return model ? model->model->variant_name().c_str() : nullptr;
}

const char* tilery_model_device(const tilery_model* model) { return model ? model->device.c_str() : nullptr; }

tilery_status tilery_model_run(const tilery_model* model, const tilery_tensor_ref* inputs, size_t input_count,
                               tilery_outputs** outputs) {
  return guarded([&] {
    *non_null(outputs, "outputs") = nullptr;
    auto result = std::make_unique<tilery_outputs>();
    result->tensors = model_of(model)->run(convert(inputs, input_count, input_views));
    for (const Tensor& tensor : result->tensors) result->views.push_back(description_of(tensor));
    *outputs = result.release();
  });
}

const tilery_tensor_ref* tilery_outputs_get(const tilery_outputs* outputs, size_t index) {
  return outputs ? item_at(outputs->views, index) : nullptr;
}

void tilery_outputs_free(tilery_outputs* outputs) { delete outputs; }

tilery_status tilery_model_run_into(const tilery_model* model, const tilery_tensor_ref* inputs,
                                    size_t input_count, const tilery_tensor_ref* outputs,
                                    size_t output_count) {
  return guarded([&] {
    model_of(model)->run_into(convert(inputs, input_count, input_views),
                              convert(outputs, output_count, output_views));
  });
}
