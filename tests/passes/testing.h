#pragma once

#include "graph/testing.h"
#include "graph/verifier.h"
#include "ops/activation.h"
#include "ops/conv.h"
#include "ops/view.h"
#include "passes/passes.h"

namespace tilery::passes {

using graph::Shape;
using graph::Value;
using graph::weights;

struct TestBackend : graph::Backend {
  std::string_view name() const override { return "test"; }
  bool supports(const graph::Node& node) const override { return node.op.name() != "erf"; }
  bool wants_channels_last(const graph::Node&) const override { return channels_last; }
  std::vector<int64_t> winograd_tile(const graph::Node&) const override { return tile; }
  bool wants_chain(graph::Nodes producer, const Value&, graph::Nodes consumer) const override {
    return producer.size() + consumer.size() <= most_chained;
  }

  bool channels_last = true;
  std::vector<int64_t> tile;
  size_t most_chained = 0;
};

class PassTest : public graph::GraphTest {
 protected:
  static Value number(double value) { return graph::scalar(DType::Float32, value); }

  // Over one spatial axis, with a window of one element.
  Value conv(const Value& x, int outputs) {
    return g.add(ops::Conv{{{ops::Slide{}}}}, {x, weights({outputs, x.shape()[1], 1})});
  }

  template <class Pass>
  std::string after(const Pass& pass) {
    pass(graph);
    remove_dead_code(graph);
    graph::verify(graph);
    return text();
  }

  template <class Pass>
  void expect_no_change(const Pass& pass) {
    std::string before = after(remove_dead_code);
    EXPECT_EQ(after(pass), before);
  }
};

}  // namespace tilery::passes
