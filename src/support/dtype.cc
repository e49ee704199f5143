#include "support/dtype.h"

#include <array>

namespace tilery {
namespace {

enum class Family { Bool, Signed, Unsigned, Float };

struct Traits {
  std::string_view name;
  int bytes;
  Family family;
};

// In the order of the enumeration.
constexpr std::array<Traits, 14> kTraits{{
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
    {"index", 8, Family::Signed},
}};
static_assert(kTraits.size() == static_cast<size_t>(DType::Index) + 1);

const Traits& traits(DType type) { return kTraits[static_cast<size_t>(type)]; }

}  // namespace

int size_in_bytes(DType type) { return traits(type).bytes; }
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
