#include <gmock/gmock.h>

#include <random>

#include "plan/lower.h"
#include "plan/memory.h"
#include "runtime/vm.h"
#include "support/error.h"

namespace tilery::plan {
namespace {

using expr::Expr;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string listing(const Entry& entry) {
  const LoweredProgram lowered = lower({{entry}});
  validate(lowered.plan, {.entries = lowered.signatures, .weight_count = 1});
  return disassemble(lowered.plan, lowered.signatures);
}

// x -> four kernels in a row -> y
Entry chain(const expr::Shape& shape) {
  Entry entry;
  TensorId last = entry.add({DType::Float32, shape, Input{}});
  entry.inputs = {{"x", last}};
  for (int i = 0; i < 4; ++i) {
    const TensorId next = entry.add({DType::Float32, shape, Temporary{}});
    entry.scope.steps.push_back({KernelCall{"step", {last, next}}});
    last = next;
  }
  entry.outputs = {{"y", last}};
  return entry;
}

TEST(Lower, AStaticChainNeedsTwoBuffers) {
  EXPECT_EQ(listing(chain({10, 10})), R"(main:
  b0 = input 'x'
  b1 = output 'y', 10, 10
  reserve pool0, 896
  b2 = place pool0, 0
  b3 = place pool0, 448
  b4 = place pool0, 0
  call step, 0, b0, b2
  call step, 0, b2, b3
  call step, 0, b3, b4
  call step, 0, b4, b1
)");
}

TEST(Lower, SymbolicOffsetsAreComputedAtRunTime) {
  EXPECT_THAT(listing(chain({expr::dimension("n")})), HasSubstr(R"(
  r2 = mul 4, $n
  b1 = output 'y', $n
  r5 = add r2, 63
  r7 = and r5, -64
  r8 = add r7, r7
  reserve pool0, r8
  b2 = place pool0, 0
  b3 = place pool0, r7
  b4 = place pool0, 0
)"));
}

TEST(Lower, OutputsThatNoKernelWritesAreCopied) {
  Entry entry;
  const TensorId x = entry.add({DType::Int8, {6}, Input{}});
  const TensorId weight = entry.add({DType::Int8, {2}, Weight{0}});
  const TensorId result = entry.add({DType::Int8, {6}, Temporary{}});
  const TensorId reshaped = entry.add({DType::Int8, {2, 3}, Alias{result}});
  entry.inputs = {{"x", x}};
  entry.scope.steps = {{KernelCall{"k", {x, result}}}};
  entry.outputs = {{"reshaped", reshaped}, {"result", result}, {"x", x}, {"weight", weight}};
  EXPECT_THAT(listing(entry), HasSubstr(R"(
  call k, 0, b0, b1
  copy b2, b1, 6
  copy b3, b0, 6
  b5 = weight const_0
  copy b4, b5, 2
)"));
}

TEST(Lower, AnAliasKeepsItsTensorAlive) {
  Entry entry = chain({16});
  std::get<KernelCall>(entry.scope.steps.back().action)
      .arguments.push_back(entry.add({DType::Float32, {4, 4}, Alias{1}}));
  EXPECT_EQ(lower({{entry}}).arena_bytes, 3 * 64);
}

TEST(Lower, RefusesWhatCannotBeComputed) {
  Entry entry = chain({1});
  std::get<KernelCall>(entry.scope.steps[0].action).dims = {expr::dimension("stray")};
  EXPECT_THAT([&] { listing(entry); }, ThrowsMessage<Error>(HasSubstr("'stray'")));
  EXPECT_THAT([&] { listing(chain({int64_t{1} << 40, int64_t{1} << 40})); },
              ThrowsMessage<Error>(HasSubstr("too large")));
}

// Runs an entry whose output has the size `formula(n)`, and returns that size.
int64_t size_at_run_time(Expr (*formula)(const Expr&), int64_t size) {
  const Expr n = expr::dimension("n");
  Entry entry;
  entry.inputs = {{"x", entry.add({DType::Int8, {n, 0}, Input{}})}};
  entry.outputs = {{"y", entry.add({DType::Int8, {formula(n), 0}, Temporary{}})}};
  entry.scope.assertions = {{~equal(n, 13), "unlucky"}};
  const LoweredProgram lowered = lower({{entry}});

  struct : runtime::OutputAllocator {
    void* allocate(size_t, std::span<const int64_t> shape) override { return &(size = shape[0]); }
    int64_t size = -1;
  } output;
  runtime::ThreadPool pool(1);
  const std::array<int64_t, 2> shape{size, 0};
  runtime::Vm({lowered.signatures[0], lowered.plan.functions[0]}, pool)
      .run(std::array{runtime::TensorView{DType::Int8, shape}}, output);
  return output.size;
}

TEST(Lower, SizesAreComputedAndChecked) {
  EXPECT_EQ(size_at_run_time([](const Expr& n) { return ceil_div(n, 4) * 3 + floor_mod(n, 4); }, 9), 10);
  EXPECT_EQ(size_at_run_time([](const Expr& n) { return (n - 10) / 4 + 5; }, 3), 4);
  EXPECT_EQ(
      size_at_run_time([](const Expr& n) { return select(less(n, 5), maximum(n, 2), minimum(n, 7)); }, 9), 7);
  const auto minus_five = [](const Expr& n) { return n - 5; };
  EXPECT_THAT([&] { size_at_run_time(minus_five, 4); }, ThrowsMessage<Error>(HasSubstr("negative")));
  EXPECT_THAT([&] { size_at_run_time(minus_five, 13); }, ThrowsMessage<Error>(HasSubstr("unlucky")));
  EXPECT_THAT([] { size_at_run_time([](const Expr& n) { return n * n; }, int64_t{1} << 32); },
              ThrowsMessage<Error>(HasSubstr("overflows")));
}

TEST(Memory, BuffersThatAreLiveTogetherNeverMeet) {
  std::mt19937 random;
  // The longest lifetimes are too many conflicts for placing by size.
  for (const int longest : {1, 8, 600}) {
    std::vector<Lifetime> buffers(600);
    for (int i = 0; i < 600; ++i)
      buffers[i] = {i, i + static_cast<int>(random() % longest), static_cast<int64_t>(random() % 5000)};
    const ArenaLayout layout = lay_out_arena(buffers);
    const std::vector<int> slots = assign_slots(buffers);
    for (int a = 0; a < 600; ++a) {
      ASSERT_EQ(layout.offsets[a] % 64, 0);
      ASSERT_LE(layout.offsets[a] + buffers[a].size, layout.size);
      for (int b = a + 1; b < 600 && b <= buffers[a].last; ++b) {
        ASSERT_TRUE(layout.offsets[a] + buffers[a].size <= layout.offsets[b] ||
                    layout.offsets[b] + buffers[b].size <= layout.offsets[a]);
        ASSERT_NE(slots[a], slots[b]);
      }
    }
  }
}

TEST(Memory, AGrowingChainTakesOnlyItsLargestPair) {
  const std::vector<Lifetime> buffers{{0, 1, 64}, {1, 2, 128}, {2, 3, 256}, {3, 4, 512}};
  EXPECT_EQ(lay_out_arena(buffers).size, 256 + 512);
}

TEST(Memory, HandlesManyBuffersThatAreAllLive) {
  std::vector<Lifetime> buffers(20000);
  for (int i = 0; i < 20000; ++i) buffers[i] = {i, 20000, 64};
  EXPECT_EQ(lay_out_arena(buffers).size, 20000 * 64);
}

}  // namespace
}  // namespace tilery::plan
