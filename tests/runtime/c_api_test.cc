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
  std::vector<tilery_tensor> inputs{{TILERY_FLOAT32, 1, sample.shape.data(), sample.x.data()},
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

TEST_F(CApi, OutputsOutliveTheModel) {
  const api::Outputs outputs = api::Model::load_memory(bytes.data(), bytes.size()).run(inputs);
  EXPECT_EQ(outputs[0].shape[0], 3);
  EXPECT_EQ(static_cast<const float*>(outputs[0].data)[2], 4);
  EXPECT_THROW(outputs[2], std::out_of_range);
}

TEST_F(CApi, RunsIntoTheCallersMemoryWithoutAllocating) {
  std::array<float, 3> total{};
  std::array<float, 2> picked{};
  const std::vector<tilery_tensor> outputs{{TILERY_FLOAT32, 1, sample.shape.data(), total.data()},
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

}  // namespace
}  // namespace tilery::runtime
