#include "runtime/executor.h"

#include <thread>

#include "runtime/allocation_counter.h"
#include "runtime/benchmark.h"
#include "runtime/other_device.h"
#include "runtime/sample_artifact.h"

namespace tilery::runtime {
namespace {

using enum ErrorKind;
using testing::ElementsAre;

void set_inputs(Executor& executor, const SampleInputs& inputs) {
  for (size_t i = 0; i < inputs.views.size(); ++i) executor.set_input(i, inputs.views[i]);
}

bool gives_right_answer(Executor& executor, int64_t n) {
  SampleInputs inputs(n);
  set_inputs(executor, inputs);
  for (float& element : inputs.x) element += 2;
  executor.run();
  return elements_of<float>(executor.output(0)) == inputs.x;
}

class ExecutorTest : public testing::Test {
 protected:
  ExecutorTest() { set_inputs(executor, inputs); }

  const OtherDevice other;
  SampleInputs inputs{3};
  const std::shared_ptr<const Model> model = std::make_shared<Model>(SampleArtifact().open());
  Executor executor{model};
};

TEST_F(ExecutorTest, EachThreadHasItsOwnWhileThePoolChangesSize) {
  {
    std::vector<std::jthread> callers(4);
    for (int caller = 0; caller < 4; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        Executor own(model);
        for (int64_t i = 0; i < 300; ++i) EXPECT_TRUE(gives_right_answer(own, i * caller));
      });
    }
    for (int i = 0; i < 30; ++i) {
      ThreadPool::shared()->resize(1 + i % 5);
      EXPECT_EQ(model->threads(), 1 + i % 5);
    }
  }
  ThreadPool::shared()->resize(0);
}

TEST_F(ExecutorTest, AllocatesNothingOnceWarm) {
  executor.run();
  const size_t before = allocation_count();
  set_inputs(executor, inputs);
  executor.run();
  EXPECT_EQ(allocation_count(), before);
}

TEST_F(ExecutorTest, AnOutputCanBeTheNextInput) {
  executor.run();
  const Tensor first = executor.output(0);
  for (int i = 0; i < 3; ++i) {
    executor.set_input_zero_copy(0, executor.output(0));
    executor.run();
  }
  EXPECT_THAT(elements_of<float>(first), ElementsAre(2, 3, 4));
  EXPECT_THAT(elements_of<float>(executor.output(0)), ElementsAre(8, 9, 10));
}

TEST_F(ExecutorTest, AnInputCanBeSetFromAPartOfItself) {
  const std::array<int64_t, 1> two{2};
  executor.set_input(0, TensorView{DType::Float32, two, &executor.input(0).bytes()[4]});
  EXPECT_THAT(elements_of<float>(executor.input(0)), ElementsAre(1, 2));
}

TEST_F(ExecutorTest, LeavesTheCallersMemoryAloneOnceItIsUnbound) {
  std::array<float, 3> total{};
  executor.set_input_zero_copy(0, Tensor::wrap(inputs.views[0]));
  executor.set_output_zero_copy(0, Tensor::wrap({DType::Float32, inputs.shape, total.data()}));
  inputs.x[0] = 10;
  executor.run();
  EXPECT_THAT(total, ElementsAre(12, 3, 4));

  executor.set_input(0, inputs.views[1]);
  executor.set_output_zero_copy(0, std::nullopt);
  executor.run();
  EXPECT_THAT(elements_of<float>(executor.output(0)), ElementsAre(3, 3, 3));
  EXPECT_THAT(inputs.x, ElementsAre(10, 1, 2));
  EXPECT_THAT(total, ElementsAre(12, 3, 4));
}

TEST_F(ExecutorTest, CopiesFromAnotherDeviceButDoesNotUseItInPlace) {
  const Tensor remote = executor.input(1).copy_to(other);
  EXPECT_THAT([&] { executor.set_input_zero_copy(0, remote); },
              FailsWith(InvalidInput, "input 'x' is on other0, but the model runs on cpu0"));
  EXPECT_THAT([&] { executor.set_output_zero_copy(0, remote); },
              FailsWith(InvalidInput, "'total' is on other0"));
  executor.set_input(0, remote);
  executor.run();
  EXPECT_THAT(elements_of<float>(executor.output(0)), ElementsAre(3, 3, 3));
}

TEST_F(ExecutorTest, SaysWhatIsWrong) {
  EXPECT_THAT([&] { executor.input_index("z"); },
              FailsWith(InvalidInput, "no input 'z'; the model has 'x', 'y', 'picks'"));
  EXPECT_THAT([&] { executor.output(2); },
              FailsWith(InvalidInput, "no output 2; the model has 'total', 'picked'"));
  EXPECT_THAT([&] { executor.set_input(0, inputs.views[2]); },
              FailsWith(InvalidInput, "input 'x' is float32[n], but was given int64[2]"));
  EXPECT_THAT([&] { executor.set_input(0, SampleInputs(1001).views[0]); },
              FailsWith(InvalidInput, "with 'n' at most 1000"));
  EXPECT_THAT([&] { executor.set_output_zero_copy(1, executor.input(0)); },
              FailsWith(InvalidInput, "'picked' is float32[2], but was given float32[3]"));
  EXPECT_THAT([&] { Executor(model).run(); }, FailsWith(InvalidInput, "input 'x' has not been set"));

  executor.run();
  executor.set_output_zero_copy(0, executor.input(1));
  EXPECT_THAT([&] { executor.run(); }, FailsWith(InvalidInput, "'total' overlaps"));
  EXPECT_THAT([&] { executor.output(1); }, FailsWith(InvalidInput, "no value until a run succeeds"));

  const Tensor memory(DType::Float32, inputs.shape);
  executor.set_output_zero_copy(0, memory);
  executor.set_output_zero_copy(1, memory.reinterpret(DType::Float32, inputs.picks_shape, 4));
  EXPECT_THAT([&] { executor.run(); }, FailsWith(InvalidInput, "'picked' overlaps"));
}

TEST_F(ExecutorTest, OnlyAnEndToEndBenchmarkGoesThroughCopies) {
  std::array<float, 3> total{};
  executor.set_output_zero_copy(0, Tensor::wrap({DType::Float32, inputs.shape, total.data()}));
  int runs = 0;
  BenchmarkOptions options{
      .timing = {.number = 2, .repeat = 3}, .cache_flush_bytes = 100'001, .end_to_end = true, .poll = [&] {
        ++runs;
      }};
  EXPECT_EQ(executor.model().benchmark(executor, options).results.size(), 3);
  EXPECT_EQ(runs, 1 + 2 * 3);
  EXPECT_THAT(total, ElementsAre(0, 0, 0));

  options.end_to_end = false;
  executor.model().benchmark(executor, options);
  EXPECT_THAT(total, ElementsAre(2, 3, 4));
}

}  // namespace
}  // namespace tilery::runtime
