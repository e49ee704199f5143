#include "expr/buffer.h"

#include <algorithm>
#include <atomic>

#include "expr/node.h"
#include "support/error.h"

namespace tilery::expr {

Buffer::Buffer(std::string name, DType dtype, Shape shape) {
  static std::atomic<uint64_t> serial = 0;
  for (const Expr& extent : shape) TILERY_ASSERT(extent.type() == Type{DType::Index});
  data_ = std::make_shared<const Data>(Data{std::move(name), dtype, std::move(shape), ++serial});
}

Expr Buffer::operator()(Indices indices) const {
  if (indices.size() != rank()) {
    throw internal_error("buffer {} has rank {} but was given {} indices", name(), rank(), indices.size());
  }
  int lanes = 1;
  for (const Expr& index : indices) {
    TILERY_ASSERT(index.dtype() == DType::Index);
    lanes = std::max(lanes, index.lanes());
  }
  return intern({Op::Load, {dtype(), lanes}, std::move(indices), *this});
}

Expr masked_load(const Buffer& flat, const Expr& index, const Expr& mask) {
  if (mask.as_integer() == 1) return flat({index});
  TILERY_ASSERT(flat.rank() == 1 && mask.type() == (Type{DType::Bool, index.lanes()}));
  return intern({Op::MaskedLoad, {flat.dtype(), index.lanes()}, {index, mask}, flat});
}

Expr element_count(std::span<const Expr> shape) {
  // An empty tensor is legal however large its other extents are.
  if (std::ranges::find(shape, Expr(0)) != shape.end()) return 0;
  Expr count = 1;
  for (const Expr& extent : shape) count = count * extent;
  return count;
}

Expr size_in_bytes(const Buffer& buffer) {
  return element_count(buffer.shape()) * tilery::size_in_bytes(buffer.dtype());
}

Expr flatten_index(std::span<const Expr> indices, std::span<const Expr> shape) {
  TILERY_ASSERT(indices.size() == shape.size());
  Expr flat = 0;
  for (size_t i = 0; i < shape.size(); ++i) flat = flat * shape[i] + indices[i];
  return flat;
}

Indices unflatten_index(const Expr& flat, std::span<const Expr> shape) {
  Indices indices(shape.size());
  Expr rest = flat;
  for (size_t i = shape.size(); i-- > 1;) {
    indices[i] = floor_mod(rest, shape[i]);
    rest = floor_div(rest, shape[i]);
  }
  if (!shape.empty()) indices[0] = rest;
  return indices;
}

}  // namespace tilery::expr
