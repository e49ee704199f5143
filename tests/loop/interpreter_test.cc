#include <gmock/gmock.h>

#include "common/functions.h"
#include "common/tensors.h"
#include "loop/generalize.h"
#include "loop/printer.h"
#include "loop/verifier.h"
#include "support/error.h"

namespace tilery::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Values = std::vector<double>;

Function lookup(const Expr& size, const std::string& origin) {
  Builder b("lookup");
  const Buffer table = b.input("table", f32, {size});
  const Buffer ids = b.input("ids", DType::Int64, {2});
  b.set_origin(origin);
  const Buffer result = b.compute("found", {2}, [&](const Indices& i) {
    const Expr id = cast(DType::Index, ids(i));
    return table({checked(less_equal(0, id) & less(id, size), id, "out of range")});
  });
  return std::move(b).finish({result});
}

TEST(Interpreter, ComputesAWorkedExample) {
  const Tensors inputs{tensor_of(f32, Values{1, 2, 3, 4}), tensor_of(f32, Values{5, -6, 7, -8}),
                       tensor_of(f32, Values{0.5, 30})};
  EXPECT_EQ(interpret(dense(2, 2, 2), inputs)[0], tensor_of(f32, Values{19.5, 8, 43.5, 0}));
}

TEST(Interpreter, AnEmptyReductionGivesTheIdentity) {
  Builder b("f");
  const Buffer result = add_reduction(b, "most", b.input("x", f32, {2, 0}), 1, Combiner::Max);
  EXPECT_EQ(interpret(std::move(b).finish({result}), Tensors(1))[0],
            tensor_of(f32, Values{-INFINITY, -INFINITY}));
}

TEST(Interpreter, AFailedCheckNamesItsOrigin) {
  const Tensors inputs{tensor_of(f32, Values{1, 2, 3}), tensor_of(DType::Int64, Values{0, 3})};
  EXPECT_THAT([&] { interpret(lookup(3, "node 'a'"), inputs); },
              ThrowsMessage<Error>("node 'a': out of range"));
}

TEST(Interpreter, CatchesAReadOutOfBounds) {
  Builder b("f");
  const Buffer x = b.input("x", f32, {2});
  const Buffer result = b.compute("shifted", {2}, [&](const Indices& i) { return x({i[0] + 1}); });
  const Function function = std::move(b).finish({result});
  EXPECT_THAT([&] { interpret(function, random_inputs(function)); },
              ThrowsMessage<Error>(HasSubstr("index 2 is outside [0, 2)")));
}

TEST(Generalize, FunctionsThatDifferInNamesBecomeEqual) {
  const loop::Generalized a = generalize(lookup(expr::dimension("words"), "node 'a'"));
  const loop::Generalized b = generalize(lookup(expr::dimension("i0"), "node 'b'"));
  EXPECT_EQ(to_string(a.function), to_string(b.function));
  EXPECT_EQ(b.checks, std::vector<std::string>{"node 'b': out of range"});
  EXPECT_NE(to_string(a.function),
            to_string(generalize(lookup(expr::dimension("words", {1, 9}), "")).function));
}

TEST(Verifier, FindsAnUnboundVariableAndAStageOutOfOrder) {
  Function function = dense(expr::dimension("m"), 2, 2);
  verify(function);
  std::swap(function.body[0], function.body[1]);
  EXPECT_THAT([&] { verify(function); },
              ThrowsMessage<Error>(HasSubstr("product is read before it is written")));
  function.dims.clear();
  EXPECT_THAT([&] { verify(function); }, ThrowsMessage<Error>(HasSubstr("m is not bound")));
}

}  // namespace
}  // namespace tilery::test
