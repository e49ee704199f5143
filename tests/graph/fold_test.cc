#include "expr/simplify.h"
#include "graph/elements.h"
#include "graph/testing.h"
#include "ops/elementwise.h"
#include "ops/extend.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/view.h"

namespace tilery::graph {
namespace {

class Fold : public GraphTest {
 protected:
  Value sizes(const Shape& list) { return g.elements({DType::Int64, {list.size()}}, list); }

  static Shape contents(const Value& value) {
    Shape list(*static_element_count(value.shape()));
    for (size_t i = 0; i < list.size(); ++i) list[i] = to_index(element_of(value, static_cast<int64_t>(i)));
    return list;
  }

  Expr n = g.dimension("n");
};

TEST_F(Fold, InterpretsSmallConstants) {
  Value y = g.add(ops::kMod, {integers({-7, 7}), integers({3, -3})});
  EXPECT_TRUE(graph.nodes.empty());
  EXPECT_EQ(contents(y), (Shape{2, -2}));
}

TEST_F(Fold, AReshapedConstantSharesItsBytes) {
  Value large = weights({100, 100});
  EXPECT_EQ(ops::reshape(g, large, {10000}).storage()->bytes.data(), large.storage()->bytes.data());
}

TEST_F(Fold, LargeOrSlowResultsBecomeDerivedWeights) {
  Value transposed = ops::transpose(g, weights({100, 100}), {1, 0});
  Value small_but_slow = g.add(ops::MatMul{}, {weights({50, 50}), weights({50, 50})});
  for (const Value& value : {transposed, g.add(ops::kNeg, {transposed}), small_but_slow}) {
    EXPECT_TRUE(value.is_weight());
    EXPECT_FALSE(value.storage());
  }
  EXPECT_FALSE(g.add(ops::kAdd, {transposed, input({100})}).is_weight());
}

TEST_F(Fold, NeverWidensAStoredWeight) {
  Value bytes = ops::cast(g, weights({100, 100}), DType::Int8);
  EXPECT_TRUE(bytes.is_weight());
  EXPECT_FALSE(ops::cast(g, bytes, DType::Float32).is_weight());
  EXPECT_FALSE(ops::expand(g, weights({100}), {100, 100}).is_weight());
}

TEST_F(Fold, ASliceThatStartsAtADimensionIsNoWeight) {
  Value part = ops::slice(g, weights({100}), {{{minimum(n, 90), 10}}});
  EXPECT_FALSE(part.is_weight());
  EXPECT_FALSE(has_known_elements(part));
}

TEST_F(Fold, EmptyResultsNeedNoNode) { EXPECT_TRUE(g.add(ops::kNeg, {input({0, 3})}).storage()); }

TEST_F(Fold, ShapeArithmeticGivesDimensionExpressions) {
  Value first = g.add(ops::Gather{0}, {sizes({n, 6}), integers({-2})});
  Value doubled = g.add(ops::kDiv, {g.add(ops::kMul, {first, integers({6})}), integers({3})});
  EXPECT_EQ(contents(ops::concat(g, {doubled, integers({-1})}, 0)), (Shape{expr::simplify(2 * n), -1}));
}

TEST_F(Fold, WhatHoldsForEverySizeBecomesConstant) {
  Value shape = sizes({n, -1});
  Value is_kept = g.add(ops::kEqual, {shape, integers({-1})});
  EXPECT_TRUE(is_kept.storage());
  EXPECT_EQ(contents(g.add(ops::Where{}, {is_kept, integers({1}), shape})), (Shape{n, 1}));
}

TEST_F(Fold, RunawayArithmeticIsLeftToAKernel) {
  Value power = sizes({n + 3});
  for (int i = 0; i < 1000; ++i) power = g.add(ops::kMul, {power, power});
  EXPECT_FALSE(has_known_elements(power));
}

TEST_F(Fold, ChecksOnDimensionsBecomeAssertions) {
  g.add(ops::kDiv, {integers({12}), sizes({n})});
  ASSERT_EQ(graph.assertions.size(), 1);
  EXPECT_EQ(graph.assertions[0].message, "integer division by zero");
  EXPECT_THAT([&] { g.add(ops::Gather{0}, {sizes({n}), integers({1})}); },
              fails_with(ErrorKind::InvalidModel, "out of range"));
}

}  // namespace
}  // namespace tilery::graph
