#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tilery {

enum class DType : uint8_t {
  Bool,  // stored as one byte, 0 or 1
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  // Types for storage, with no arithmetic of their own. An element is the low bits of one byte.
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Float8E8M0,
  Float4E2M1,
  Int4,
  UInt4,
  Int2,
  UInt2,
  // A size or position: an int64 that never overflows, which lets the simplifier do algebra on it.
  // No tensor of a model has this type.
  Index,
};

int size_in_bytes(DType type);
// The storage types are neither floats nor integers.
bool is_storage_only(DType type);
bool is_float(DType type);
bool is_signed_integer(DType type);
bool is_unsigned_integer(DType type);
inline bool is_integer(DType type) { return is_signed_integer(type) || is_unsigned_integer(type); }

// NumPy's spelling: "float32".
std::string_view name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

}  // namespace tilery
