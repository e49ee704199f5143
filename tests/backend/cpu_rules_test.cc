// Each family of kernel, scheduled by the rules and compiled, against the reference interpreter.
#include <gmock/gmock.h>

#include "backend/cpu/rules.h"
#include "backend/cpu/tiling.h"
#include "common/functions.h"
#include "common/native_function.h"
#include "loop/generalize.h"
#include "loop/printer.h"

namespace tilery::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Sizes = std::vector<std::vector<int64_t>>;

struct Variant {
  const char* name;
  const char* target;
  int shared_panel_bytes = 0;
};

// LLVM splits vectors that are wider than the host's, so any machine can run the schedules of all.
class CpuRules : public testing::TestWithParam<Variant> {
 protected:
  static target::Hardware hardware() {
    target::Hardware hardware = cpu_named(GetParam().target).hardware;
    hardware.shared_panel_bytes = GetParam().shared_panel_bytes;
    return hardware;
  }

  // Returns the scheduled function's text.
  std::string check(const Function& function, double tolerance = 0, const Sizes& sizes = {{}}) {
    const loop::Schedule schedule = cpu::schedule_for_cpu(function, hardware());
    const std::string text = to_string(schedule.function());
    EXPECT_EQ(to_string(loop::Schedule(function, schedule.trace()).function()), text)
        << "the trace does not replay";
    for (const std::string& block : schedule.blocks()) {
      const bool is_large = loop::typical(element_count(schedule.block(block).output.shape())) > 64;
      EXPECT_FALSE(is_large && schedule.is_untouched(block)) << block << " has no schedule in\n" << text;
    }
    const NativeFunction native(schedule.function());
    for (const std::vector<int64_t>& dims : sizes) {
      const Tensors inputs = random_inputs(function, dims);
      EXPECT_TRUE(agree(function, native(scheduled_inputs(function, schedule, inputs), dims),
                        interpret(function, inputs, dims), tolerance))
          << testing::PrintToString(dims) << "\n"
          << text;
    }
    return text;
  }
};

INSTANTIATE_TEST_SUITE_P(, CpuRules,
                         testing::Values(Variant{"Avx2", "llvm -mcpu=haswell"},
                                         Variant{"Avx512", "llvm -mcpu=skylake-avx512"},
                                         Variant{"Neon", "llvm -mcpu=neoverse-n1"},
                                         Variant{"SharedPanels", "llvm -mcpu=x86-64-v2", 64}),
                         [](const auto& info) { return info.param.name; });

TEST_P(CpuRules, MatrixProducts) {
  for (const auto [m, n, k] :
       {std::array{1, 131, 5}, {7, 4, 1}, {13, 17, 19}, {50, 70, 33}, {5, 64, 0}, {0, 9, 3}}) {
    EXPECT_THAT(check(dense(m, n, k)), HasSubstr("tensorized"));
  }
  EXPECT_THAT(check(with_constants(dense(29, 83, 12), {1})), HasSubstr("prefetch"));
  for (const auto [m, n, k] : {std::array{1, 1, 1}, {9, 1, 77}, {6, 3, 5}, {3, 0, 2}}) check(dense(m, n, k));
}

TEST_P(CpuRules, OneRowDoesNotPrefetch) {
  EXPECT_THAT(check(with_constants(dense(1, 131, 12), {1})), Not(HasSubstr("prefetch")));
}

TEST(Tiling, IsSmallerForAShortReductionWhereRegistersAreFew) {
  const auto accumulators = [](double depth) {
    const cpu::ProductSizes sizes{1, 3136, 16, depth, depth, 4, true};
    const cpu::Tiling best = cpu::rank_tilings(sizes, cpu_named("llvm -mcpu=znver3").hardware).front();
    return best.rows * best.vectors;
  };
  EXPECT_EQ(accumulators(24), 8);
  EXPECT_EQ(accumulators(384), 12);
}

TEST_P(CpuRules, MatrixProductsOfOtherTypes) {
  for (const DType type : {DType::Float64, DType::Int32, DType::Int64, DType::UInt8})
    check(dense(9, 21, 7, type));
}

TEST_P(CpuRules, BatchedProductsThroughViews) {
  Builder b("scores");
  auto heads = [&](const char* name) {
    const Buffer x = b.input(name, f32, {2, 11, 30});
    return b.compute("heads", {2, 3, 11, 10},
                     [&](const Indices& i) { return x({i[0], i[2], i[1] * 10 + i[3]}); });
  };
  const Buffer q = heads("q");
  const Buffer k = heads("k");
  const Buffer scores =
      b.reduce("scores", {2, 3, 11, 11}, Combiner::Sum, {10}, [&](const Indices& i, const Indices& r) {
        return q({i[0], i[1], i[2], r[0]}) * k({i[0], i[1], i[3], r[0]});
      });
  EXPECT_THAT(check(std::move(b).finish({scores})),
              testing::AllOf(HasSubstr("tensorized"), Not(HasSubstr("heads"))));
}

