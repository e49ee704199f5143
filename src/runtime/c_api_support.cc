#include "runtime/c_api_support.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "support/version.h"

namespace tilery::runtime::c_api {
namespace {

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

struct AddressBook {
  std::atomic<bool> is_used = false;  // so that a program with no GPU takes no lock
  std::mutex mutex;
  std::multimap<const void*, const Device*> devices;
};

// Never destroyed: a tensor may be freed by a later exit handler.
AddressBook* const address_book = new AddressBook;

const Device* device_at(const void* address) {
  if (!address_book->is_used) return nullptr;
  const std::lock_guard lock(address_book->mutex);
  const auto found = address_book->devices.find(address);
  return found == address_book->devices.end() ? nullptr : found->second;
}

}  // namespace

KnownAddress::KnownAddress(const Tensor& tensor)
    : address_(unless_host(tensor.device()) && !tensor.bytes().empty() ? tensor.bytes().data() : nullptr) {
  if (!address_) return;
  const std::lock_guard lock(address_book->mutex);
  address_book->devices.emplace(address_, &tensor.device());
  address_book->is_used = true;
}

KnownAddress::~KnownAddress() {
  if (!address_) return;
  const std::lock_guard lock(address_book->mutex);
  address_book->devices.erase(address_book->devices.find(address_));
}

tilery_status report_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    return fail(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(TILERY_UNSUPPORTED, "out of memory");
  } catch (const std::exception& error) {
    return fail(TILERY_INTERNAL_ERROR, error.what());
  }
}

Error unknown_option() { return unsupported("an option is set that runtime {} does not know", version()); }

// An older program's struct is shorter. A newer one's is longer, and must not ask for more than this knows.
void copy_options(void* to, size_t known_size, const void* from, size_t given_size, std::string_view type) {
  if (given_size < sizeof given_size || given_size > 4096)
    throw invalid_input("set the options' struct_size to sizeof({})", type);
  const std::span bytes(static_cast<const char*>(from), given_size);
  const size_t common = std::min(given_size, known_size);
  std::memcpy(to, from, common);
  if (std::ranges::any_of(bytes.subspan(common), [](char byte) { return byte != 0; })) throw unknown_option();
}

TensorView view_of(const tilery_tensor_ref& tensor) {
  if (tensor.dtype < TILERY_BOOL || tensor.dtype > TILERY_UINT2)
    throw invalid_input("there is no dtype {}", tensor.dtype);
  if (tensor.rank > kMaxRank)
    throw invalid_input("a tensor has {} axes; the limit is {}", tensor.rank, kMaxRank);
  if (tensor.rank > 0) non_null(tensor.shape, "shape");
  return {static_cast<DType>(tensor.dtype),
          {tensor.shape, tensor.rank},
          tensor.data,
          {tensor.strides, tensor.strides ? tensor.rank : 0},
          device_at(tensor.data)};
}

tilery_tensor_ref description_of(const Tensor& tensor) {
  return {static_cast<tilery_dtype>(tensor.dtype()), tensor.shape().size(), tensor.shape().data(),
          tensor.bytes().data()};
}

}  // namespace tilery::runtime::c_api

const char* tilery_last_error() { return tilery::runtime::c_api::last_error; }
