// The C interface, with the sample artifact on the installed OpenCL driver.

#include "runtime/real_drivers.h"
#include "runtime/sample_artifact.h"
#include "tilery/runtime.hpp"

namespace tilery::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kSource = R"(
#define BUFFER(name) global char* name, ulong name##_offset
#define AT(type, name, i) ((global type*)(name + name##_offset))[i]
kernel void add(BUFFER(x), BUFFER(y), BUFFER(sum), long n) {
  const long i = get_global_id(0);
  AT(float, sum, i) = AT(float, x, i) + AT(float, y, i);
}
kernel void gather(BUFFER(table), BUFFER(picks), BUFFER(picked), BUFFER(word), long rows, long n, long check) {
  const long i = get_global_id(0), row = AT(long, picks, i);
  if (row < 0 || row >= rows) atomic_min(&AT(int, word, 0), (int)check);
  else AT(float, picked, i) = AT(float, table, row);
})";

std::string opencl_artifact() {
  SampleArtifact sample;
  sample.move_to_gpu({.kind = "opencl", .images = {{kSource}}}, 1);
  return sample.bytes();
}

auto Refuses(tilery_status status, const std::string& text) {
  return testing::Throws<api::Error>(testing::AllOf(testing::Property(&api::Error::status, status),
                                                    testing::Property(&api::Error::what, HasSubstr(text))));
}

std::vector<float> floats_of(const tilery_tensor_ref& tensor) {
  const auto* data = static_cast<const float*>(tensor.data);
  return {data, data + tensor.shape[0]};
}

std::vector<float> floats_of(const api::Tensor& array) { return floats_of(array.copyto("cpu").ref()); }

class CApiOnGpu : public testing::Test {
 protected:
  void SetUp() override {
    size_t count = 0;
    if (tilery_device_count("opencl", &count) != TILERY_OK) skip_without_driver(tilery_last_error());
  }

  api::Model load(const char* device = nullptr) const {
    api::LoadOptions options;
    options.device = device;
    return api::Model::load_memory(bytes.data(), bytes.size(), options);
  }
  api::Tensor uploaded(size_t input) const { return api::Tensor::wrap(inputs[input]).copyto("opencl"); }

  const std::string bytes = opencl_artifact();
  SampleInputs sample{3};
  std::vector<tilery_tensor_ref> inputs{{TILERY_FLOAT32, 1, sample.shape.data(), sample.x.data()},
                                        {TILERY_FLOAT32, 1, sample.shape.data(), sample.y.data()},
                                        {TILERY_INT64, 1, sample.picks_shape.data(), sample.picks.data()}};
};

TEST_F(CApiOnGpu, CountsAndChoosesDevices) {
  EXPECT_EQ(api::device_count("cpu"), 1);
  EXPECT_THAT([] { api::device_count("metal"); }, Refuses(TILERY_UNSUPPORTED, "the kinds are cuda, "));
  EXPECT_EQ(tilery_device_count(nullptr, nullptr), TILERY_INVALID_INPUT);
  EXPECT_EQ(tilery_model_device(nullptr), nullptr);

  const size_t count = api::device_count("opencl");
  EXPECT_STREQ(load().device(), "opencl0");
  EXPECT_EQ(load(fmt::format("opencl:{}", count - 1).c_str()).device(), fmt::format("opencl{}", count - 1));
  EXPECT_THAT([&] { load(fmt::format("opencl:{}", count).c_str()); }, Refuses(TILERY_UNSUPPORTED, "opencl0"));
  EXPECT_THAT([&] { load("cpu"); }, Refuses(TILERY_UNSUPPORTED, "compiled for opencl"));
}

TEST_F(CApiOnGpu, RunsOnTheHostsTensorsAndSurvivesAFailedCheck) {
  const api::Model model = load();
  sample.picks = {0, 3};
  EXPECT_THAT([&] { model.run(inputs); }, Refuses(TILERY_INVALID_INPUT, "an index is out of range"));
  sample.picks = {2, 0};
  const api::Outputs outputs = model.run(inputs);
  EXPECT_THAT(floats_of(outputs[0]), ElementsAre(2, 3, 4));
  EXPECT_THAT(floats_of(outputs[1]), ElementsAre(30, 10));
}

TEST_F(CApiOnGpu, AnArraysTensorGoesWhereverTheHostsDoes) {
  const api::Tensor x = uploaded(0), total = api::Tensor::empty({3}, TILERY_FLOAT32, "opencl:0", "host");
  const api::Tensor picked = api::Tensor::empty({2}, TILERY_FLOAT32);
  x.view({3}, TILERY_FLOAT32);  // another handle to that address comes and goes
  inputs[0] = x.ref();
  load().run_into(inputs, {total.ref(), picked.ref()});
  EXPECT_THAT(floats_of(total), ElementsAre(2, 3, 4));
  EXPECT_THAT(floats_of(picked), ElementsAre(30, 10));
  EXPECT_EQ(api::Tensor::wrap(x.ref()).device(), "opencl0");

  const std::string for_cpu = SampleArtifact().bytes();
  const api::Model on_cpu = api::Model::load_memory(for_cpu.data(), for_cpu.size());
  EXPECT_THAT(floats_of(on_cpu.run(inputs)[0]), ElementsAre(2, 3, 4));
  const std::vector outputs{total.ref(), picked.ref()};
  EXPECT_THAT([&] { on_cpu.run_into(inputs, outputs); },
              Refuses(TILERY_INVALID_INPUT, "is on opencl0, but the model runs on cpu0"));
}

TEST_F(CApiOnGpu, AnExecutorKeepsItsTensorsOnTheDevice) {
  api::Executor executor(load());
  executor.set_input_zero_copy(0, uploaded(0));
  executor.set_input(1, uploaded(1).ref());
  executor.set_input(2, inputs[2]);
  executor.run();
  const api::Tensor first = executor.get_output(0);
  EXPECT_EQ(first.device(), "opencl0");
  executor.set_input_zero_copy(0, first);
  executor.run();
  EXPECT_THAT(floats_of(first), ElementsAre(2, 3, 4));
  EXPECT_THAT(floats_of(executor.get_output(0)), ElementsAre(4, 5, 6));
  EXPECT_GT(executor.benchmark().median, 0);
  EXPECT_THAT([&] { executor.set_input_zero_copy(0, api::Tensor::wrap(inputs[0])); },
              Refuses(TILERY_INVALID_INPUT, "is on cpu0, but the model runs on opencl0"));
  EXPECT_THAT([&] { first.to_dlpack(); }, Refuses(TILERY_UNSUPPORTED, "copy through the CPU"));
}

}  // namespace
}  // namespace tilery::runtime
