#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>
#include "support/dtype.h"

namespace tilery::graph {

struct Graph;
struct Node;
class Value;
using Nodes = std::span<const Node* const>;

// What the graph passes need to know about a back end.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  virtual bool supports(const Node& node) const = 0;
  // Whether a kernel can take that many tensors and symbolic sizes.
  virtual bool supports_arguments(size_t /*buffers*/, size_t /*dims*/) const { return true; }
  // Replaces what it can run by operators of its own, in a graph that already computes in integers. It leaves
  // the nodes that the user put elsewhere.
  virtual void offload(Graph& /*graph*/, const std::function<bool(const Node&)>& /*is_elsewhere*/) const {}
  // Asked about convolutions and pools.
  virtual bool wants_channels_last(const Node& node) const = 0;
  // The tile for a convolution that could use Winograd's algorithm; empty to compute it directly.
  virtual std::vector<int64_t> winograd_tile(const Node& conv) const = 0;
  // The type in which a quantised value enters a product.
  virtual DType factor_type() const { return DType::Int8; }
  // Whether a table of a function's 256 values is faster than computing them in floats.
  virtual bool wants_tables() const { return false; }
  // Whether two kernels should be one, so that the value between them need never be stored whole.
  virtual bool wants_chain(Nodes producer, const Value& between, Nodes consumer) const = 0;
};

// With the sizes that schedules plan for in place of dimensions.
double typical_bytes(const Value& value);

}  // namespace tilery::graph
