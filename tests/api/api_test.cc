// The C++ interface alone. The tests of the Python package, which binds it, cover the rest.
#include <gmock/gmock.h>

#include "support/temporary_folder.h"
#include "tilery/compiler.hpp"

namespace tilery::api {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> run(const Artifact& artifact, const std::vector<int64_t>& shape,
                       const std::vector<float>& elements, size_t count) {
  const Tensor input = Tensor::empty(shape, TILERY_FLOAT32);
  std::ranges::copy(elements, static_cast<float*>(input.ref().data));
  const Outputs outputs = artifact.load().run({input.ref()});
  const auto* first = static_cast<const float*>(outputs[0].data);
  return {first, first + count};
}

te::Kernel row_sums() {
  const te::Tensor x = te::placeholder({2, te::dim("n")});
  const te::Expr k = te::reduce_axis(x.shape()[1]);
  return {{x},
          {te::compute({2}, [&](const te::Indices& i) { return te::sum(x(i[0], k) * 2, {k}); }, "sums")}};
}

TEST(Api, SchedulesAKernelAndReplaysTheTrace) {
  const te::Kernel kernel = row_sums();
  te::Schedule schedule(kernel);
  const std::string partials = schedule.rfactor(schedule.split("sums.k0", 2).second);
  schedule.parallel(schedule.loops(partials).front());
  const te::Schedule replayed(kernel, schedule.trace());
  EXPECT_EQ(replayed.text(), schedule.text());
  const Artifact artifact = compile(replayed.kernel());
  EXPECT_THAT(artifact.report, HasSubstr("rfactor sums.k0i"));
  EXPECT_THAT(run(artifact, {2, 3}, {1, 2, 3, -4, 5, -6}, 2), ElementsAre(12, -10));
}

TEST(Api, BuildsAGraphWithAttributesAndOperators) {
  GraphBuilder g;
  const Value x = g.input("x", {2, te::dim("n")}, "float32");
  const Value leaky = g.op("LeakyRelu", {g.op("Transpose", {x}, {{"perm", {1, 0}}})}, {{"alpha", 0.5}});
  const Graph graph = g.finish({{"y", (1 - leaky) * x.shape()[1]}});
  EXPECT_THAT(run(compile(graph, {.dims = {{"n", {2, 2}}}}), {2, 2}, {1, -2, 3, 4}, 4),
              ElementsAre(0, -4, 4, -6));
}

TEST(Api, ThrowsThePublicError) {
  te::Schedule schedule(row_sums());
  EXPECT_THAT([&] { schedule.parallel("sums.k0"); },
              testing::ThrowsMessage<Error>(HasSubstr("sums reduces over it")));
  GraphBuilder g;
  EXPECT_THAT([&] { g.constant(constant(std::vector<float>(2), {3}, "float32")); },
              testing::ThrowsMessage<Error>(HasSubstr("8 bytes")));
  EXPECT_THAT([&] { Graph::from_onnx("no such file"); },
              testing::Throws<Error>(testing::Property(&Error::status, TILERY_INVALID_INPUT)));
}

TEST(Api, TunesAKernel) {
  const TemporaryFolder folder;
  const CompileOptions options{.db = folder.path() / "db.jsonl", .at = {{"n", 999}}};
  const TuningResult result = tune(row_sums(), options, {.first_valid = true});
  EXPECT_THAT(result.summary, HasSubstr("\"candidates\": 1"));
  const Artifact artifact = compile(row_sums(), options);
  EXPECT_THAT(artifact.report, HasSubstr("\"warnings\": []"));
  EXPECT_THAT(run(artifact, {2, 1}, {1, 2}, 2), ElementsAre(2, 4));
}

}  // namespace
}  // namespace tilery::api
