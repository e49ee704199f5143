#include <algorithm>
#include <cstring>
#include <deque>

#include "runtime/model.h"
#include "support/error.h"
#include "support/version.h"
#include "tilery/runtime.h"

using namespace tilery;
using namespace tilery::runtime;

static_assert(TILERY_BOOL == int(DType::Bool) && TILERY_INT8 == int(DType::Int8) &&
              TILERY_INT16 == int(DType::Int16) && TILERY_INT32 == int(DType::Int32) &&
              TILERY_INT64 == int(DType::Int64) && TILERY_UINT8 == int(DType::UInt8) &&
              TILERY_UINT16 == int(DType::UInt16) && TILERY_UINT32 == int(DType::UInt32) &&
              TILERY_UINT64 == int(DType::UInt64) && TILERY_FLOAT16 == int(DType::Float16) &&
              TILERY_BFLOAT16 == int(DType::BFloat16) && TILERY_FLOAT32 == int(DType::Float32) &&
              TILERY_FLOAT64 == int(DType::Float64));
static_assert(TILERY_FLOAT8_E4M3FN == int(DType::Float8E4M3FN) &&
              TILERY_FLOAT8_E4M3FNUZ == int(DType::Float8E4M3FNUZ) &&
              TILERY_FLOAT8_E5M2 == int(DType::Float8E5M2) &&
              TILERY_FLOAT8_E5M2FNUZ == int(DType::Float8E5M2FNUZ) &&
              TILERY_FLOAT8_E8M0 == int(DType::Float8E8M0) && TILERY_FLOAT4_E2M1 == int(DType::Float4E2M1) &&
              TILERY_INT4 == int(DType::Int4) && TILERY_UINT4 == int(DType::UInt4) &&
              TILERY_INT2 == int(DType::Int2) && TILERY_UINT2 == int(DType::UInt2));

struct tilery_model {
  tilery_model(Artifact artifact, const LoadOptions& options)
      : model(std::make_shared<Artifact>(std::move(artifact)), options) {
    for (const TensorInfo& input : model.signature().inputs) inputs.push_back(describe(input));
    for (const TensorInfo& output : model.signature().outputs) outputs.push_back(describe(output));
    for (const auto& [key, value] : model.manifest().metadata)
      metadata.push_back({string_of(key), string_of(value)});
  }

  Model model;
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
  std::vector<tilery_tensor> views;
};

namespace {

// A fixed array, so that reporting a failure cannot itself fail.
thread_local char last_error[2048];

tilery_status fail(tilery_status status, std::string_view message) {
  last_error[message.copy(last_error, sizeof last_error - 1)] = '\0';
  return status;
}

tilery_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidModel: return TILERY_INVALID_MODEL;
    case ErrorKind::InvalidInput: return TILERY_INVALID_INPUT;
    case ErrorKind::Unsupported: return TILERY_UNSUPPORTED;
    case ErrorKind::Internal: break;
  }
  return TILERY_INTERNAL_ERROR;
}

template <class Body>
tilery_status guarded(Body body) {
  try {
    body();
    return TILERY_OK;
  } catch (const Error& error) {
    return fail(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(TILERY_UNSUPPORTED, "out of memory");
  } catch (const std::exception& error) {
    return fail(TILERY_INTERNAL_ERROR, error.what());
  }
}

template <class T>
T* non_null(T* pointer, std::string_view name) {
  if (!pointer) throw invalid_input("'{}' is NULL", name);
  return pointer;
}

// An older program's struct is shorter. A newer one's is longer, and must not ask for more than this knows.
LoadOptions options_from(const tilery_load_options* given) {
  if (!given) return {};
  if (given->struct_size < sizeof given->struct_size || given->struct_size > 4096) {
    throw invalid_input("set the options' struct_size to sizeof(tilery_load_options)");
  }
  const std::span bytes(reinterpret_cast<const char*>(given), given->struct_size);
  const size_t known = std::min(bytes.size(), sizeof(tilery_load_options));
  tilery_load_options options{};
  std::memcpy(&options, given, known);
  if (options.reserved != 0 ||
      std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; })) {
    throw unsupported("an option is set that runtime {} does not know", version());
  }
  return {options.threads,
          !options.no_spin,
          options.verify_weights != 0,
          {options.weights_path ? options.weights_path : ""}};
}

// `views` is reused from call to call, to avoid allocating.
std::span<const TensorView> convert(const tilery_tensor* tensors, size_t count,
                                    std::vector<TensorView>& views) {
  views.clear();
  if (count > 0) non_null(tensors, "tensors");
  for (const tilery_tensor& tensor : std::span(tensors, count)) {
    if (tensor.dtype < TILERY_BOOL || tensor.dtype > TILERY_UINT2)
      throw invalid_input("there is no dtype {}", tensor.dtype);
    if (tensor.rank > kMaxRank)
      throw invalid_input("a tensor has {} axes; the limit is {}", tensor.rank, kMaxRank);
    if (tensor.rank > 0) non_null(tensor.shape, "shape");
    views.push_back({static_cast<DType>(tensor.dtype),
                     {tensor.shape, tensor.rank},
                     tensor.data,
                     {tensor.strides, tensor.strides ? tensor.rank : 0}});
  }
  return views;
}

thread_local std::vector<TensorView> input_views;
thread_local std::vector<TensorView> output_views;

template <class Item>
const Item* item_at(const std::vector<Item>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

}  // namespace

const char* tilery_last_error() { return last_error; }
const char* tilery_version() { return version(); }

tilery_status tilery_model_load(const char* path, const tilery_load_options* options, tilery_model** model) {
  return guarded([&] {
    *non_null(model, "model") = nullptr;
    *model = new tilery_model(Artifact(non_null(path, "path")), options_from(options));
  });
}

tilery_status tilery_model_load_memory(const void* data, size_t size, const tilery_load_options* options,
                                       tilery_model** model) {
  return guarded([&] {
    *non_null(model, "model") = nullptr;
    const Bytes bytes(static_cast<const std::byte*>(non_null(data, "data")), size);
    *model = new tilery_model(Artifact::from_bytes(bytes), options_from(options));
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

tilery_status tilery_model_run(const tilery_model* model, const tilery_tensor* inputs, size_t input_count,
                               tilery_outputs** outputs) {
  return guarded([&] {
    *non_null(outputs, "outputs") = nullptr;
    auto result = std::make_unique<tilery_outputs>();
    result->tensors = non_null(model, "model")->model.run(convert(inputs, input_count, input_views));
    for (const Tensor& tensor : result->tensors) {
      result->views.push_back({static_cast<tilery_dtype>(tensor.dtype()), tensor.shape().size(),
                               tensor.shape().data(), tensor.bytes().data()});
    }
    *outputs = result.release();
  });
}

const tilery_tensor* tilery_outputs_get(const tilery_outputs* outputs, size_t index) {
  return outputs ? item_at(outputs->views, index) : nullptr;
}

void tilery_outputs_free(tilery_outputs* outputs) { delete outputs; }

tilery_status tilery_model_run_into(const tilery_model* model, const tilery_tensor* inputs,
                                    size_t input_count, const tilery_tensor* outputs, size_t output_count) {
  return guarded([&] {
    non_null(model, "model")
        ->model.run_into(convert(inputs, input_count, input_views),
                         convert(outputs, output_count, output_views));
  });
}
