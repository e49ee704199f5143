#include "loop/schedule/schedule.h"

#include <gmock/gmock.h>

#include "common/functions.h"
#include "common/tensors.h"
#include "loop/lower/lower.h"
#include "loop/printer.h"
#include "support/error.h"

namespace tilery::test {
namespace {

namespace step = loop::step;
using loop::Schedule;
using testing::HasSubstr;

Function relu(const Expr& size) {
  Builder b("f");
  const Buffer result = add_relu(b, b.input("x", f32, {size}));
  return std::move(b).finish({result});
}

// The message with which a step is refused. The schedule must be left as it was.
std::string refusal(Schedule& schedule, const loop::Step& step) {
  const std::string before = to_string(schedule.function());
  try {
    schedule.apply(step);
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::InvalidInput);
    EXPECT_EQ(to_string(schedule.function()), before);
    return error.what();
  }
  return "accepted";
}

TEST(Schedule, SplitsShrinkOrBalanceTheTail) {
  EXPECT_EQ(to_string(Schedule(relu(14), {step::Split{"relu.i0", 6}}).function().body),
            "for relu.i0o < 3:\n"
            "  for relu.i0i < min(14 - relu.i0o * 6, 6):\n"
            "    relu[i0 = relu.i0o * 6 + relu.i0i] = max(x[i0], 0f)\n");
  EXPECT_THAT(to_string(Schedule(relu(14), {step::Split{"relu.i0", 6, step::Tail::Balance}}).function()),
              HasSubstr("relu[i0 = relu.i0o * 4 + min(relu.i0o, 2) + relu.i0i]"));
}

TEST(Schedule, AnOverlappingSplitRepeatsOnlyMaps) {
  EXPECT_EQ(to_string(Schedule(relu(14), {step::Split{"relu.i0", 6, step::Tail::Overlap}}).function().body),
            "for relu.i0o < 3:\n"
            "  for relu.i0i < 6:\n"
            "    relu[i0 = min(relu.i0o * 6, 8) + relu.i0i] = max(x[i0], 0f)\n");
  Schedule s(dense(5, 10, 9));
  EXPECT_THAT(refusal(s, step::Split{"relu.i0", 6, step::Tail::Overlap}), HasSubstr("less than the factor"));
  EXPECT_THAT(refusal(s, step::Split{"product.i1", 6, step::Tail::Overlap}), HasSubstr("twice"));
}

TEST(Schedule, ComputeAtMovesABlockInwardsAgain) {
  Schedule s(dense(64, 48, 5),
             {step::Inline{"biased"}, step::Split{"relu.i0", 4}, step::ComputeAt{"product", "relu.i0o"},
              step::ComputeAt{"product", "relu.i0i"}});
  EXPECT_THAT(to_string(loop::lower(s.function()).function),
              HasSubstr("allocate product: float32[48] on the stack"));
  EXPECT_THAT(refusal(s, step::ComputeAt{"product", "relu.i0o"}), HasSubstr("only move inwards"));
  s.split("product.i1", 8);
  EXPECT_THAT(refusal(s, step::ComputeAt{"product", "relu.i1"}), HasSubstr("already scheduled"));
}

TEST(Schedule, ComputeAtShrinksTheProducersStorage) {
  Schedule schedule(dense(64, 48, 5), {step::Inline{"biased"}, step::Split{"relu.i0", 4},
                                       step::ComputeAt{"product", "relu.i0o"}});
  EXPECT_THAT(to_string(loop::lower(schedule.function()).function),
              HasSubstr("allocate product: float32[192] on the stack"));
}

TEST(Schedule, TemporariesTooLargeForTheStackAreScratchOrWorkspace) {
  const loop::Trace trace{step::Inline{"biased"}, step::ComputeAt{"product", "relu.i0"}};
  Schedule schedule(dense(3, 5000, 2), trace);
  EXPECT_EQ(loop::lower(schedule.function()).workspaces, 1);
  schedule.apply(step::Parallelize{"relu.i0"});
  const loop::Lowered lowered = loop::lower(schedule.function());
  EXPECT_EQ(lowered.workspaces, 0);
  EXPECT_EQ(lowered.scratch_bytes, Expr(20032));
}

TEST(Schedule, PrecomputeReplacesAWeightByItsPackedForm) {
  const Schedule schedule(
      with_constants(dense(2, 10, 3), {1}),
      {step::CacheRead{"product", 1}, step::TransformLayout{"product_in1", step::CutIntoPanels{4, 0}},
       step::Precompute{"product_in1"}});
  EXPECT_THAT(to_string(schedule.function()),
              HasSubstr("(x: float32[2, 3], bias: float32[10], const product_in1: float32[3, 3, 4])"));
  EXPECT_THAT(to_string(schedule.precomputed().at(0)),
              HasSubstr("if(i0 * 4 + i2 < 10, w[i1, i0 * 4 + i2], 0f)"));
}

TEST(Schedule, RefusesIllegalStepsWithTheReason) {
  Schedule s(dense(expr::dimension("m"), 10, 9));
  EXPECT_EQ(refusal(s, step::Parallelize{"product.k0"}),
            "cannot parallel product.k0: product reduces over it");
  EXPECT_THAT(refusal(s, step::Split{"nowhere", 2}), HasSubstr("no loop named 'nowhere'"));
  EXPECT_THAT(refusal(s, step::Split{"relu.i0", 0}), HasSubstr("must be from 1 to"));
  EXPECT_THAT(refusal(s, step::Split{"relu.i0", 2, step::Tail::Overlap}), HasSubstr("less than the factor"));
  EXPECT_THAT(refusal(s, step::Fuse{{"product.i1", "product.k0"}}), HasSubstr("some of the loops reduce"));
  EXPECT_THAT(refusal(s, step::Reorder{{"product.i0", "relu.i0"}}), HasSubstr("perfect nest"));
  EXPECT_THAT(refusal(s, step::Unroll{"relu.i0"}), HasSubstr("may be more than 256"));
  EXPECT_THAT(refusal(s, step::Vectorize{"relu.i0", 8}), HasSubstr("one block"));
  EXPECT_THAT(refusal(s, step::Vectorize{"relu.i1", 3}), HasSubstr("power of two"));
  EXPECT_THAT(refusal(s, step::Inline{"product"}), HasSubstr("a reduction"));
  EXPECT_THAT(refusal(s, step::Inline{"relu"}), HasSubstr("an output"));
  EXPECT_THAT(refusal(s, step::ComputeAt{"product", "relu.i0"}), HasSubstr("biased reads it outside"));
  EXPECT_THAT(refusal(s, step::Tensorize{"product.i0", 8}), HasSubstr("then rows, then columns"));
  EXPECT_THAT(refusal(s, step::Precompute{"product"}), HasSubstr("x is not constant"));
  s.split("relu.i1", 4);
  EXPECT_THAT(refusal(s, step::Reorder{{"relu.i1i", "relu.i1o"}}), HasSubstr("depends on relu.i1o"));
  s.apply(step::Parallelize{"relu.i0"});
  EXPECT_THAT(refusal(s, step::Parallelize{"relu.i1o"}), HasSubstr("do not nest"));
}

TEST(Schedule, DoesNotMoveABlockPastAStoreToWhatItReads) {
  Builder b("f");
  const Buffer state = b.temporary("state", f32, {});
  b.store(state, {}, 1);
  const Buffer seen = b.compute("seen", {2}, [&](const Indices&) { return state({}); });
  b.store(state, {}, 2);
  const Buffer result = add_relu(b, seen);
  Schedule schedule(std::move(b).finish({result}));
  EXPECT_THAT(refusal(schedule, step::Inline{"seen"}), HasSubstr("overwritten later"));
}

}  // namespace
}  // namespace tilery::test
