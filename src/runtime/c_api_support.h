// What the files of the C interface share.
#pragma once

#include <string>

#include "runtime/model.h"
#include "support/error.h"
#include "tilery/runtime.h"

namespace tilery::runtime::c_api {

// Inside a handler: sets the thread's message, and gives the status.
tilery_status report_current_exception();

template <class Body>
tilery_status guarded(Body body) {
  try {
    body();
    return TILERY_OK;
  } catch (const std::exception&) {
    return report_current_exception();
  }
}

template <class T>
T* non_null(T* pointer, std::string_view name) {
  if (!pointer) throw invalid_input("'{}' is NULL", name);
  return pointer;
}

// Stores the handle that `make` returns, or null if it throws.
template <class Handle, class Make>
tilery_status create(Handle** result, std::string_view name, Make make) {
  return guarded([&] {
    *non_null(result, name) = nullptr;
    *result = make();
  });
}

Error unknown_option();
void copy_options(void* to, size_t known_size, const void* from, size_t given_size, std::string_view type);

// The fields that the caller's version of the struct lacks are zero.
template <class Options>
Options read_options(const Options* given, std::string_view type) {
  Options options{};
  if (given) copy_options(&options, sizeof options, given, given->struct_size, type);
  return options;
}

// A tilery_tensor_ref names no device. While this lasts, `view_of` knows that of a tensor's address.
class KnownAddress {
 public:
  explicit KnownAddress(const Tensor& tensor);
  KnownAddress(const KnownAddress&) = delete;
  KnownAddress& operator=(const KnownAddress&) = delete;
  ~KnownAddress();

 private:
  const void* address_;  // null on the host
};

TensorView view_of(const tilery_tensor_ref& tensor);
tilery_tensor_ref description_of(const Tensor& tensor);
const std::shared_ptr<const Model>& model_of(const tilery_model* model);

}  // namespace tilery::runtime::c_api

struct tilery_tensor {
  tilery::runtime::Tensor held;
  tilery_tensor_ref description = tilery::runtime::c_api::description_of(held);
  std::string device = held.device().name();
  tilery::runtime::c_api::KnownAddress known{held};
};
