#include "expr/simplify.h"

#include <gtest/gtest.h>

#include <random>

#include "expr/buffer.h"
#include "expr/polynomial.h"
#include "expr/printer.h"
#include "expr/traverse.h"
#include "support/error.h"

namespace tilery::expr {
namespace {

class Simplify : public testing::Test {
 protected:
  Expr loop(const char* name, const Expr& extent) {
    Expr v = variable(name);
    analyzer.bind(v, extent);
    return v;
  }
  std::string text(const Expr& e) { return to_string(analyzer.simplify(e)); }

  Analyzer analyzer;
  Expr m = dimension("m");
  Expr n = dimension("n");
};

TEST_F(Simplify, EqualPolynomialsBecomeOneExpression) {
  EXPECT_EQ(simplify((m + 1) * (n + 2) - 2), simplify(n + m * 2 + n * m));
  EXPECT_EQ(text(m * n - n * m), "0");
}

TEST_F(Simplify, SplitLoopsSeparateUnderDivision) {
  const Expr outer = loop("outer", 24);
  const Expr inner = loop("inner", 16);
  EXPECT_EQ(text(floor_div(outer * 16 + inner, 16)), "outer");
  EXPECT_EQ(text(floor_div(outer * 16 + inner, 32)), "outer // 2");
  EXPECT_EQ(stride_of(analyzer.simplify(floor_mod(outer * 16 + inner, 32)), inner), Expr(1));
  EXPECT_EQ(stride_of(analyzer.simplify(floor_mod(outer * 16 + inner, 24)), inner), std::nullopt);
}

TEST_F(Simplify, FlatteningUndoesUnflattening) {
  for (const Shape& shape :
       {Shape{2, 7, 5}, Shape{1, 56, 56}, Shape{3, m, n}, Shape{m, 12, n, 32}, Shape{2, m + 2, n + 2}}) {
    const Expr flat = loop("flat", element_count(shape));
    Indices parts = unflatten_index(flat, shape);
    for (Expr& part : parts) part = analyzer.simplify(part);
    EXPECT_EQ(text(flatten_index(parts, shape)), "flat") << to_string(shape);
  }
}

TEST_F(Simplify, ProvesWithSymbolicExtents) {
  const Expr tile = loop("tile", ceil_div(m, 6));
  const Expr row = loop("row", minimum(6, m - tile * 6));
  EXPECT_TRUE(analyzer.can_prove(less(tile * 6 + row, m)));
  EXPECT_FALSE(analyzer.can_prove(less(tile * 6 + row + 1, m)));
  EXPECT_EQ(text(floor_div(tile * n + loop("column", n), n)), "tile");
  EXPECT_EQ(text(minimum(m, INT64_MAX)), "m");
  EXPECT_EQ(text(maximum(m, INT64_MIN)), "m");
}

TEST_F(Simplify, LeavesDataAlone) {
  const Expr x = variable("x", {DType::Float32});
  const Expr i = variable("i", {DType::Int64});
  EXPECT_EQ(text(x * 0 + (x - x)), "x * 0f + (x - x)");
  EXPECT_EQ(text(less(i, i + 1)), "i < i + int64(1)");
}

TEST_F(Simplify, RefusesSizesThatOverflow) { EXPECT_THROW(simplify(m * INT64_MAX * 2), Error); }

Expr random_index(std::mt19937& random, const std::vector<Expr>& leaves, int depth) {
  auto pick = [&](size_t count) { return static_cast<int>(random() % count); };
  if (depth == 0) return pick(3) == 0 ? Expr(pick(17) - 5) : leaves[pick(leaves.size())];
  const Expr a = random_index(random, leaves, depth - 1);
  const Expr b = random_index(random, leaves, pick(depth));
  const Expr divisor = pick(4) == 0 ? leaves[0] + pick(2) : Expr(std::array{2, 3, 4, 6, 8, 12, -3}[pick(7)]);
  switch (pick(10)) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * divisor + b;
    case 3: return floor_div(a, divisor);
    case 4: return floor_mod(a, divisor);
    case 5: return minimum(a, b);
    case 6: return maximum(a, b);
    case 7: return floor_mod(floor_div(a, divisor), 3) * divisor + floor_mod(a, divisor);
    case 8: return select(pick(2) == 0 ? less(a, b) : equal(a, b), a + 1, b);
    default: return floor_div(a, divisor) * divisor + floor_mod(a, divisor) + b;
  }
}

TEST(SimplifyProperty, KeepsValuesAndBoundsThem) {
  std::mt19937 random(1);
  const Expr n = dimension("n", {1, INT64_MAX});
  const Expr i = variable("i");
  const Expr j = variable("j");
  const Expr k = variable("k");
  Analyzer analyzer;
  analyzer.bind(i, ceil_div(n, 4));
  analyzer.bind(j, minimum(4, n - i * 4));
  analyzer.bind(k, 6);
  for (int trial = 0; trial < 2000; ++trial) {
    const Expr original = random_index(random, {n, i, j, k}, 1 + trial % 4);
    const Expr simple = analyzer.simplify(original);
    const Interval range = analyzer.bounds(original);
    for (int sample = 0; sample < 8; ++sample) {
      const auto size = 1 + random() % 14;
      const auto position = random() % size;
      const Substitution values{{n, size}, {i, position / 4}, {j, position % 4}, {k, random() % 6}};
      const int64_t expected = *substitute(original, values).as_integer();
      ASSERT_EQ(substitute(simple, values).as_integer(), expected)
          << to_string(original) << "  became  " << to_string(simple);
      ASSERT_TRUE(range.min <= expected && expected <= range.max) << to_string(original);
    }
  }
}

}  // namespace
}  // namespace tilery::expr
