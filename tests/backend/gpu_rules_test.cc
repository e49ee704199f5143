// Kernels for GPUs against the reference interpreter. They run on Vulkan, whose driver compiles fastest, or
// on the target in TILERY_GPU.
#include <gmock/gmock.h>

#include "backend/gpu/rules.h"
#include "backend/random_steps.h"
#include "common/gpu_function.h"

namespace tilery::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Sizes = std::vector<std::vector<int64_t>>;

target::GpuTarget tested_gpu(const std::string& options = "") {
  const char* given = std::getenv("TILERY_GPU");
  return gpu_named(fmt::format("{} {}", given ? given : "vulkan", options));
}

// Returns how many grids there are.
size_t check_on_gpu(const Function& function, const loop::Schedule& schedule, double tolerance,
                    const Sizes& sizes, const target::GpuTarget& target = tested_gpu()) {
  SCOPED_TRACE(to_string(function) + loop::to_text(schedule.trace()));
  const GpuFunction compiled(schedule.function(), target);
  for (const std::vector<int64_t>& dims : sizes) {
    const Tensors inputs = random_inputs(function, dims);
    EXPECT_TRUE(agree(function, compiled(scheduled_inputs(function, schedule, inputs), dims),
                      interpret(function, inputs, dims), tolerance))
        << testing::PrintToString(dims);
  }
  return compiled.grids().size();
}

// Returns the number of grids, and then the steps.
std::string check_rules(const Function& function, double tolerance = 0, const Sizes& sizes = {{}},
                        const target::GpuTarget& target = tested_gpu()) {
  const loop::Schedule schedule = gpu::schedule_for_gpu(function, target);
  const std::string steps = loop::to_text(schedule.trace());
  EXPECT_EQ(to_string(loop::Schedule(function, loop::parse_trace(steps)).function()),
            to_string(schedule.function()));
  return fmt::format("grids: {}\n{}", check_on_gpu(function, schedule, tolerance, sizes, target), steps);
}

auto is_one_grid(const std::string& step) { return AllOf(HasSubstr("grids: 1\n"), HasSubstr(step)); }

Function attention(const Expr& queries, const Expr& keys, int width) {
  Builder b("attention");
  const Buffer q = b.input("q", f32, {2, queries, width});
  const Buffer k = b.input("k", f32, {2, keys, width});
  const Buffer v = b.input("v", f32, {2, keys, width});
  const Buffer scores = b.reduce(
      "scores", {2, queries, keys}, Combiner::Sum, {width},
      [&](const Indices& i, const Indices& r) { return q({i[0], i[1], r[0]}) * k({i[0], i[2], r[0]}); });
  const Buffer shares = add_softmax(b, scores, 2);
  const Buffer mixed = b.reduce(
      "mixed", {2, queries, width}, Combiner::Sum, {keys},
      [&](const Indices& i, const Indices& r) { return shares({i[0], i[1], r[0]}) * v({i[0], r[0], i[2]}); });
  return std::move(b).finish({mixed});
}

Function reduction(const loop::Shape& shape, size_t axis, Combiner combiner, DType type = f32) {
  Builder b("reduction");
  const Buffer result = add_reduction(b, "result", b.input("x", type, shape), axis, combiner);
  return std::move(b).finish({result});
}

TEST(GpuRules, MatrixProductsAreTiledWithTheirEpilogues) {
  for (const auto [m, n, k] : {std::array{13, 17, 19}, {50, 70, 33}, {64, 128, 32}, {4, 131, 5}})
    EXPECT_THAT(check_rules(dense(m, n, k)), is_one_grid("cooperate"));
  for (const auto [m, n, k] : {std::array{1, 1, 1}, {9, 1, 77}, {1, 70, 300}, {3, 0, 2}, {5, 64, 0}})
    EXPECT_THAT(check_rules(dense(m, n, k)), Not(HasSubstr("cooperate")));
  for (const DType type : {DType::Float64, DType::Int32, DType::Int64, DType::UInt8})
    check_rules(dense(9, 21, 7, type));
}

TEST(GpuRules, ALongDepthIsSharedAmongBlocks) {
  EXPECT_THAT(check_rules(dense(8, 8, 2048)), AllOf(HasSubstr("rfactor"), HasSubstr("cooperate")));
}

TEST(GpuRules, ConvolutionsAreProducts) {
  EXPECT_THAT(check_rules(convolution({2, 7, 5, 8}, 19, {3, 1, 1})), is_one_grid("cooperate"));
  EXPECT_THAT(check_rules(convolution({1, 11, 12, 3}, 8, {5, 2, 2})), is_one_grid("precompute"));
  check_rules(convolution({1, 9, 9, 10}, 20, {3, 2, 1, 2}));
  EXPECT_THAT(check_rules(max_pool({2, 9, 7, 5}, {3, 2, 1})), is_one_grid("threadIdx.x"));
}

