// Every operation on every type, compiled as scalars and as vectors, against the interpreter.
#include <gmock/gmock.h>

#include <bit>
#include <csignal>

#include "common/functions.h"
#include "common/native_function.h"
#include "expr/printer.h"
#include "llvm/link.h"
#include "loop/generalize.h"

namespace tilery::test {
namespace {

using expr::Scalar;

constexpr std::array kTypes{DType::Bool,     DType::Int8,    DType::Int16,  DType::Int32,  DType::Int64,
                            DType::UInt8,    DType::UInt16,  DType::UInt32, DType::UInt64, DType::Float16,
                            DType::BFloat16, DType::Float32, DType::Float64};

std::vector<Scalar> edge_values(DType type) {
  std::vector<Scalar> values{*as_scalar(expr::lowest(type)), *as_scalar(expr::highest(type))};
  for (const int64_t value : {0L, 1L, -1L, 2L, -3L, 7L, 8L, 31L, 64L, 2049L, (1L << 53) + 1})
    values.push_back(expr::convert(type, {DType::Int64, value}));
  if (!is_float(type)) return values;
  for (const double value :
       {std::nan(""), -0.0, 0.5, -2.5, 1e-7, 1e-40, 65519.0, 1e30, 1 + 0x1p-11 + 0x1p-40})
    values.push_back(expr::make_real(type, value));
  return values;
}

NativeFunction compile(const Function& function, int lanes, const native::Cpu& cpu = cpu_named("cpu").cpu) {
  loop::Schedule schedule(function);
  for (const std::string& block : schedule.blocks())
    schedule.apply(loop::step::Vectorize{schedule.loops(block).back(), lanes});
  return NativeFunction(schedule.function(), cpu);
}

std::vector<Op> operations_on(DType type) {
  std::vector<Op> ops{Op::Min, Op::Max, Op::Equal, Op::Less, Op::LessEqual};
  if (type != DType::Bool) ops.insert(ops.end(), {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Rem});
  if (!is_float(type)) ops.insert(ops.end(), {Op::And, Op::Or, Op::Xor});
  if (is_integer(type)) ops.insert(ops.end(), {Op::FloorDiv, Op::FloorMod, Op::ShiftLeft, Op::ShiftRight});
  return ops;
}

TEST(Arithmetic, BinaryOperationsAndCastsAreExact) {
  for (const DType type : kTypes) {
    const std::vector<Scalar> values = edge_values(type);
    Builder b("f");
    const Buffer x = b.input("x", type, {values.size()});
    std::vector<Buffer> outputs;
    for (const Op op : operations_on(type)) {
      outputs.push_back(b.compute("y", {values.size(), values.size()}, [&](const Indices& i) {
        const Expr result = apply(op, {x({i[0]}), x({i[1]})});
        // Division by zero must not trap, and may give anything.
        const bool divides = is_integer(type) && op >= Op::Div && op <= Op::FloorMod;
        return divides ? select(equal(x({i[1]}), 0), result & 0, result) : result;
      }));
    }
    for (const DType to : kTypes)
      outputs.push_back(b.compute("y", x.shape(), [&](const Indices& i) { return cast(to, x(i)); }));
    const Function function = std::move(b).finish(outputs);
    const Tensors inputs{tensor_of(type, values)};
    for (const int lanes : {1, 4}) {
      EXPECT_TRUE(agree(function, compile(function, lanes)(inputs), interpret(function, inputs)))
          << name_of(type) << " by " << lanes;
    }
  }
}

TEST(Arithmetic, FunctionsOfFloatsWorkOnABaselineCpuToo) {
  for (const DType type : {DType::Float32, DType::Float64}) {
    const std::vector<Scalar> values = edge_values(type);
    Builder b("f");
    const Buffer x = b.input("x", type, {values.size()});
    std::vector<Buffer> outputs;
    for (auto i = static_cast<int>(Op::Floor); i <= static_cast<int>(Op::Atanh); ++i) {
      const auto op = static_cast<Op>(i);
      outputs.push_back(b.compute("y", x.shape(), [&](const Indices& at) {
        return apply(op, std::vector(op == Op::Pow ? 2 : 1, x(at)));
      }));
    }
    const Function function = std::move(b).finish(outputs);
    const Tensors inputs{tensor_of(type, values)};
    for (const char* spelling : {"cpu", "llvm"}) {
      EXPECT_TRUE(agree(function, compile(function, 4, cpu_named(spelling).cpu)(inputs),
                        interpret(function, inputs), 4e-7));
    }
  }
}

TEST(Arithmetic, PolynomialsAreWithinThreeUlps) {
  // A prime step through all bit patterns reaches every exponent, subnormals and NaNs.
  std::vector<float> points;
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 4093)
    points.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  const auto bytes = std::as_bytes(std::span(points));
  using Reference = double (*)(double);
  for (const auto& [op, reference] : {std::pair<Op, Reference>{Op::Exp, std::exp},
                                      {Op::Log, std::log},
                                      {Op::Tanh, std::tanh},
                                      {Op::Erf, std::erf}}) {
    Builder b("f");
    const Buffer x = b.input("x", f32, {points.size()});
    const Buffer y = b.compute("y", x.shape(), [&, op = op](const Indices& i) { return apply(op, {x(i)}); });
    const Function function = std::move(b).finish({y});
    for (const char* spelling : {"cpu", "llvm"}) {
      const Tensor results =
          compile(function, 8, cpu_named(spelling).cpu)({Tensor(bytes.begin(), bytes.end())})[0];
      for (size_t i = 0; i < points.size(); ++i) {
        const double actual = expr::read_scalar(f32, &results[4 * i]).real;
        const double exact = reference(points[i]);
        const float nearest = std::abs(static_cast<float>(exact));
        const double ulp = std::nextafter(nearest, INFINITY) - nearest;
        const bool is_right =
            std::isnan(exact) ? std::isnan(actual)
                              : actual == static_cast<float>(exact) || std::abs(actual - exact) <= 3 * ulp;
        ASSERT_TRUE(is_right) << name_of(op) << "(" << points[i] << ") is " << actual << ", not " << exact;
      }
    }
  }
}

TEST(Kernel, AFailedCheckGivesItsStatusFromAnyLaneAndWorker) {
  Builder b("lookup");
  const Buffer table = b.input("table", f32, {3});
  const Buffer ids = b.input("ids", DType::Int64, {5, 7});
  const Buffer found = b.compute("found", ids.shape(), [&](const Indices& i) {
    const Expr id = cast(DType::Index, ids(i));
    return table({checked(less(id, 3), checked(less(0, id), id, "too small"), "too large")});
  });
  const Function function = generalize(std::move(b).finish({found})).function;
  const NativeFunction lookup(
      loop::Schedule(function, {loop::step::Parallelize{"found.i0"}, loop::step::Vectorize{"found.i1", 4}})
          .function());
  auto run_with_last = [&](double last) {
    std::vector<double> values(35, 1);
    values.back() = last;
    return lookup({tensor_of(f32, std::vector<double>{0, 5, 5}), tensor_of(DType::Int64, values)})[0];
  };
  // The masked lane of each row reads 0, which would fail the first check.
  EXPECT_EQ(run_with_last(2), tensor_of(f32, std::vector<double>(35, 5)));
  EXPECT_THAT([&] { run_with_last(-1e18); }, testing::ThrowsMessage<Error>("1"));
  EXPECT_THAT([&] { run_with_last(1e18); }, testing::ThrowsMessage<Error>("2"));
}

TEST(Linker, LeavesSignalHandlersAlone) {
  const auto previous = std::signal(SIGINT, SIG_IGN);
  native::link_shared_library({}, cpu_named("cpu").cpu);
  EXPECT_EQ(std::signal(SIGINT, previous), SIG_IGN);
}

TEST(Llvm, AFatalErrorIsAnException) {
  const native::Cpu contradictory{"riscv64-unknown-linux-gnu", "generic-rv64", {"d", "32bit"}};
  const Function nothing{"nothing"};
  EXPECT_THAT([&] { native::compile(nothing, contradictory); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("failed")));
  EXPECT_FALSE(native::compile(nothing, cpu_named("cpu").cpu).empty());
}

TEST(Kernel, PlainLoopsRunAsWritten) {
  Builder b("insertion_sort");
  const Buffer x = b.input("x", f32, {expr::dimension("n")});
  const Buffer sorted = b.temporary("sorted", f32, x.shape());
  const Buffer hole = b.temporary("hole", DType::Index, {});
  b.for_each(x.shape(), [&](const Indices& i) {
    const Expr value = b.let("value", x(i));
    b.store(hole, {}, i[0]);
    b.repeat_while(if_then_else(less(0, hole({})), less(value, sorted({hole({}) - 1})), expr::boolean(false)),
                   [&] {
                     b.store(sorted, {hole({})}, sorted({hole({}) - 1}));
                     b.store(hole, {}, hole({}) - 1);
                   });
    b.when(
        less(value, 9), [&] { b.store(sorted, {hole({})}, value); }, [&] { b.store(sorted, {hole({})}, 9); });
  });
  const Function function = std::move(b).finish({sorted});
  const Tensors inputs{tensor_of(f32, std::vector<double>{3, -1, 12, 0})};
  const Tensor expected = tensor_of(f32, std::vector<double>{-1, 0, 3, 9});
  EXPECT_EQ(NativeFunction(function)(inputs, std::array{4L})[0], expected);
  EXPECT_EQ(interpret(function, inputs, std::array{4L})[0], expected);
}

}  // namespace
}  // namespace tilery::test
