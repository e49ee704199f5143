#include "ops/matmul.h"
#include "passes/testing.h"

namespace tilery::passes {
namespace {

class Chain : public PassTest {
 protected:
  Value dense(const Value& x, int width) {
    return g.add(ops::MatMul{}, {x, weights({x.shape().back(), width})});
  }

  std::string chained(size_t most_nodes) {
    TestBackend backend;
    backend.most_chained = most_nodes;
    std::vector<Group> groups = fuse(graph);
    chain(groups, graph, backend);
    return "\n" + to_string(groups);
  }

  Value x = input({3, 4});
};

TEST_F(Chain, CrossesTheLargestValueFirst) {
  const Value narrow = g.add(ops::kRelu, {dense(x, 2)});
  g.output("y", dense(g.add(ops::kTanh, {dense(narrow, 9)}), 4));
  EXPECT_EQ(chained(4), "\nkernel matmul relu\nkernel matmul tanh matmul\n");
  EXPECT_EQ(chained(5), "\nkernel matmul relu matmul tanh matmul\n");
}

TEST_F(Chain, StopsAtAValueThatOthersNeed) {
  const Value shared = dense(x, 4);
  const Value output = dense(shared, 4);
  g.output("y", output);
  g.output("z", dense(output, 4));
  g.output("w", dense(shared, 5));
  EXPECT_EQ(chained(9), "\nkernel matmul\nkernel matmul\nkernel matmul\nkernel matmul\n");
}

}  // namespace
}  // namespace tilery::passes
