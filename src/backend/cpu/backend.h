#pragma once

#include "graph/backend.h"
#include "target/hardware.h"

namespace tilery::cpu {

class Backend final : public graph::Backend {
 public:
  static constexpr std::string_view kName = "cpu";

  Backend(const target::Hardware& hardware, bool may_use_winograd)
      : hardware_(hardware), may_use_winograd_(may_use_winograd) {}

  std::string_view name() const override { return kName; }
  // Every operator is defined in the loop IR, and all of that compiles for a CPU.
  bool supports(const graph::Node&) const override { return true; }
  // Channels then fill the vectors, whatever the window, stride and padding.
  bool wants_channels_last(const graph::Node&) const override { return true; }
  std::vector<int64_t> winograd_tile(const graph::Node& conv) const override;
  DType factor_type() const override { return hardware_.multiplies_pairs ? DType::Int16 : DType::Int32; }
  bool wants_chain(graph::Nodes producer, const graph::Value& between, graph::Nodes consumer) const override;

 private:
  target::Hardware hardware_;
  bool may_use_winograd_;
};

}  // namespace tilery::cpu
