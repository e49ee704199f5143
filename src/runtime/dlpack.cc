#include "runtime/dlpack.h"

#include <algorithm>
#include <array>

#include "runtime/gpu/gpu.h"
#include "runtime/manifest.h"
#include "support/error.h"

namespace tilery::runtime::dlpack {
namespace {

struct TypeCode {
  DType dtype;
  uint8_t code;
  uint8_t bits;
};

constexpr auto kTypes = std::to_array<TypeCode>({
    {DType::Int2, 0, 2},
    {DType::Int4, 0, 4},
    {DType::Int8, 0, 8},
    {DType::Int16, 0, 16},
    {DType::Int32, 0, 32},
    {DType::Int64, 0, 64},
    {DType::UInt2, 1, 2},
    {DType::UInt4, 1, 4},
    {DType::UInt8, 1, 8},
    {DType::UInt16, 1, 16},
    {DType::UInt32, 1, 32},
    {DType::UInt64, 1, 64},
    {DType::Float16, 2, 16},
    {DType::Float32, 2, 32},
    {DType::Float64, 2, 64},
    {DType::BFloat16, 4, 16},
    {DType::Bool, 6, 8},
    {DType::Float8E4M3FN, 10, 8},
    {DType::Float8E4M3FNUZ, 11, 8},
    {DType::Float8E5M2, 12, 8},
    {DType::Float8E5M2FNUZ, 13, 8},
    {DType::Float8E8M0, 14, 8},
    {DType::Float4E2M1, 17, 4},
});
static_assert(kTypes.size() == static_cast<size_t>(DType::Index));

const TypeCode& code_of(DType dtype) { return *std::ranges::find(kTypes, dtype, &TypeCode::dtype); }

uint64_t flags_of(const Tensor& tensor) {
  return (tensor.is_read_only() ? Versioned::kReadOnly : 0) |
         (code_of(tensor.dtype()).bits < 8 ? Versioned::kPadded : 0);
}

// On the other kinds of GPU, DLPack's `data` is a handle that belongs to one library's context.
void require_plain_addresses(const Device& device) {
  const std::string_view kind = device.identity().kind;
  if (as_gpu(device) && kind != "cuda" && kind != "rocm")
    throw unsupported("tensors on {} cannot be shared through DLPack; copy through the CPU", device.name());
}

template <class Managed>
Managed* share(const Tensor& tensor) {
  struct Shared {
    Tensor tensor;
    std::vector<int64_t> strides;
    Managed managed;
  };
  require_plain_addresses(tensor.device());
  const size_t rank = tensor.shape().size();
  auto* shared = new Shared{tensor, std::vector<int64_t>(rank), {}};
  uint64_t stride = 1;  // unsigned, because the sizes of an empty tensor may overflow
  for (size_t axis = rank; axis-- > 0; stride *= tensor.shape()[axis])
    shared->strides[axis] = static_cast<int64_t>(stride);

  const Device::Identity& device = tensor.device().identity();
  const TypeCode& type = code_of(tensor.dtype());
  shared->managed.tensor = {.data = tensor.bytes().data(),
                            .device_type = device.dlpack_type,
                            .device_index = device.index,
                            .rank = static_cast<int32_t>(rank),
                            .type_code = type.code,
                            .bits = type.bits,
                            .lanes = 1,
                            .shape = const_cast<int64_t*>(shared->tensor.shape().data()),
                            .strides = shared->strides.data()};
  shared->managed.context = shared;
  shared->managed.release = [](Managed* managed) { delete static_cast<Shared*>(managed->context); };
  return &shared->managed;
}

template <class Managed>
std::shared_ptr<void> owner_of(Managed* managed) {
  return std::shared_ptr<Managed>(managed, [](Managed* owned) {
    if (owned->release) owned->release(owned);
  });
}

DType dtype_of(const Description& tensor, uint64_t flags) {
  const auto type = std::ranges::find_if(kTypes, [&](const TypeCode& known) {
    return known.code == tensor.type_code && known.bits == tensor.bits;
  });
  if (type == kTypes.end() || tensor.lanes != 1) {
    throw unsupported("Tilery has no type for DLPack's code {} with {} bits and {} lanes", tensor.type_code,
                      tensor.bits, tensor.lanes);
  }
  if (type->bits < 8 && !(flags & Versioned::kPadded))
    throw unsupported("the DLPack tensor packs its {} elements, but Tilery needs one to a byte",
                      name_of(type->dtype));
  return type->dtype;
}

Tensor wrap(const Description& tensor, uint64_t flags, const std::shared_ptr<void>& owner) {
  const Device& device = dlpack_device(tensor.device_type, tensor.device_index);
  require_plain_addresses(device);
  if (const Gpu* gpu = as_gpu(device)) gpu->await_default_stream();
  const DType dtype = dtype_of(tensor, flags);
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    throw invalid_input("the DLPack tensor has {} axes; the limit is {}", tensor.rank, kMaxRank);
  if (tensor.rank > 0 && !tensor.shape) throw invalid_input("the DLPack tensor has no shape");

  const size_t rank = tensor.rank;
  std::vector<int64_t> strides;
  for (const uint64_t stride : std::span(tensor.strides, tensor.strides ? rank : 0))
    strides.push_back(static_cast<int64_t>(stride * size_in_bytes(dtype)));
  std::byte* data = tensor.data ? static_cast<std::byte*>(tensor.data) + tensor.byte_offset : nullptr;
  return Tensor::wrap({dtype, {tensor.shape, rank}, data, strides}, owner, flags & Versioned::kReadOnly,
                      device);
}

}  // namespace

Versioned* to_versioned(const Tensor& tensor) {
  auto* managed = share<Versioned>(tensor);
  managed->major = 1;
  managed->minor = 1;
  managed->flags = flags_of(tensor);
  return managed;
}

Legacy* to_legacy(const Tensor& tensor) {
  if (flags_of(tensor) != 0) {
    throw unsupported("DLPack before version 1 cannot describe a {} tensor",
                      tensor.is_read_only() ? "read-only" : name_of(tensor.dtype()));
  }
  return share<Legacy>(tensor);
}

Tensor adopt(Versioned* managed) {
  const auto owner = owner_of(managed);
  if (managed->major != 1)
    throw unsupported("the tensor is of DLPack {}.{}, but Tilery knows only version 1", managed->major,
                      managed->minor);
  return wrap(managed->tensor, managed->flags, owner);
}

Tensor adopt(Legacy* managed) { return wrap(managed->tensor, 0, owner_of(managed)); }

}  // namespace tilery::runtime::dlpack
