#include <cmath>

#include "ops/pool.h"
#include "ops/reduce.h"
#include "passes/testing.h"

namespace tilery::passes {
namespace {

void fold(graph::Graph& graph) { fold_into_convolutions(graph); }

using ops::kAdd;
using ops::kMul;
using ops::kSub;

using DeadCode = PassTest;

TEST_F(DeadCode, GoesButInputsStay) {
  Value x = input({2});
  g.add(ops::kNeg, {g.add(ops::kAbs, {input({2}, "unused")})});
  g.output("y", g.add(ops::kRelu, {x}));
  EXPECT_EQ(after(remove_dead_code), R"(
input %x: float32[2]
input %unused: float32[2]
%0: float32[2] = relu(%x)
output y = %0
)");
}

using Duplicates = PassTest;

TEST_F(Duplicates, MergeThroughChainsAndEqualConstants) {
  Value x = input({2});
  auto branch = [&] { return g.add(ops::kRelu, {g.add(kMul, {x, number(3)})}); };
  g.output("y", g.add(kSub, {branch(), branch()}));
  EXPECT_EQ(after(merge_duplicates), R"(
input %x: float32[2]
%0: float32[2] = mul(%x, 3)
%1: float32[2] = relu(%0)
%2: float32[2] = sub(%1, %1)
output y = %2
)");
}

TEST_F(Duplicates, MustAgreeInAttributesOrderAndBits) {
  Value x = input({2, 2, 2});
  for (const Value& y :
       {g.add(kMul, {x, number(0.0)}), g.add(kMul, {x, number(-0.0)}), g.add(kSub, {x, number(1)}),
        g.add(kSub, {number(1), x}), g.add(kAdd, {x, weights({2, 1})}), g.add(kAdd, {x, weights({1, 2})}),
        ops::transpose(g, x, {0, 2, 1}), ops::transpose(g, x, {1, 0, 2}), ops::reshape(g, x, {2, 4}),
        ops::reshape(g, x, {4, 2})}) {
    g.output("y", y);
  }
  expect_no_change(merge_duplicates);
}

using Simplify = PassTest;

TEST_F(Simplify, DropsNeutralOperandsAndSquaresByMultiplying) {
  Value x = g.add(ops::kDiv, {g.add(kMul, {number(1), input({2})}), number(1)});
  x = g.add(ops::Cast{DType::Float32}, {g.add(kSub, {x, number(0)})});
  g.output("y", g.add(ops::kPow, {g.add(ops::kPow, {x, number(1)}), number(2)}));
  EXPECT_EQ(after(simplify), R"(
input %x: float32[2]
%0: float32[2] = mul(%x, %x)
output y = %0
)");
}

TEST_F(Simplify, MergesViews) {
  Value x = input({2, 1, 3});
  Value there = g.add(kMul, {g.add(ops::Transpose{{2, 0, 1}}, {x}), number(1)});
  g.output("back", g.add(ops::Transpose{{1, 2, 0}}, {there}));
  g.output("onwards", g.add(ops::Transpose{{0, 2, 1}}, {there}));
  g.output("flat", g.add(ops::Reshape{{6}}, {g.add(ops::Transpose{{1, 0, 2}}, {x})}));
  EXPECT_EQ(after(simplify), R"(
input %x: float32[2, 1, 3]
%0: float32[3, 1, 2] = transpose<[2, 1, 0]>(%x)
%1: float32[6] = reshape(%x)
output back = %x
output onwards = %0
output flat = %1
)");
}

TEST_F(Simplify, LeavesNearMissesAlone) {
  Value x = input({2, 2});
  for (const Value& y :
       {g.add(kMul, {x, number(0)}), g.add(kAdd, {x, number(0)}), g.add(kSub, {x, number(-0.0)}),
        g.add(kSub, {number(0), x}), g.add(kSub, {x, x}), g.add(ops::kDiv, {number(1), x}),
        g.add(ops::kPow, {number(2), x}), g.add(ops::kPow, {x, number(2.0000002)}),
        g.add(kMul, {x, ops::reshape(g, number(1), {1, 1, 1})}),
        g.add(ops::kPow, {x, ops::reshape(g, number(2), {1, 1, 1})}),
        ops::cast(g, ops::cast(g, x, DType::Float16), DType::Float32), ops::transpose(g, x, {1, 0})}) {
    g.output("y", y);
  }
  expect_no_change(simplify);
}

using FoldIntoConvolutions = PassTest;

TEST_F(FoldIntoConvolutions, TakesShiftsAndScales) {
  g.set_sources({"conv"});
  Value y = conv(input({1, 2, 5}), 2);
  g.set_sources({"norm"});
  g.output("y", g.add(kAdd, {number(10), g.add(kMul, {g.add(kSub, {y, number(3)}), weights({2, 1})})}));
  EXPECT_EQ(after(fold), R"(
input %x: float32[1, 2, 5]
$0: float32[2, 2, 1] = {4, 2, -0, -1}
$1: float32[2] = {16, 13}
%0: float32[1, 2, 5] = conv<size=[1]>(%x, $0, $1)  # conv, norm
output y = %0
)");
}

TEST_F(FoldIntoConvolutions, DerivesLargeWeightsLazily) {
  g.output("y", g.add(kMul, {conv(input({1, 100, 5}), 50), weights({50, 1})}));
  EXPECT_EQ(after(fold), R"(
input %x: float32[1, 100, 5]
$0: float32[50, 100, 1] = {...}
$1: float32[50, 1, 1] = {...}
weight %0: float32[50, 100, 1] = mul($0, $1)
%1: float32[1, 50, 5] = conv<size=[1]>(%x, %0)
output y = %1
)");
}

TEST_F(FoldIntoConvolutions, LeavesNearMissesAlone) {
  Value x = input({1, 2, 2});
  Value shared = conv(x, 2);
  Value unknown_weights = g.add(ops::Conv{{{ops::Slide{}}}}, {x, input({2, 2, 1}, "w")});
  for (const Value& y : {shared, g.add(kMul, {shared, number(2)}), g.add(kMul, {unknown_weights, number(2)}),
                         g.add(kMul, {conv(x, 2), weights({2})}), g.add(kMul, {conv(x, 1), weights({2, 1})}),
                         g.add(kMul, {conv(x, 2), number(INFINITY)}), g.add(kSub, {number(1), conv(x, 2)}),
                         g.add(kMul, {conv(x, 2), input({2, 1}, "scale")})}) {
    g.output("y", y);
  }
  expect_no_change(fold);
}

using Layouts = PassTest;

TEST_F(Layouts, TransposesCancelBetweenConvolutions) {
  Value pooled =
      g.add(ops::MaxPool{{{ops::Slide{.size = 2}}}}, {g.add(ops::kRelu, {conv(input({1, 3, 8}), 4)})});
  Value sum = g.add(kAdd, {g.add(kMul, {conv(pooled, 4), weights({4, 1})}), pooled});
  g.output("y", ops::reduce(g, ops::Reduce::Kind::Mean, sum, {2}));
  EXPECT_EQ(after([](graph::Graph& graph) { choose_layouts(graph, TestBackend()); }), R"(
input %x: float32[1, 3, 8]
%0: float32[1, 8, 3] = transpose<[0, 2, 1]>(%x)
$0: float32[4, 3, 1] = {...}
%1: float32[1, 8, 4] = conv<size=[1], channels_last>(%0, $0)
%2: float32[1, 8, 4] = relu(%1)
%3: float32[1, 7, 4] = max_pool<size=[2], channels_last>(%2)
$1: float32[4, 4, 1] = {...}
%4: float32[1, 7, 4] = conv<size=[1], channels_last>(%3, $1)
$2: float32[1, 1, 4] = {-2, -1, 0, 1}
%5: float32[1, 7, 4] = mul(%4, $2)
%6: float32[1, 7, 4] = add(%5, %3)
%7: float32[1, 1, 4] = mean<axes=[1]>(%6)
%8: float32[1, 4, 1] = transpose<[0, 2, 1]>(%7)
output y = %8
)");
}

TEST_F(Layouts, FollowTheBackEndAndNotTheModelsOwnTransposes) {
  g.output("y",
           g.add(ops::kRelu, {conv(g.add(ops::kNeg, {ops::transpose(g, input({1, 8, 3}), {0, 2, 1})}), 4)}));
  TestBackend backend;
  backend.channels_last = false;
  expect_no_change([&](graph::Graph& graph) { choose_layouts(graph, backend); });
}

using Outputs = PassTest;

TEST_F(Outputs, EachGetsAValueOfItsOwn) {
  Value x = input({2});
  Value y = g.add(ops::kNeg, {x});
  g.output("first", y);
  g.output("again", y);
  g.output("echo", x);
  g.output("fixed", number(3));
  EXPECT_EQ(after(separate_outputs), R"(
input %x: float32[2]
%0: float32[2] = neg(%x)
%1: float32[2] = copy(%0)  # again
%2: float32[2] = copy(%x)  # echo
%3: float32[] = copy(3)  # fixed
output first = %0
output again = %1
output echo = %2
output fixed = %3
)");
}

}  // namespace
}  // namespace tilery::passes
