#include "runtime/c_api_support.h"
#include "runtime/dlpack.h"

using namespace tilery::runtime;
using namespace tilery::runtime::c_api;

tilery_status tilery_array_empty(tilery_dtype dtype, size_t rank, const int64_t* shape, const char* device,
                                 const char* scope, tilery_array** array) {
  return create(array, "array", [&] {
    const TensorView layout = view_of({dtype, rank, shape});
    return new tilery_array{Tensor(layout.dtype, layout.shape, device ? device_named(device) : cpu(),
                                   scope ? scope : kGlobalScope)};
  });
}

tilery_status tilery_array_wrap(const tilery_tensor* memory, void (*release)(void*), void* context,
                                tilery_array** array) {
  return guarded([&] {
    const auto owner = release ? std::shared_ptr<void>(context, release) : nullptr;
    *non_null(array, "array") = nullptr;
    const TensorView view = view_of(*non_null(memory, "memory"));
    *array = new tilery_array{Tensor::wrap(view, owner, false, view.device ? *view.device : cpu())};
  });
}

tilery_status tilery_array_view(const tilery_array* array, tilery_dtype dtype, size_t rank,
                                const int64_t* shape, size_t byte_offset, tilery_array** view) {
  return create(view, "view", [&] {
    const TensorView layout = view_of({dtype, rank, shape});
    return new tilery_array{
        non_null(array, "array")->tensor.reinterpret(layout.dtype, layout.shape, byte_offset)};
  });
}

tilery_status tilery_array_copy(const tilery_array* to, const tilery_array* from) {
  return guarded([&] { non_null(to, "to")->tensor.copy_from(non_null(from, "from")->tensor); });
}

const tilery_tensor* tilery_array_tensor(const tilery_array* array) {
  return array ? &array->description : nullptr;
}
const char* tilery_array_device(const tilery_array* array) { return array ? array->device.c_str() : nullptr; }
void tilery_array_free(tilery_array* array) { delete array; }

tilery_status tilery_array_from_dlpack(DLManagedTensorVersioned* managed, tilery_array** array) {
  if (array) *array = nullptr;
  return guarded([&] {
    Tensor tensor = dlpack::adopt(reinterpret_cast<dlpack::Versioned*>(non_null(managed, "managed")));
    non_null(array, "array");
    *array = new tilery_array{std::move(tensor)};
  });
}

tilery_status tilery_array_to_dlpack(const tilery_array* array, DLManagedTensorVersioned** managed) {
  return create(managed, "managed", [&] {
    return reinterpret_cast<DLManagedTensorVersioned*>(
        dlpack::to_versioned(non_null(array, "array")->tensor));
  });
}