TEST(GpuRules, AttentionStoresNoScores) {
  for (const auto [queries, keys, width] : {std::array{9, 7, 8}, {20, 150, 12}, {32, 32, 16}})
    EXPECT_THAT(check_rules(attention(queries, keys, width), 2e-5), is_one_grid("cooperate"));
}

TEST(GpuRules, ARowsReductionsShareABlock) {
  EXPECT_THAT(check_rules(softmax({5, 1000}, 1), 1e-6), is_one_grid("vectorize"));
  EXPECT_THAT(check_rules(softmax({70, 90}, 0), 1e-6), is_one_grid("threadIdx.x"));
  EXPECT_THAT(check_rules(reduction({70001}, 0, Combiner::Sum)), HasSubstr("rfactor"));
  EXPECT_THAT(check_rules(reduction({999, 40}, 0, Combiner::Min, DType::Int8)), HasSubstr("rfactor"));
}

TEST(GpuRules, SizesMayBeSymbolic) {
  const Expr m = expr::dimension("m"), n = expr::dimension("n");
  const Sizes sizes{{1, 1}, {0, 5}, {37, 70}, {5, 0}};
  EXPECT_THAT(check_rules(dense(m, 20, n), 0, sizes), is_one_grid("cooperate"));
  EXPECT_THAT(check_rules(attention(m, n, 8), 2e-5, sizes), is_one_grid("cooperate"));
  check_rules(softmax({m, n}, 1), 1e-6, sizes);
}

TEST(GpuRules, FollowTheTargetsLimits) {
  for (const char* limits : {"-max_num_threads=1", "-max_num_threads=20", "-max_shared_memory_per_block=0",
                             "-max_shared_memory_per_block=1500"}) {
    SCOPED_TRACE(limits);
    check_rules(dense(20, 33, 17), 0, {{}}, tested_gpu(limits));
    check_rules(attention(9, 70, 8), 2e-5, {{}}, tested_gpu(limits));
  }
}

TEST(GpuRules, EveryChoiceKeepsTheFunctionsValue) {
  int decisions = 0;
  for (const unsigned seed : seeds(100)) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomSteps random(seed);
    const Function function = seed % 10 == 9
                                  ? attention(4 + random.below(20), 4 + random.below(70), 4 + random.below(9))
                                  : random.function();
    const auto any = [&](const std::string&, std::span<const loop::Option> options) -> size_t {
      ++decisions;
      return seed % 2 == 0 ? 0 : random.below(options.size());
    };
    try {
      check_on_gpu(function, gpu::schedule_for_gpu(function, tested_gpu(), any), 2e-5,
                   {std::vector<int64_t>(function.dims.size(), random.below(20))});
    } catch (const Error& error) {
      ADD_FAILURE() << error.what() << "\n" << to_string(function);
    }
  }
  EXPECT_GT(decisions, 50);
}

TEST(GpuSchedule, AnyTileKeepsTheFunctionsValue) {
  for (const unsigned seed : seeds(30)) {
    RandomSteps random(seed);
    const bool is_dense = seed % 2 == 0;
    const Function function = is_dense ? dense(1 + random.below(30), 1 + random.below(40), random.below(20))
                                       : convolution({1, 5, 6, 1 + random.below(8)}, 12, {3, 1, 0});
    loop::Schedule schedule(function);
    schedule.apply(step::Inline{"biased"});
    schedule.apply(step::Cooperate{is_dense ? "product" : "conv", random.tile_shape()});
    EXPECT_EQ(check_on_gpu(function, schedule, 0, {{}}), 1);
  }
}

TEST(GpuSchedule, AnyStepsKeepTheFunctionsValue) {
  int checked = 0;
  for (const unsigned seed : seeds(150)) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomSteps random(seed);
    const Function function = random.function();
    const loop::Schedule schedule = random.schedule(function);
    try {
      check_on_gpu(function, schedule, 1e-6, {std::vector<int64_t>(function.dims.size(), random.below(8))});
      ++checked;
    } catch (const Error& error) {
      // A GPU refuses a buffer that it cannot hold.
      EXPECT_NE(error.kind(), ErrorKind::Internal) << error.what() << "\n" << to_string(schedule.function());
    }
  }
  EXPECT_GT(checked, 100);
}

}  // namespace
}  // namespace tilery::test
