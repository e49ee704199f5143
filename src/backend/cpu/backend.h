#pragma once

#include "graph/backend.h"

namespace tilery::cpu {

class Backend final : public graph::Backend {
 public:
  static constexpr std::string_view kName = "cpu";

  std::string_view name() const override { return kName; }
  // Every operator is defined in the loop IR, and all of that compiles for a CPU.
  bool supports(const graph::Node&) const override { return true; }
  // Channels then fill the vectors, whatever the window, stride and padding.
  bool wants_channels_last(const graph::Node&) const override { return true; }
};

}  // namespace tilery::cpu
