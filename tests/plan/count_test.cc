// Counts go the whole way: from a function, through the stored notes, to the profiler's evaluation. The
// expected numbers come from the same nests written in C++.
#include "loop/count.h"

#include <gmock/gmock.h>

#include "loop/builder.h"
#include "loop/schedule/schedule.h"
#include "plan/lower.h"

namespace tilery::plan {
namespace {

namespace step = loop::step;
using expr::Buffer;
using expr::Expr;
using expr::Indices;
using loop::Builder;
using loop::Combiner;
using loop::Function;

constexpr DType f32 = DType::Float32;
constexpr int64_t kSizes[] = {0, 1, 2, 7, 12, 13, 100};

class Counting : public testing::Test {
 protected:
  std::optional<int64_t> operations(const Function& function, int64_t size) const {
    return value_of(notes_of(function).operations, size);
  }
  std::optional<int64_t> bytes(const Function& function, int64_t size) const {
    return value_of(notes_of(function).bytes, size);
  }

  runtime::CallNotes notes_of(const Function& function) const {
    Entry entry;
    entry.inputs = {{"x", entry.add({f32, {n}, Input{}})}};
    KernelCall call{"f", {0}};
    call.work = {.operations = count_operations(function), .bytes = count_bytes(function)};
    entry.scope.steps.push_back({call});
    const LoweredProgram lowered = lower({{entry}});
    return parse_notes(bytes_of(serialize(lowered.notes)), lowered.plan).entries[0][0];
  }

  static std::optional<int64_t> value_of(const runtime::Formula& formula, int64_t size) {
    const std::vector<int64_t> results = evaluate(formula, {&size, 1});
    return results.empty() ? std::nullopt : std::optional(results[0]);
  }

  // Adds 1.0 to a scalar.
  void add_one() { b.store(total, {}, total({}) + expr::real(f32, 1)); }

  Expr n = expr::dimension("n");
  Builder b{"f"};
  Buffer x = b.input("x", f32, {n});
  Buffer total = b.temporary("total", f32, {});
};

TEST_F(Counting, SplitsAndFusionLeaveTheCountAlone) {
  const Buffer w = b.input("w", f32, {5, 9});
  const Buffer y = b.reduce("y", {n, 9}, Combiner::Sum, {5}, [&](const Indices& at, const Indices& k) {
    return x({at[0]}) * w({k[0], at[1]});
  });
  loop::Schedule schedule(std::move(b).finish({y}));
  const auto [tiles, rows] = schedule.split("y.i0", 6);
  const auto [blocks, tile] = schedule.split(tiles, 4);
  const auto [panels, columns] = schedule.split("y.i1", 4, step::Tail::Balance);
  schedule.apply(step::Reorder{{blocks, panels, tile, rows, columns}});
  schedule.fuse({blocks, panels});
  for (const int64_t size : kSizes) {
    EXPECT_EQ(operations(schedule.function(), size), 2 * size * 9 * 5);
    EXPECT_EQ(bytes(schedule.function(), size), size == 0 ? 0 : 4 * (size + 45 + size * 9));
  }
}

TEST_F(Counting, RecomputedElementsCountEachTime) {
  const Buffer wide = b.input("wide", f32, {n + 2});
  const Buffer squares =
      b.compute("squares", {n + 2}, [&](const Indices& at) { return wide(at) * wide(at); });
  const Buffer y = b.compute("y", {n}, [&](const Indices& at) { return squares(at) + squares({at[0] + 2}); });
  const loop::Schedule schedule(std::move(b).finish({y}),
                                {step::Split{"y.i0", 6}, step::ComputeAt{"squares", "y.i0o"}});
  for (const int64_t size : kSizes) {
    int64_t expected = size;
    for (int64_t first = 0; first < size; first += 6) expected += std::min<int64_t>(6, size - first) + 2;
    EXPECT_EQ(operations(schedule.function(), size), expected) << size;
  }
}

TEST_F(Counting, FollowsTrianglesLetsAndBranches) {
  b.for_each({n}, [&](const Indices& i) {
    const Expr rest = b.let("rest", i[0] - 3);
    b.for_each({rest}, [&](const Indices& j) {
      b.when(
          equal(floor_mod(j[0], 3), 0),
          [&] { b.for_each({i[0] - j[0]}, [&](const Indices&) { add_one(); }); },
          [&] { b.store(total, {}, mul_add(x(j), x(j), total({}))); });
    });
  });
  const Function function = std::move(b).finish({total});
  for (const int64_t size : kSizes) {
    int64_t expected = 0;
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = 0; j < i - 3; ++j) expected += j % 3 == 0 ? i - j : 2;
    }
    EXPECT_EQ(operations(function, size), expected) << size;
  }
}

TEST_F(Counting, SharedWorkCountsOnceAndAGuardItsCostlierArm) {
  const Buffer y = b.compute("y", {n}, [&](const Indices& at) {
    const Expr square = x(at) * x(at);
    return if_then_else(less(at[0], 4), -x(at) + x(at), (square + square) / square);
  });
  EXPECT_EQ(operations(std::move(b).finish({y}), 7), 3 * 7);
}

TEST_F(Counting, ArithmeticThatDependsOnDataIsUnknown) {
  const auto unknown = [&](const std::function<void()>& write) {
    b = Builder("f");
    write();
    return !count_operations(std::move(b).finish({}));
  };
  const Expr is_small = less(total({}), x({0}));
  const Expr limit = cast(DType::Index, x({0}));
  EXPECT_TRUE(unknown([&] { b.repeat_while(is_small, [&] { add_one(); }); }));
  EXPECT_TRUE(unknown([&] { b.when(is_small, [&] { add_one(); }); }));
  EXPECT_TRUE(unknown([&] { b.for_each({b.let("limit", limit)}, [&](const Indices&) { add_one(); }); }));
  EXPECT_FALSE(unknown([&] { b.repeat_while(is_small, [&] { b.store(total, {}, x({0})); }); }));
}

TEST_F(Counting, AGatherReadsOnlyItsRows) {
  const Buffer table = b.input("table", DType::Float16, {10, 8});
  const Buffer y = b.compute(
      "y", {n, 8}, [&](const Indices& at) { return table({cast(DType::Index, x({at[0]})), at[1]}); });
  const Function function = std::move(b).finish({y});
  for (const int64_t size : kSizes) {
    EXPECT_EQ(operations(function, size), 0);
    EXPECT_EQ(bytes(function, size), 4 * size + 16 * std::min<int64_t>(size, 10) + 16 * size);
  }
}

TEST_F(Counting, ACountThatOverflowsIsUnknown) {
  b.for_each({n, n, n}, [&](const Indices&) { add_one(); });
  const Function function = std::move(b).finish({total});
  EXPECT_EQ(operations(function, 1 << 20), int64_t{1} << 60);
  EXPECT_EQ(operations(function, 1 << 21), std::nullopt);
}

}  // namespace
}  // namespace tilery::plan
