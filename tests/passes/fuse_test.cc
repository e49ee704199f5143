#include <map>

#include "loop/printer.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/reduce.h"
#include "passes/pipeline.h"
#include "passes/testing.h"

namespace tilery::passes {
namespace {

using ops::kAdd;
using ops::kMul;
using ops::kRelu;
using testing::ElementsAre;

class Fuse : public PassTest {
 protected:
  Value dense(const Value& x) { return g.add(ops::MatMul{}, {x, weights({x.shape().back(), 4})}); }
  Value mean(const Value& x, int axis) { return ops::reduce(g, ops::Reduce::Kind::Mean, x, {axis}); }

  std::string groups_for(const Value& y) {
    g.output("y", y);
    return "\n" + to_string(fuse(graph));
  }

  Value x = input({3, 4});
};

TEST_F(Fuse, AnEpilogueMayBeADiamond) {
  Value y = g.add(kAdd, {dense(x), weights({4})});
  EXPECT_EQ(groups_for(dense(g.add(kMul, {y, g.add(ops::kTanh, {y})}))), R"(
kernel matmul add tanh mul
kernel matmul
)");
}

TEST_F(Fuse, AGroupRunsAfterEverythingThatItsEpilogueReads) {
  Value main = dense(x);
  Value shortcut = g.add(ops::kNeg, {dense(x)});
  EXPECT_EQ(groups_for(g.add(kRelu, {g.add(kAdd, {main, shortcut})})), R"(
kernel matmul neg
kernel matmul add relu
)");
}

TEST_F(Fuse, AnEpilogueStopsWhereItWouldMakeACycle) {
  Value y = g.add(kRelu, {dense(x)});
  EXPECT_EQ(groups_for(g.add(kAdd, {y, dense(y)})), R"(
kernel matmul relu
kernel matmul add
)");
}

TEST_F(Fuse, AnEpilogueStopsAtAnOutputAndAtAWideningBroadcast) {
  Value seen = dense(x);
  g.output("seen", seen);
  EXPECT_EQ(groups_for(g.add(kAdd, {dense(g.add(kRelu, {seen})), weights({2, 1, 1})})), R"(
kernel matmul
kernel relu matmul
kernel add
)");
}

TEST_F(Fuse, ASpelledOutNormalisationIsOneGroupBetweenMatmuls) {
  Value y = dense(x);
  Value centered = g.add(ops::kSub, {y, mean(y, 1)});
  Value deviation = g.add(ops::kSqrt, {mean(g.add(kMul, {centered, centered}), 1)});
  EXPECT_EQ(groups_for(dense(g.add(kMul, {g.add(ops::kDiv, {centered, deviation}), weights({4})}))), R"(
kernel matmul
kernel mean sub mul mean sqrt div mul
kernel matmul
)");
}

TEST_F(Fuse, ReductionsOverOtherAxesOrRowsStayApart) {
  Value columns = g.add(kRelu, {mean(x, 0)});
  EXPECT_EQ(groups_for(g.add(ops::Softmax{{1}}, {g.add(kAdd, {x, mean(columns, 1)})})), R"(
kernel mean
kernel relu mean
kernel add softmax
)");
}

TEST_F(Fuse, OnlyALoneReshapeInsideTheModelIsAnAlias) {
  Value shared = ops::reshape(g, x, {2, 6});
  g.output("flat", ops::reshape(g, x, {12}));
  g.output("other", dense(shared));
  EXPECT_EQ(groups_for(dense(ops::transpose(g, shared, {1, 0}))), R"(
alias reshape
kernel reshape
kernel matmul
kernel transpose matmul
)");
}

TEST_F(Fuse, DerivedWeightsGroupOnlyWithEachOther) {
  Value derived = g.add(ops::kNeg, {ops::transpose(g, weights({2000, 4}), {1, 0})});
  EXPECT_EQ(groups_for(g.add(ops::MatMul{}, {x, derived})), R"(
weight transpose neg
kernel matmul
)");
}

TEST_F(Fuse, EqualWorkGivesEqualFunctions) {
  Value y = x;
  for (const char* layer : {"first", "second"}) {
    g.set_sources({layer});
    y = g.add(kRelu, {g.add(kMul, {dense(y), number(0.5)})});
  }
  g.output("y", y);
  std::vector<Group> groups = fuse(graph);

  ASSERT_EQ(groups.size(), 2);
  EXPECT_EQ(name_of(groups[1]), "matmul_mul_relu");
  EXPECT_THAT(sources_of(groups[1]), ElementsAre("second"));
  EXPECT_THAT(groups[1].inputs, ElementsAre(groups[0].outputs[0], groups[1].nodes[0]->inputs[1]));
  EXPECT_EQ(loop::to_string(to_function(groups[0])), loop::to_string(to_function(groups[1])));
}

TEST_F(Fuse, AVeryLongChainGivesGroupsOfBoundedSize) {
  Value y = dense(x);
  for (int i = 1; i < 20000; ++i) y = g.add(i % 2 ? kAdd : kMul, {y, x});
  g.output("y", y);
  std::map<size_t, int> groups_by_size;
  for (const Group& group : optimize(graph, TestBackend())) ++groups_by_size[group.nodes.size()];
  EXPECT_THAT(groups_by_size, ElementsAre(testing::Pair(32, 1), testing::Pair(64, 312)));
}

using Pipeline = PassTest;

TEST_F(Pipeline, TimesAndDumpsEveryPass) {
  g.output("y", g.add(kRelu, {conv(g.add(kRelu, {conv(input({1, 3, 8}), 4)}), 4)}));
  std::vector<std::string> timed, dumped, texts;
  optimize(graph, TestBackend(),
           {[&](std::string_view pass, double) { timed.emplace_back(pass); },
            [&](std::string_view pass, const std::string& text) {
              dumped.emplace_back(pass);
              texts.push_back(text);
            }});
  EXPECT_EQ(timed, dumped);
  EXPECT_THAT(dumped, testing::IsSupersetOf({"choose_layouts", "simplify", "fuse"}));
  EXPECT_EQ(texts.back(), "kernel transpose conv relu\nkernel conv relu\nkernel transpose\n");
}

TEST_F(Pipeline, NamesTheNodeThatTheBackEndCannotRun) {
  g.set_sources({"gelu"});
  g.output("y", g.add(ops::kErf, {input({2})}));
  EXPECT_THAT([&] { optimize(graph, TestBackend()); },
              graph::fails_with(ErrorKind::Unsupported, "node 'gelu': the test back end"));
}

}  // namespace
}  // namespace tilery::passes
