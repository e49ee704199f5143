#include "expr/expr.h"

#include <gtest/gtest.h>

#include <cmath>

#include "expr/printer.h"
#include "support/error.h"

namespace tilery::expr {
namespace {

TEST(Expr, EqualStructureIsOneObjectAndVariablesHaveIdentity) {
  const Expr x = variable("x");
  EXPECT_EQ((x + 1) * x, (x + 1) * x);
  EXPECT_NE(x, variable("x"));
  EXPECT_NE(real(DType::Float32, 0.0), real(DType::Float32, -0.0));
}

TEST(Expr, MixedTypesAreRefused) {
  EXPECT_THROW(variable("x", {DType::Float32}) + variable("i"), Error);
  EXPECT_THROW(apply(Op::Exp, {variable("i")}), Error);
}

TEST(Expr, SharedSubexpressionsPrintOnce) {
  Expr e = variable("x", {DType::Float32});
  for (int i = 0; i < 60; ++i) e = e * e;
  EXPECT_LT(to_string(e).size(), 2000);
}

TEST(Fold, IntegersWrapAndRoundAsDocumented) {
  EXPECT_EQ((integer(DType::Int8, 127) + 1).as_integer(), -128);
  EXPECT_EQ((integer(DType::Int32, -7) / 2).as_integer(), -3);
  EXPECT_EQ(floor_div(integer(DType::Int32, -7), 2).as_integer(), -4);
  EXPECT_EQ(floor_mod(integer(DType::Int32, 7), -3).as_integer(), -2);
  EXPECT_EQ((lowest(DType::Int64) / -1).as_integer(), INT64_MIN);
  EXPECT_EQ(less(highest(DType::UInt64), 1), boolean(false));
  EXPECT_EQ((integer(DType::Int16, -8) >> 99).as_integer(), -1);
}

TEST(Fold, NaNPropagatesAndCastsSaturate) {
  const Expr nan = real(DType::Float32, NAN);
  EXPECT_TRUE(std::isnan(*maximum(nan, 0).as_float()));
  EXPECT_TRUE(std::isnan(*minimum(0, nan).as_float()));
  EXPECT_EQ(equal(nan, nan), boolean(false));
  EXPECT_EQ(cast(DType::Bool, nan), boolean(true));
  EXPECT_EQ(cast(DType::Int32, nan).as_integer(), 0);
  EXPECT_EQ(cast(DType::UInt8, real(DType::Float32, 300)).as_integer(), 255);
  EXPECT_EQ(cast(DType::Int64, real(DType::Float64, -1e300)).as_integer(), INT64_MIN);
}

TEST(Fold, ShortFloatsRoundToEven) {
  EXPECT_EQ(real(DType::Float16, 2049).as_float(), 2048);
  EXPECT_EQ(real(DType::Float16, 2051).as_float(), 2052);
  EXPECT_EQ(real(DType::Float16, 65519).as_float(), 65504);
  EXPECT_EQ(real(DType::Float16, 65520).as_float(), INFINITY);
  EXPECT_EQ(bitcast(DType::UInt16, real(DType::Float16, std::ldexp(1, -24))).as_integer(), 1);
  EXPECT_EQ(bitcast(DType::UInt16, real(DType::BFloat16, -1.5)).as_integer(), 0xBFC0);
}

}  // namespace
}  // namespace tilery::expr
