#include "runtime/c_api_support.h"
#include "runtime/dlpack.h"

using namespace tilery::runtime;
using namespace tilery::runtime::c_api;

tilery_status tilery_tensor_empty(tilery_dtype dtype, size_t rank, const int64_t* shape, const char* device,
                                  const char* scope, tilery_tensor** tensor) {
  return create(tensor, "tensor", [&] {
    const TensorView layout = view_of({dtype, rank, shape});
    return new tilery_tensor{Tensor(layout.dtype, layout.shape, device ? device_named(device) : cpu(),
                                    scope ? scope : kGlobalScope)};
  });
}

tilery_status tilery_tensor_wrap(const tilery_tensor_ref* memory, void (*release)(void*), void* context,
                                 tilery_tensor** tensor) {
  return guarded([&] {
    const auto owner = release ? std::shared_ptr<void>(context, release) : nullptr;
    *non_null(tensor, "tensor") = nullptr;
    const TensorView view = view_of(*non_null(memory, "memory"));
    *tensor = new tilery_tensor{Tensor::wrap(view, owner, false, view.device ? *view.device : cpu())};
  });
}

tilery_status tilery_tensor_view(const tilery_tensor* tensor, tilery_dtype dtype, size_t rank,
                                 const int64_t* shape, size_t byte_offset, tilery_tensor** view) {
  return create(view, "view", [&] {
    const TensorView layout = view_of({dtype, rank, shape});
    return new tilery_tensor{
        non_null(tensor, "tensor")->held.reinterpret(layout.dtype, layout.shape, byte_offset)};
  });
}

tilery_status tilery_tensor_copy(const tilery_tensor* to, const tilery_tensor* from) {
  return guarded([&] { non_null(to, "to")->held.copy_from(non_null(from, "from")->held); });
}

const tilery_tensor_ref* tilery_tensor_ref_of(const tilery_tensor* tensor) {
  return tensor ? &tensor->description : nullptr;
}
const char* tilery_tensor_device(const tilery_tensor* tensor) {
  return tensor ? tensor->device.c_str() : nullptr;
}
void tilery_tensor_free(tilery_tensor* tensor) { delete tensor; }

tilery_status tilery_tensor_from_dlpack(DLManagedTensorVersioned* managed, tilery_tensor** tensor) {
  if (tensor) *tensor = nullptr;
  return guarded([&] {
    Tensor imported = dlpack::adopt(reinterpret_cast<dlpack::Versioned*>(non_null(managed, "managed")));
    non_null(tensor, "tensor");
    *tensor = new tilery_tensor{std::move(imported)};
  });
}

tilery_status tilery_tensor_to_dlpack(const tilery_tensor* tensor, DLManagedTensorVersioned** managed) {
  return create(managed, "managed", [&] {
    return reinterpret_cast<DLManagedTensorVersioned*>(
        dlpack::to_versioned(non_null(tensor, "tensor")->held));
  });
}
