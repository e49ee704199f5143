#include "runtime/allocation_counter.h"
#include "runtime/sample_artifact.h"
#include "tilery/runtime.hpp"

namespace tilery::runtime {
namespace {

using testing::HasSubstr;

class CApi : public testing::Test {
 protected:
  const std::string bytes = SampleArtifact().bytes();
  const api::Model model = api::Model::load_memory(bytes.data(), bytes.size());
  SampleInputs sample{3};
  std::vector<tilery_tensor_ref> inputs{{TILERY_FLOAT32, 1, sample.shape.data(), sample.x.data()},
                                        {TILERY_FLOAT32, 1, sample.shape.data(), sample.y.data()},
                                        {TILERY_INT64, 1, sample.picks_shape.data(), sample.picks.data()}};
};

TEST_F(CApi, DescribesTheModel) {
  ASSERT_EQ(tilery_model_input_count(model.get()), 3);
  const tilery_tensor_info x = model.inputs()[0];
  EXPECT_STREQ(x.name.data, "x");
  EXPECT_EQ(x.shape[0], -1);
  EXPECT_EQ(api::view(x.axis_names[0]), "n");
  EXPECT_EQ(model.inputs()[2].dtype, TILERY_INT64);
  EXPECT_EQ(model.outputs()[1].shape[0], 2);
  EXPECT_EQ(api::view(model.metadata().at(0).value), std::string_view("a\0\xff", 3));
}

TEST_F(CApi, LoadsTheVariantThatIsAskedFor) {
  EXPECT_EQ(model.variant(), "test");
  api::LoadOptions options;
  options.variant = "tset";
  EXPECT_THAT([&] { api::Model::load_memory(bytes.data(), bytes.size(), options); },
              testing::ThrowsMessage<api::Error>(HasSubstr("did you mean 'test'")));
}

TEST_F(CApi, OutputsOutliveTheModel) {
  const api::Outputs outputs = api::Model::load_memory(bytes.data(), bytes.size()).run(inputs);
  EXPECT_EQ(outputs[0].shape[0], 3);
  EXPECT_EQ(static_cast<const float*>(outputs[0].data)[2], 4);
  EXPECT_THROW(outputs[2], std::out_of_range);
}

TEST_F(CApi, RunsIntoTheCallersMemoryWithoutAllocating) {
  std::array<float, 3> total{};
  std::array<float, 2> picked{};
  const std::vector<tilery_tensor_ref> outputs{{TILERY_FLOAT32, 1, sample.shape.data(), total.data()},
                                               {TILERY_FLOAT32, 1, sample.picks_shape.data(), picked.data()}};
  model.run_into(inputs, outputs);
  const size_t before = allocation_count();
  model.run_into(inputs, outputs);
  EXPECT_EQ(allocation_count(), before);
  EXPECT_THAT(total, testing::ElementsAre(2, 3, 4));
}

TEST_F(CApi, GivesAStatusAndAMessage) {
  tilery_model* loaded = nullptr;
  EXPECT_EQ(tilery_model_load("no such file.tly", nullptr, &loaded), TILERY_INVALID_INPUT);
  EXPECT_THAT(tilery_last_error(), HasSubstr("no such file.tly"));
  EXPECT_EQ(tilery_model_load(nullptr, nullptr, &loaded), TILERY_INVALID_INPUT);
  EXPECT_EQ(tilery_model_load_memory(bytes.data(), 100, nullptr, &loaded), TILERY_INVALID_MODEL);
  EXPECT_EQ(loaded, nullptr);

  tilery_outputs* outputs = nullptr;
  EXPECT_EQ(tilery_model_run(nullptr, inputs.data(), 3, &outputs), TILERY_INVALID_INPUT);
  EXPECT_EQ(tilery_model_run(model.get(), nullptr, 3, &outputs), TILERY_INVALID_INPUT);
  inputs[0].dtype = 99;
  EXPECT_THAT([&] { model.run(inputs); }, testing::ThrowsMessage<api::Error>(HasSubstr("no dtype 99")));
}

TEST_F(CApi, OptionsMayGrow) {
  struct {
    tilery_load_options known;
    int64_t future;
  } options{};
  const auto load = [&] {
    tilery_model* loaded = nullptr;
    const tilery_status status =
        tilery_model_load_memory(bytes.data(), bytes.size(), &options.known, &loaded);
    tilery_model_free(loaded);
    return status;
  };
  EXPECT_EQ(load(), TILERY_INVALID_INPUT);
  options.known.struct_size = sizeof options;
  EXPECT_EQ(load(), TILERY_OK);
  options.future = 1;
  EXPECT_EQ(load(), TILERY_UNSUPPORTED);
}

TEST_F(CApi, AnExecutorOutlivesItsModelAndItsArrays) {
  api::Executor executor(api::Model::load_memory(bytes.data(), bytes.size()));
  executor.set_input_zero_copy(executor.input_index("x"), api::Tensor::wrap(inputs[0]));
  executor.set_input(1, inputs[1]);
  executor.set_input(2, inputs[2]);
  executor.set_output_zero_copy(0, api::Tensor::empty({4}, TILERY_FLOAT32).view({3}, TILERY_FLOAT32, 4));
  executor.run();

  std::array<float, 3> total{};
  api::Tensor::wrap({TILERY_FLOAT32, 1, sample.shape.data(), total.data()})
      .copyfrom(executor.get_output(executor.output_index("total")));
  EXPECT_THAT(total, testing::ElementsAre(2, 3, 4));
  EXPECT_EQ(executor.get_input(0).ref().data, sample.x.data());
  EXPECT_EQ(executor.get_output(1).device(), "cpu0");
  EXPECT_THAT([&] { executor.input_index("z"); },
              testing::ThrowsMessage<api::Error>(HasSubstr("'x', 'y', 'picks'")));
  EXPECT_EQ(tilery_executor_set_input(executor.get(), 3, inputs.data()), TILERY_INVALID_INPUT);
  EXPECT_EQ(tilery_executor_set_input(executor.get(), 0, nullptr), TILERY_INVALID_INPUT);
  EXPECT_EQ(tilery_executor_run(nullptr), TILERY_INVALID_INPUT);
}

TEST_F(CApi, WrappedMemoryIsReleasedOnceByItsLastHolder) {
  int releases = 0;
  const auto release = [](void* count) { ++*static_cast<int*>(count); };
  tilery_tensor* array = nullptr;
  ASSERT_EQ(tilery_tensor_wrap(inputs.data(), release, &releases, &array), TILERY_OK);
  DLManagedTensorVersioned* managed = api::Tensor(array).to_dlpack();
  EXPECT_EQ(releases, 0);
  EXPECT_EQ(api::Tensor::from_dlpack(managed).ref().data, sample.x.data());
  EXPECT_EQ(releases, 1);

  inputs[0].data = reinterpret_cast<char*>(sample.x.data()) + 1;
  EXPECT_EQ(tilery_tensor_wrap(inputs.data(), release, &releases, &array), TILERY_INVALID_INPUT);
  EXPECT_EQ(array, nullptr);
  EXPECT_EQ(releases, 2);
  EXPECT_EQ(tilery_tensor_empty(TILERY_BOOL, 0, nullptr, "cuda", nullptr, &array), TILERY_UNSUPPORTED);
}

TEST_F(CApi, Benchmarks) {
  api::Executor executor(model);
  for (size_t i = 0; i < inputs.size(); ++i) executor.set_input(i, inputs[i]);
  api::BenchmarkOptions options;
  options.repeat = 3;
  const tilery_timings& timings = executor.benchmark(options);
  ASSERT_EQ(timings.repeat, 3);
  EXPECT_EQ(timings.number, 5);
  EXPECT_THAT(std::vector(timings.results, timings.results + 3),
              testing::UnorderedElementsAre(timings.min, timings.median, timings.max));
  options.number = -1;
  EXPECT_THAT([&] { executor.benchmark(options); }, testing::ThrowsMessage<api::Error>(HasSubstr("number")));
}

TEST_F(CApi, SetsTheNumberOfThreads) {
  const int32_t cores = tilery_num_threads();
  EXPECT_EQ(tilery_set_num_threads(7), TILERY_OK);
  EXPECT_EQ(tilery_set_num_threads(-1), TILERY_INVALID_INPUT);
  EXPECT_EQ(tilery_num_threads(), 7);
  EXPECT_EQ(tilery_set_num_threads(0), TILERY_OK);
  EXPECT_EQ(tilery_num_threads(), cores);
}

}  // namespace
}  // namespace tilery::runtime
