#include "loop/region.h"

#include <gtest/gtest.h>

namespace tilery::loop {
namespace {

TEST(Region, TheLargestValueIsFoundWhereIntervalsCannotTell) {
  expr::Analyzer analyzer;
  const Expr n = expr::variable("n");
  analyzer.bind(n, 1 << 20);
  const Expr quotient = floor_div(6 * n + 4, n + 1);
  ASSERT_GT(analyzer.bounds(quotient).max, 1000);
  EXPECT_EQ(largest_value(quotient, analyzer), 5);
  EXPECT_EQ(largest_value(n, analyzer), (1 << 20) - 1);
}

}  // namespace
}  // namespace tilery::loop
