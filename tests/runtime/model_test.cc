#include <cstring>
#include <thread>

#include "runtime/allocation_counter.h"
#include "runtime/arithmetic.h"
#include "runtime/sample_artifact.h"

namespace tilery::runtime {
namespace {

using enum ErrorKind;
using testing::ElementsAre;

bool runs_right(const Model& model, int64_t n) {
  SampleInputs inputs(n);
  const std::vector<Tensor> outputs = model.run(inputs.views);
  for (float& element : inputs.x) element += 2;
  return elements_of<float>(outputs[0]) == inputs.x &&
         elements_of<float>(outputs[1]) == std::vector<float>{30, 10};
}

TEST(Model, RunsAtAnySizeOnAnyNumberOfThreads) {
  for (const int threads : {0, 1, 3}) {
    const Model model(SampleArtifact().open(), {.threads = threads});
    for (const int64_t n : {7, 0, 1, 1000}) EXPECT_TRUE(runs_right(model, n)) << threads << " " << n;
  }
}

TEST(Model, ServesEightCallersAtOnce) {
  const Model model(SampleArtifact().open(), {.threads = 2});
  std::vector<std::jthread> callers(8);
  for (int caller = 0; caller < 8; ++caller) {
    callers[caller] = std::jthread([&, caller] {
      for (int i = 0; i < 100; ++i) EXPECT_TRUE(runs_right(model, 100 * caller + i));
    });
  }
}

TEST(Model, SharesThePoolWithModelsThatComeAndGo) {
  ThreadPool::shared()->resize(3);
  const auto artifact = SampleArtifact().open();
  const std::array<Model, 2> lasting{Model(artifact), Model(SampleArtifact().open())};
  std::vector<std::jthread> callers(6);
  for (int caller = 0; caller < 6; ++caller) {
    callers[caller] = std::jthread([&, caller] {
      for (int64_t i = 0; i < 20; ++i) {
        const Model passing(artifact, {.threads = caller % 3});
        EXPECT_TRUE(runs_right(passing, 50 * i));
        EXPECT_TRUE(runs_right(lasting[(caller + i) % 2], 40 * i + caller));
      }
    });
  }
  callers.clear();
  ThreadPool::shared()->resize(0);
}

TEST(Model, AllocatesNothingButItsOutputs) {
  const Model model(SampleArtifact().open(), {.threads = 2});
  const SampleInputs inputs(1000);
  const std::vector<Tensor> outputs = model.run(inputs.views);
  const std::array views{outputs[0].view(), outputs[1].view()};

  const size_t before = allocation_count();
  model.run_into(inputs.views, views);
  EXPECT_EQ(allocation_count() - before, 0);
  model.run(inputs.views);
  EXPECT_EQ(allocation_count() - before,
            1 + 2 * outputs.size());  // the list, and each one's shape and elements
}

TEST(Model, TakesStridedAndUnalignedInputs) {
  const Model model(SampleArtifact().open());
  SampleInputs inputs(3);
  const std::array<int64_t, 1> backwards{-4};
  inputs.views[0] = {DType::Float32, inputs.shape, &inputs.x[2], backwards};
  alignas(8) std::array<char, 17> storage{};
  inputs.views[2].data = std::memcpy(&storage[1], inputs.picks.data(), 16);

  const std::vector<Tensor> outputs = model.run(inputs.views);
  EXPECT_THAT(elements_of<float>(outputs[0]), ElementsAre(4, 3, 2));
  EXPECT_THAT(elements_of<float>(outputs[1]), ElementsAre(30, 10));
}

TEST(Model, TreatsAnyNonZeroBoolAsTrue) {
  SampleArtifact sample;
  const TensorInfo flags{"flags", DType::Bool, {{.dimension = 0}}};
  sample.manifest.entries[0].inputs = sample.manifest.entries[0].outputs = {flags};
  sample.function() = {
      .register_count = 1,
      .buffer_count = 2,
      .code = {{Opcode::Input, {0, 0}}, {Opcode::Output, {1, 0, 0}}, {Opcode::Copy, {1, 0, 0}}}};
  std::array<uint8_t, 4> bytes{0, 1, 2, 255};
  const std::array<int64_t, 1> shape{4};
  const auto outputs = Model(sample.open()).run(std::array{TensorView{DType::Bool, shape, bytes.data()}});
  EXPECT_THAT(elements_of<uint8_t>(outputs[0]), ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(bytes, ElementsAre(0, 1, 2, 255));
}

TEST(Model, SaysWhatIsWrongWithAnInput) {
  const Model model(SampleArtifact().open());
  const auto running = [&](int64_t n, void (*spoil)(SampleInputs&)) {
    return [&model, n, spoil] {
      SampleInputs inputs(n);
      spoil(inputs);
      model.run(inputs.views);
    };
  };
  EXPECT_THAT(running(3, [](auto& in) { in.views[1].dtype = DType::Int32; }),
              FailsWith(InvalidInput, "input 'y' has type int32, but the model takes float32"));
  EXPECT_THAT(running(3, [](auto& in) { in.views[0].shape = {}; }),
              FailsWith(InvalidInput, "input 'x' has shape [], but the model takes [n]"));
  EXPECT_THAT(running(3, [](auto& in) { in.picks_shape = {1}; }),
              FailsWith(InvalidInput, "the model takes [2]"));
  EXPECT_THAT(running(3, [](auto& in) { in.views[1].shape = in.picks_shape; }),
              FailsWith(InvalidInput, "input 'x' makes the dimension 'n' 3"));
  EXPECT_THAT(running(1001, [](auto&) {}), FailsWith(InvalidInput, "'n' must be from 0 to 1000"));
  EXPECT_THAT(running(3, [](auto& in) { in.views[0].data = nullptr; }),
              FailsWith(InvalidInput, "has no data"));
  EXPECT_THAT(running(3, [](auto& in) { in.picks[1] = 3; }),
              FailsWith(InvalidInput, "node 'lookup': an index is out of range"));
  EXPECT_THAT([&] { model.run({}); }, FailsWith(InvalidInput, "takes 3 inputs"));
  EXPECT_TRUE(runs_right(model, 3));
}

TEST(Model, MatchesInputsByName) {
  const Model model(SampleArtifact().open());
  using Names = std::vector<std::string_view>;
  EXPECT_THAT(model.match_inputs(Names{"picks", "x", "y"}), ElementsAre(1, 2, 0));
  EXPECT_THAT([&] { model.match_inputs(Names{"x", "y"}); }, FailsWith(InvalidInput, "'picks' is missing"));
  EXPECT_THAT([&] { model.match_inputs(Names{"x", "x"}); }, FailsWith(InvalidInput, "'x' is given twice"));
  EXPECT_THAT([&] { model.match_inputs(Names{"z"}); },
              FailsWith(InvalidInput, "no input 'z'; the model takes 'x', 'y', 'picks'"));
}

TEST(Model, ChecksTheCallersOutputs) {
  const Model model(SampleArtifact().open());
  const SampleInputs inputs(3);
  const std::vector<Tensor> outputs = model.run(inputs.views);
  const auto into = [&](TensorView first) {
    return [&, first] { model.run_into(inputs.views, std::array{first, outputs[1].view()}); };
  };
  EXPECT_THAT(into(outputs[1].view()), FailsWith(InvalidInput, "'total' is float32[3], but"));
  EXPECT_THAT(into(inputs.views[0]), FailsWith(InvalidInput, "overlaps"));
  EXPECT_THAT(into({DType::Float32, inputs.shape, &outputs[0].bytes()[1]}),
              FailsWith(InvalidInput, "aligned"));
}

TEST(Model, RefusesSizesThatOverflowOrCannotBeAllocated) {
  SampleArtifact sample;
  sample.function().code[3].operands[1] = int64_t{1} << 61;  // the size of an element
  const Model model(sample.open());
  EXPECT_THAT([&] { model.run(SampleInputs(4).views); }, FailsWith(InvalidInput, "overflows"));
  EXPECT_THAT([&] { model.run(SampleInputs(1).views); }, FailsWith(InvalidInput, "out of memory"));
}

TEST(Arithmetic, FloorsAndDetectsOverflow) {
  EXPECT_EQ(evaluate(Opcode::FloorDiv, -7, 2), -4);
  EXPECT_EQ(evaluate(Opcode::FloorMod, -7, 2), 1);
  EXPECT_EQ(evaluate(Opcode::FloorMod, 7, -2), -1);
  EXPECT_EQ(evaluate(Opcode::FloorDiv, 7, 0), 0);
  EXPECT_EQ(evaluate(Opcode::FloorMod, INT64_MIN, -1), 0);
  EXPECT_EQ(evaluate(Opcode::FloorDiv, INT64_MIN, -1), std::nullopt);
  EXPECT_EQ(evaluate(Opcode::Add, INT64_MAX, 1), std::nullopt);
  EXPECT_EQ(evaluate(Opcode::Sub, INT64_MIN, 1), std::nullopt);
}

}  // namespace
}  // namespace tilery::runtime