TEST_P(CpuRules, Convolutions) {
  EXPECT_THAT(check(convolution({2, 7, 5, 6}, 19, {3, 1, 1})), HasSubstr("tensorized"));
  check(convolution({1, 11, 12, 3}, 8, {5, 2, 2}));
  check(convolution({1, 9, 9, 10}, 70, {1, 2, 0}));
  check(convolution({1, 8, 7, 1}, 5, {3, 1, 0, 2}));
  check(convolution({1, 1, 1, 9}, 1, {3, 1, 1}));
}

TEST_P(CpuRules, ConvolutionOfAnySize) {
  const Expr side = expr::dimension("side", {1, 100});
  check(convolution({expr::dimension("batch"), side, side, 5}, 18, {3, 2, 1}), 0,
        {{0, 4}, {1, 1}, {2, 7}, {1, 16}});
}

TEST_P(CpuRules, ConvolutionOfAnIntricateSize) {
  const Expr d = expr::dimension("d", {1, 64});
  check(convolution({2, d, floor_div(d + 1 - minimum(d, 4), 2), 3}, 9, {1, 1, 0}), 0, {{1}, {5}, {12}});
}

TEST_P(CpuRules, RowsStayInOneLoopThroughEveryStage) {
  Builder b("normalize");
  const Buffer x = b.input("x", f32, {1, 200, 96});
  const Buffer sum = add_reduction(b, "sum", x, 2, Combiner::Sum);
  const Buffer mean = b.compute("mean", sum.shape(), [&](const Indices& i) { return sum(i) / 32; });
  const Buffer centred =
      b.compute("centred", x.shape(), [&](const Indices& i) { return x(i) - mean(replaced(i, 2, 0)); });
  const Buffer result = add_softmax(b, centred, 2);
  const std::string text = check(std::move(b).finish({result}), 1e-6);
  EXPECT_EQ(text.find("parallel"), text.rfind("parallel")) << text;
  EXPECT_LT(text.find("parallel"), text.find("sum[")) << text;
}

TEST_P(CpuRules, Pools) {
  EXPECT_THAT(check(max_pool({2, 9, 7, 70}, {3, 2, 1})), HasSubstr("vectorized"));
  EXPECT_THAT(check(max_pool({1, 40, 33, 5}, {2, 1, 0})), HasSubstr("parallel"));
  check(max_pool({1, 6, 6, 1}, {3, 1, 1}));
  check(max_pool({0, 4, 4, 8}, {2, 2, 0}));
}

TEST_P(CpuRules, SoftmaxOnEveryAxis) {
  for (size_t axis = 0; axis < 3; ++axis) {
    check(softmax({9, 7, 131}, axis), 1e-6);
    check(softmax({1, 5, 1}, axis), 1e-6);
  }
  check(softmax({3, 5000}, 1), 1e-6);
  check(softmax({0, 5}, 1));
  check(softmax({5, 0}, 1));
}

TEST_P(CpuRules, Reductions) {
  for (const Combiner combiner : {Combiner::Sum, Combiner::Product, Combiner::Min, Combiner::Max}) {
    for (size_t axis = 0; axis < 2; ++axis) {
      Builder b("reduction");
      const Buffer result = add_reduction(b, "result", b.input("x", DType::Int32, {37, 45}), axis, combiner);
      EXPECT_THAT(check(std::move(b).finish({result})), HasSubstr("vectorized"));
    }
  }
}

TEST_P(CpuRules, MapsTransposesAndConcatenations) {
  Builder b("maps");
  const Buffer x = b.input("x", f32, {3, 130, 77});
  const Buffer y = b.input("y", f32, {3, 77, 5});
  const Buffer turned =
      b.compute("turned", {3, 77, 130}, [&](const Indices& i) { return x({i[0], i[2], i[1]}); });
  const Buffer joined = b.compute("joined", {3, 77, 135}, [&](const Indices& i) {
    return if_then_else(less(i[2], 130), turned(i), y({i[0], i[1], i[2] - 130}));
  });
  const Buffer signs = b.compute("signs", x.shape(), [&](const Indices& i) { return less(x(i), 0); });
  const Buffer result = add_relu(b, joined);
  check(std::move(b).finish({result, signs}));
}

TEST_P(CpuRules, SymbolicProductBiasAndSoftmax) {
  Builder b("symbolic");
  const Expr k = expr::dimension("K");
  const Buffer x = b.input("x", f32, {expr::dimension("M"), k});
  const Buffer result =
      add_softmax(b, add_bias(b, add_matmul(b, x, b.input("w", f32, {k, expr::dimension("N")}))), 1);
  Sizes sizes;
  for (const int64_t m : {0, 1, 7, 130}) {
    for (const int64_t depth : {0, 1, 7, 130}) {
      for (const int64_t n : {0, 1, 7, 130}) sizes.push_back({m, depth, n});
    }
  }
  const std::string text = check(loop::generalize(std::move(b).finish({result})).function, 1e-6, sizes);
  EXPECT_THAT(text, testing::AllOf(HasSubstr("tensorized"), HasSubstr("vectorized"), HasSubstr("parallel")));
}

}  // namespace
}  // namespace tilery::test
