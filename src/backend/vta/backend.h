#pragma once

#include <string>

#include "graph/backend.h"
#include "runtime/vta/config.h"

namespace tilery::vta {

// Whatever it leaves runs on the host, so that is asked how.
class Backend final : public graph::Backend {
 public:
  // It adds to `reasons` why a quantised layer stays on the host.
  Backend(runtime::vta::Config config, const graph::Backend& host, std::vector<std::string>& reasons)
      : config_(std::move(config)), host_(host), reasons_(reasons) {}

  std::string_view name() const override { return "vta"; }
  // Its own operators, and kernels that a user scheduled with its pragmas.
  bool supports(const graph::Node& node) const override;
  void offload(graph::Graph& graph,
               const std::function<bool(const graph::Node&)>& is_elsewhere) const override;

  bool wants_channels_last(const graph::Node& node) const override { return host_.wants_channels_last(node); }
  std::vector<int64_t> winograd_tile(const graph::Node& conv) const override {
    return host_.winograd_tile(conv);
  }
  bool wants_chain(graph::Nodes, const graph::Value&, graph::Nodes) const override { return false; }

 private:
  runtime::vta::Config config_;
  const graph::Backend& host_;
  std::vector<std::string>& reasons_;
};

}  // namespace tilery::vta
