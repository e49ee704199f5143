#include "api/boundary.h"

#include <algorithm>
#include <array>

#include "support/bytes.h"
#include "support/lists.h"

namespace tilery::api {
namespace {

// In the order of ErrorKind.
constexpr std::array kStatuses{TILERY_INVALID_MODEL, TILERY_INVALID_INPUT, TILERY_UNSUPPORTED,
                               TILERY_INTERNAL_ERROR};

}  // namespace

Error to_public(const tilery::Error& error) {
  return {kStatuses.at(static_cast<size_t>(error.kind())), error.what()};
}

tilery::Error to_internal(const Error& error) {
  return {static_cast<ErrorKind>(std::min(position_of(kStatuses, error.status()), kStatuses.size() - 1)),
          error.what()};
}

DType parse_dtype(const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype || *dtype == DType::Index) throw invalid_input("Tilery has no element type '{}'", name);
  return *dtype;
}

graph::Value to_value(Constant constant) {
  const graph::TensorType type{parse_dtype(constant.dtype), {constant.shape.begin(), constant.shape.end()}};
  graph::check_limits(type.shape);
  if (static_size_in_bytes(type) != std::ssize(constant.bytes))
    throw invalid_input("a constant of type {} cannot have {} bytes", to_string(type), constant.bytes.size());
  if (type.dtype == DType::Bool)
    std::ranges::replace_if(constant.bytes, [](char byte) { return byte != 0; }, 1);
  const auto owner = std::make_shared<const std::string>(std::move(constant.bytes));
  return graph::Value::constant(type, {bytes_of(*owner), owner});
}

}  // namespace tilery::api
