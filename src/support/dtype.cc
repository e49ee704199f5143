#include "support/dtype.h"

#include <array>

namespace tilery {
namespace {

enum class Family { Bool, Signed, Unsigned, Float, Storage };

struct Traits {
  std::string_view name;
  int bytes;
  Family family;
};

// In the order of the enumeration.
constexpr std::array<Traits, 24> kTraits{{
    {"bool", 1, Family::Bool},
    {"int8", 1, Family::Signed},
    {"int16", 2, Family::Signed},
    {"int32", 4, Family::Signed},
    {"int64", 8, Family::Signed},
    {"uint8", 1, Family::Unsigned},
    {"uint16", 2, Family::Unsigned},
    {"uint32", 4, Family::Unsigned},
    {"uint64", 8, Family::Unsigned},
    {"float16", 2, Family::Float},
    {"bfloat16", 2, Family::Float},
    {"float32", 4, Family::Float},
    {"float64", 8, Family::Float},
    {"float8_e4m3fn", 1, Family::Storage},
    {"float8_e4m3fnuz", 1, Family::Storage},
    {"float8_e5m2", 1, Family::Storage},
    {"float8_e5m2fnuz", 1, Family::Storage},
    {"float8_e8m0fnu", 1, Family::Storage},
    {"float4_e2m1fn", 1, Family::Storage},
    {"int4", 1, Family::Storage},
    {"uint4", 1, Family::Storage},
    {"int2", 1, Family::Storage},
    {"uint2", 1, Family::Storage},
    {"index", 8, Family::Signed},
}};
static_assert(kTraits.size() == static_cast<size_t>(DType::Index) + 1);

const Traits& traits(DType type) { return kTraits[static_cast<size_t>(type)]; }

}  // namespace

int size_in_bytes(DType type) { return traits(type).bytes; }
bool is_storage_only(DType type) { return traits(type).family == Family::Storage; }
bool is_float(DType type) { return traits(type).family == Family::Float; }
bool is_signed_integer(DType type) { return traits(type).family == Family::Signed; }
bool is_unsigned_integer(DType type) { return traits(type).family == Family::Unsigned; }
std::string_view name_of(DType type) { return traits(type).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < static_cast<size_t>(DType::Index); ++i) {
    if (kTraits[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace tilery
