#include "expr/simplify.h"
#include "graph/pattern.h"
#include "graph/rewrite.h"
#include "graph/testing.h"
#include "graph/verifier.h"
#include "loop/builder.h"
#include "ops/elementwise.h"
#include "ops/view.h"

namespace tilery::graph {
namespace {

// An operator from outside the library, with two results.
struct SumAndDifference {
  static constexpr std::string_view name = "sum_and_difference";
  static constexpr Structure structure = Structure::Opaque;

  std::vector<TensorType> infer(Types inputs, Assertions&) const { return {inputs[0], inputs[0]}; }
  std::vector<Buffer> compute(loop::Builder& b, Buffers x, Types results) const {
    return {b.compute("sum", results[0].shape, [&](const expr::Indices& at) { return x[0](at) + x[1](at); }),
            b.compute("difference", results[1].shape,
                      [&](const expr::Indices& at) { return x[0](at) - x[1](at); })};
  }
  bool operator==(const SumAndDifference&) const = default;
};

TEST_F(GraphTest, PrintsDimensionsAssertionsConstantsAndSources) {
  Value x = input({g.dimension("n", {1, 9}), 2}, "x.1");
  g.set_sources({"layer/0\n"});
  Value flat = ops::reshape(g, g.add(ops::kMul, {x, weights({2})}), {6});
  g.set_sources({});
  g.output("y", g.add(ops::kAdd, {flat, scalar(DType::Float32, 0.5)}));
  verify(graph);

  ASSERT_EQ(graph.assertions.size(), 1);
  EXPECT_EQ(graph.assertions[0].message, "node 'layer/0\n': cannot reshape [n, 2] to [6]");
  EXPECT_THAT(text(), testing::HasSubstr("\nassert "));
  graph.assertions.clear();
  EXPECT_EQ(text(), R"(
dim n in 1..9
input %"x.1": float32[n, 2]
$0: float32[2] = {-2, -1}
%0: float32[n, 2] = mul(%"x.1", $0)  # "layer/0\n"
%1: float32[6] = reshape(%0)  # "layer/0\n"
%2: float32[6] = add(%1, 0.5)
output y = %2
)");
}

TEST_F(GraphTest, TakesNewOperatorsWithSeveralResults) {
  Values known = g.add_node(SumAndDifference{}, {integers({5, 7}), integers({1, 2})});
  Values results = g.add_node(SumAndDifference{}, {g.input("x", known[0].type()), known[1]});
  g.output("y", results[1]);
  verify(graph);
  EXPECT_EQ(text(), R"(
input %x: int64[2]
$0: int64[2] = {4, 5}
%0: int64[2], %1: int64[2] = sum_and_difference(%x, $0)
output y = %1
)");
}

TEST_F(GraphTest, RegionsPrintNestedAndCannotSeeOutside) {
  Value x = input({2});
  std::vector<Graph> regions(1);
  Builder inner(regions[0]);
  inner.output("result", inner.add(ops::kNeg, {inner.input("argument", x.type())}));
  g.add_node(SumAndDifference{}, {x, x}, std::move(regions));
  verify(graph);
  EXPECT_THAT(text(), testing::HasSubstr("  region:\n    input %argument: float32[2]\n"));

  graph.nodes[0]->regions[0].nodes[0]->inputs[0] = x;
  EXPECT_THAT([&] { verify(graph); }, fails_with(ErrorKind::Internal, "not defined before it"));
}

TEST_F(GraphTest, VerifierFindsNodesOutOfOrderAndWrongTypes) {
  Value other = input({3}, "other");
  g.output("y", g.add(ops::kAbs, {g.add(ops::kNeg, {input({2})})}));

  std::swap(graph.nodes[0], graph.nodes[1]);
  EXPECT_THAT([&] { verify(graph); }, fails_with(ErrorKind::Internal, "not defined before it"));
  std::swap(graph.nodes[0], graph.nodes[1]);
  graph.nodes[0]->inputs[0] = other;
  EXPECT_THAT([&] { verify(graph); }, fails_with(ErrorKind::Internal, "other result types"));
}

TEST_F(GraphTest, RefusesShapesBeyondTheLimits) {
  int64_t huge = int64_t{1} << 40;
  EXPECT_THAT([&] { input({0, huge, huge}); }, fails_with(ErrorKind::InvalidModel, "too large"));
  EXPECT_THAT([&] { input({-1}); }, fails_with(ErrorKind::InvalidModel, "negative"));
  EXPECT_THAT([&] { input(Shape(kMaxRank + 1, 1)); }, fails_with(ErrorKind::Unsupported, "rank 33"));
  EXPECT_THAT([&] { g.add(ops::kAdd, {input({huge, 1}), input({huge})}); },
              fails_with(ErrorKind::InvalidModel, "too large"));
}

TEST_F(GraphTest, RefusesASizeThatGrowsWithoutBound) {
  Expr size = g.dimension("n");
  for (int i = 0; i < kLongestSize; ++i) size = floor_div(size * size, 3);
  EXPECT_THAT([&] { input({size}); }, fails_with(ErrorKind::Unsupported, "more than 512 operations"));
}

TEST_F(GraphTest, ASizeThatCouldBeNegativeIsAssertedAndClamped) {
  Value y = ops::expand(g, input({}), {g.dimension("n") - 2});
  EXPECT_EQ(expr::bounds(y.shape()[0]).min, 0);
  EXPECT_EQ(graph.assertions.size(), 1);
}

TEST_F(GraphTest, PatternsMatchOperatorsOperandsAndNumbers) {
  using namespace pattern;
  Value x = input({2});
  Value y = g.add(ops::kMul, {scalar(DType::Float32, -0.0), g.add(ops::kNeg, {x})});
  Value found;
  Pattern negated = made_by(ops::kNeg, {any(found)});

  EXPECT_TRUE(made_by_either_order(ops::kMul, negated, number(-0.0))(y));
  EXPECT_EQ(found, x);
  EXPECT_FALSE(made_by(ops::kMul, {negated, number(-0.0)})(y));
  EXPECT_FALSE(made_by_either_order(ops::kMul, negated, number(0.0))(y));
  EXPECT_FALSE(made_by_either_order(ops::kAdd, negated, number(-0.0))(y));
  EXPECT_FALSE(negated(x));
}

TEST_F(GraphTest, RewritingFoldsWhatBecomesConstantAndCountsUses) {
  Value x = input({});
  Value negated = g.add(ops::kNeg, {x});
  g.output("y", g.add(ops::kAdd, {g.add(ops::kAbs, {negated}), x}));

  std::vector<bool> x_has_one_use;
  rewrite(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<Values> {
    x_has_one_use.push_back(rewriter.has_one_use(x));
    if (node.results[0] == negated) return Values{scalar(DType::Float32, -3)};
    return std::nullopt;
  });
  EXPECT_THAT(x_has_one_use, testing::ElementsAre(false, true, true));
  EXPECT_EQ(text(), R"(
input %x: float32[]
%0: float32[] = add(3, %x)
output y = %0
)");
}

}  // namespace
}  // namespace tilery::graph
