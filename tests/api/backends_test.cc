// A back end that is written against the public headers alone.
#include <gmock/gmock.h>

#include "tilery/compiler.hpp"

namespace tilery::api {
namespace {

using namespace backends;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// x * x - y, as a difference of a square
Backend with(std::function<Module(const Region&)> implement) {
  const Pattern pattern = op("sub", {op("mul", {anything("x"), anything("x")}), anything("y")});
  const auto accepts = [](const Match& match) { return match.tensors.at("x").shape.size() == 1; };
  return {"vendor", {{"square", pattern, accepts}}, std::move(implement)};
}

// It gives 100 more than it should, which shows that it ran.
Module as_source(const Region& region) {
  return {{{"#include <stdint.h>\nint32_t " + region.function +
            "(float** b, const int64_t* dims, void* threads) {\n"
            "  for (int64_t i = 0; i < " +
            region.inputs[0].shape[0].text() +
            "; ++i) b[2][i] = b[0][i] * b[0][i] - b[1][i] + 100;\n"
            "  return 0;\n}"}}};
}

Module as_loops(const Region&) {
  const te::Expr n = te::dim("n");
  const te::Tensor x = te::placeholder({n}), y = te::placeholder({n});
  const te::Tensor z =
      te::compute({n}, [&](const te::Indices& at) { return x.at(at) * x.at(at) - y.at(at) + 200; });
  return {.loops = loops_of(te::Kernel({x, y}, {z}))};
}

Artifact compile_with(const Backend& backend, const std::string& partition = "prefer-external") {
  GraphBuilder builder;
  const Value x = builder.input("x", {te::dim("n")}, "float32");
  return compile(builder.finish({{"y", x * x - -x}}), {.backends = {backend}, .partition = partition});
}

std::vector<float> run_sample(const Artifact& artifact) {
  const auto input = api::Tensor::empty({2}, TILERY_FLOAT32);
  std::ranges::copy(std::array{3.0F, -2.0F}, static_cast<float*>(input.ref().data));
  const Outputs outputs = artifact.load().run({input.ref()});
  const auto* first = static_cast<const float*>(outputs[0].data);
  return {first, first + 2};
}

TEST(Backends, GiveSourceOrLoops) {
  EXPECT_THAT(run_sample(compile_with(with(as_source))), ElementsAre(112, 102));
  EXPECT_THAT(run_sample(compile_with(with(as_loops))), ElementsAre(212, 202));
}

TEST(Backends, LoseByMeasurementIfTheyAreWrong) {
  const Artifact artifact = compile_with(with(as_source), "measured");
  EXPECT_THAT(run_sample(artifact), ElementsAre(12, 2));
  EXPECT_THAT(artifact.report, AllOf(HasSubstr("the back end 'vendor'"), HasSubstr("an output differs")));
}

TEST(Backends, AreNamedWhenTheyThrow) {
  const Backend backend = with([](const Region&) -> Module { throw std::out_of_range("no licence"); });
  EXPECT_THAT([&] { compile_with(backend); },
              testing::ThrowsMessage<Error>(
                  AllOf(HasSubstr("the back end 'vendor'"), HasSubstr("it threw: no licence"))));
  EXPECT_THAT(run_sample(compile_with(backend, "measured")), ElementsAre(12, 2));
}

}  // namespace
}  // namespace tilery::api
