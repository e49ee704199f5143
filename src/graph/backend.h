#pragma once

#include <string_view>

namespace tilery::graph {

struct Node;

// What the graph passes need to know about a back end.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  virtual bool supports(const Node& node) const = 0;
  // Asked about convolutions and pools.
  virtual bool wants_channels_last(const Node& node) const = 0;
};

}  // namespace tilery::graph
