#include "runtime/executor.h"
#include "runtime/mock_gpu.h"
#include "runtime/profile/profiler.h"
#include "runtime/sample_artifact.h"

namespace tilery::runtime {
namespace {

using enum ErrorKind;
using enum SampleArtifact::Registers;
using enum SampleArtifact::Buffers;
using testing::ElementsAre;
using testing::HasSubstr;

// The sample artifact, moved whole to cuda0.
class GpuPlan : public testing::Test {
 protected:
  static constexpr size_t kFirstAdd = 13;
  static constexpr size_t kSecondAdd = 14;
  static constexpr size_t kGather = 15;

  GpuPlan() {
    sample.move_to_gpu({.kind = "cuda", .images = {{"image"}}}, 32);
    function.sites[0].checks = {"never"};  // so that the gather's checks are not the first
  }

  std::shared_ptr<Model> load(const std::string& device = "") {
    return std::make_shared<Model>(sample.open(), LoadOptions{.device = device, .gpus = {&gpu, &other}});
  }

  int64_t new_buffer(int64_t device) {
    function.buffer_devices.push_back(device);
    return function.buffer_count++;
  }

  // The second sum is done elsewhere, and `total` is made there.
  void move_second_add(const VirtualDevice& device) {
    const int64_t there = std::ssize(sample.plan.devices);
    sample.plan.devices.push_back(device);
    sample.plan.kernels.push_back({"add", "cpu"});
    function.sites.push_back({.kernel = is_host(device) ? 2 : 0, .buffer_count = 3, .device = there});
    sample.notes.entries[0].push_back(sample.notes.entries[0][0]);
    function.pool_devices.push_back(there);
    function.buffer_devices[Total] = there;
    const int64_t pool = function.pool_count++, sum = new_buffer(there), y = new_buffer(there);
    code[kSecondAdd].operands = {2, Zero, sum, y, Total, N};
    if (!is_host(device)) code[kSecondAdd].operands.push_back(N);
    code.insert(code.begin() + kSecondAdd, {{Opcode::Reserve, {pool, Size}},
                                            {Opcode::Place, {sum, pool, Zero}},
                                            {Opcode::Copy, {sum, Sum, Size}},
                                            {Opcode::Input, {y, 1}}});
  }

  void expect_right(const std::vector<Tensor>& outputs) const {
    EXPECT_THAT(elements_of<float>(outputs[0].copy_to(cpu())), ElementsAre(2, 3, 4));
    EXPECT_THAT(elements_of<float>(outputs[1].copy_to(cpu())), ElementsAre(30, 10));
    EXPECT_TRUE(gpu.is_idle() && other.is_idle());
  }

  void run_and_check(Executor& executor) const {
    executor.run();
    expect_right({executor.output(0), executor.output(1)});
  }

  Executor ready_executor() {
    Executor executor(load());
    for (size_t i = 0; i < inputs.views.size(); ++i) executor.set_input(i, inputs.views[i]);
    return executor;
  }

  MockGpu gpu{0}, other{1};
  SampleArtifact sample;
  Function& function = sample.function();
  std::vector<Instruction>& code = function.code;
  SampleInputs inputs{3};
};

TEST_F(GpuPlan, TakesAndGivesHostTensors) {
  const auto model = load();
  EXPECT_EQ(model->device_name(), "cuda0");
  EXPECT_EQ(gpu.take_counts().uploads, 1);
  expect_right(model->run(inputs.views));
  gpu.take_counts();
  const std::vector<Tensor> outputs = model->run(inputs.views);
  EXPECT_EQ(&outputs[0].device(), &cpu());
  const MockGpu::Counts counts = gpu.take_counts();
  EXPECT_EQ(counts.uploads, 3);
  EXPECT_EQ(counts.downloads, 3);  // with the word for checks
}

TEST_F(GpuPlan, SkipsEmptyLaunches) {
  EXPECT_THAT(load()->run(SampleInputs(0).views)[0].shape(), ElementsAre(0));
  EXPECT_EQ(gpu.take_counts().launches, 1);
}

TEST_F(GpuPlan, AnExecutorsTensorsStayOnTheDevice) {
  Executor executor = ready_executor();
  run_and_check(executor);
  EXPECT_EQ(&executor.output(0).device(), &gpu);
  gpu.take_counts();
  executor.run();
  const MockGpu::Counts counts = gpu.take_counts();
  EXPECT_EQ(counts.uploads + counts.copies, 0);
  EXPECT_EQ(counts.downloads, 1);
}

TEST_F(GpuPlan, StagesTensorsThatAreNotAligned) {
  Executor executor = ready_executor();
  const Tensor memory(DType::Float32, std::array<int64_t, 1>{7}, gpu);
  const Tensor x = memory.reinterpret(DType::Float32, inputs.shape, 4);
  x.copy_from(inputs.views[0]);
  executor.set_input_zero_copy(0, x);
  executor.set_output_zero_copy(0, memory.reinterpret(DType::Float32, inputs.shape, 16));
  run_and_check(executor);
  EXPECT_EQ(gpu.take_counts().copies, 2);
}

TEST_F(GpuPlan, TakesInputsFromAnyDevice) {
  const Tensor x = Tensor::wrap(inputs.views[0]).copy_to(other);
  inputs.views[0] = x.view();
  expect_right(load()->run(inputs.views));
  expect_right(Model(SampleArtifact().open()).run(inputs.views));
}

TEST_F(GpuPlan, SplitsBetweenTheCpuAndAGpu) {
  move_second_add({.scope = "huge_pages"});
  expect_right(load()->run(inputs.views));
  Executor executor = ready_executor();
  for (int run = 0; run < 3; ++run) run_and_check(executor);
  EXPECT_THAT(disassemble(sample.plan, sample.manifest.entries),
              HasSubstr("; from cuda0 to cpu0@huge_pages\n"));
}

TEST_F(GpuPlan, SplitsBetweenTwoGpusThatCanBeSwapped) {
  move_second_add({"cuda", 1, "global", 0});
  Executor executor = ready_executor();
  run_and_check(executor);
  EXPECT_EQ(gpu.take_counts().launches, 2);
  EXPECT_EQ(other.take_counts().launches, 1);
  const auto swapped = load("cuda:1");
  EXPECT_EQ(&swapped->device(), &other);
  expect_right(swapped->run(inputs.views));
  EXPECT_EQ(gpu.take_counts().launches, 1);
  EXPECT_EQ(other.take_counts().launches, 2);
  EXPECT_THAT([&] { load("opencl"); }, FailsWith(Unsupported, "compiled for cuda"));
}

TEST_F(GpuPlan, AKernelUsesAnyScopeOfItsDevice) {
  sample.plan.devices.push_back({"cuda", 0, "host", 0});
  function.buffer_devices[Sum] = function.pool_devices[0] = 2;
  expect_right(load()->run(inputs.views));
  EXPECT_EQ(gpu.take_counts().host_allocations, 1);
}

TEST_F(GpuPlan, PoolsGrowUnderQueuedWork) {
  code.insert(code.begin() + kGather, {Opcode::Reserve, {0, Size}});
  code.insert(code.begin() + kGather, {Opcode::Mul, {Size, Size, Size}});
  code.insert(
      code.begin() + kSecondAdd,
      {{Opcode::Add, {Size, Size, Size}}, {Opcode::Extend, {0, Size}}, {Opcode::Place, {Sum, 0, Zero}}});
  expect_right(load()->run(inputs.views));
}

TEST_F(GpuPlan, AFailedCheckReadsAsOnTheCpu) {
  Executor executor = ready_executor();
  inputs.picks[1] = 3;
  executor.set_input(2, inputs.views[2]);
  const auto is_the_check = FailsWith(InvalidInput, "node 'lookup': an index is out of range");
  EXPECT_THAT([&] { executor.run(); }, is_the_check);
  EXPECT_THAT([&] { executor.model().run(inputs.views); }, is_the_check);
  inputs.picks[1] = 0;
  expect_right(executor.model().run(inputs.views));

  function.messages = {"a later failure"};
  code.push_back({Opcode::Assert, {Zero, 0}});
  EXPECT_THAT([&] { load()->run(inputs.views); }, FailsWith(InvalidInput, "a later failure"));
  inputs.picks[1] = 3;
  EXPECT_THAT([&] { load()->run(inputs.views); }, is_the_check);
}

TEST_F(GpuPlan, RunningOutOfMemoryIsClear) {
  gpu.largest_allocation = 100;
  const auto model = load();
  EXPECT_THAT([&] { model->run(SampleInputs(100).views); },
              FailsWith(InvalidInput, "out of memory on cuda0"));
  expect_right(model->run(inputs.views));
}

TEST_F(GpuPlan, ReplaysWhatRepeats) {
  const auto model = load();
  for (int run = 0; run < 5; ++run) expect_right(model->run(inputs.views));
  const MockGpu::Counts counts = gpu.take_counts();
  EXPECT_EQ(counts.launches, 3);
  EXPECT_EQ(counts.recordings, 1);
  EXPECT_EQ(counts.replays, 4);
  EXPECT_THAT(elements_of<float>(model->run(SampleInputs(2).views)[0]), ElementsAre(2, 3));
  EXPECT_THAT(elements_of<float>(model->run(SampleInputs(4).views)[0]), ElementsAre(2, 3, 4, 5));
  for (int run = 0; run < 5; ++run) expect_right(model->run(inputs.views));
  EXPECT_GT(gpu.take_counts().replays, 0);
}

TEST_F(GpuPlan, ReplaysAroundATensorThatMoves) {
  Executor executor = ready_executor();
  std::vector<Tensor> kept;
  for (int run = 0; run < 6; ++run) {
    executor.set_input_zero_copy(0, kept.emplace_back(Tensor::wrap(inputs.views[0]).copy_to(gpu)));
    run_and_check(executor);
  }
  const MockGpu::Counts counts = gpu.take_counts();
  EXPECT_EQ(counts.launches, 3 + 5);
  EXPECT_EQ(counts.recordings, 1);
}

TEST_F(GpuPlan, RunsWhereNothingCanBeRecorded) {
  gpu.can_record = false;
  Executor executor = ready_executor();
  for (int run = 0; run < 3; ++run) run_and_check(executor);
  EXPECT_EQ(gpu.take_counts().launches, 9);
}

TEST_F(GpuPlan, DownloadsResultsForAnObserver) {
  struct : OutputAllocator {
    void* allocate(size_t output, std::span<const int64_t>) override { return outputs[output].data(); }
    bool observes() const override { return true; }
    void observe(const CallSite&, DType, Bytes result) override {
      last.push_back(*reinterpret_cast<const float*>(result.last(sizeof(float)).data()));
    }
    std::array<std::array<float, 3>, 2> outputs;
    std::vector<float> last;
  } observer;
  function.sites[0].results = {{Sum, static_cast<int64_t>(DType::Float32), Size}};
  load()->run_with(inputs.views, observer);
  EXPECT_THAT(observer.last, ElementsAre(3, 3));
}

TEST_F(GpuPlan, ProfilesByTheDevicesOwnClock) {
  move_second_add({});
  const Report report = load()->profile(inputs.views, {});
  ASSERT_EQ(report.calls.size(), 3);
  EXPECT_EQ(report.calls[0].at(column::kDevice), Metric::text("cuda0"));
  EXPECT_EQ(report.calls[1].at(column::kDevice), Metric::text("cpu0"));
  EXPECT_NEAR(report.calls[0].at(column::kDuration).number(), 1e6 * MockGpu::kSecondsPerLaunch, 1);
  EXPECT_NEAR(report.device_metrics.at("cuda0").at(column::kDuration).number(),
              2e6 * MockGpu::kSecondsPerLaunch, 1);
  EXPECT_EQ(report.configuration.at("Copies between devices"), Metric::count(2));
  EXPECT_EQ(report.configuration.at("Bytes copied"), Metric::count(24));
}

TEST_F(GpuPlan, OnlyCudaCallsExternalFunctions) {
  const auto open = [&] { sample.open(); };
  function.sites[1].is_external = true;
  EXPECT_THAT(open, FailsWith(InvalidModel, "another kind"));
  sample.plan.kernels[1] = {"gather", "library"};
  code[kGather].operands.pop_back();
  EXPECT_NO_THROW(open());
  sample.plan.kernels[0].backend = sample.plan.devices[1].kind = sample.gpu_codes[0].kind = "rocm";
  EXPECT_THAT(open, FailsWith(InvalidModel, "not CUDA's"));
}

TEST_F(GpuPlan, MalformedPlansAreRefused) {
  const auto changed = [&](auto change) {
    SampleArtifact copy = sample;
    change(copy);
    return [copy] { copy.open(); };
  };
  const auto says = [](const char* text) { return FailsWith(InvalidModel, text); };
  EXPECT_THAT(changed([](auto& s) { s.gpu_codes.clear(); }), says("no variants/0/gpu-0.bin"));
  EXPECT_THAT(changed([](auto& s) { s.gpu_codes[0].kind = "rocm"; }), says("another kind"));
  EXPECT_THAT(changed([](auto& s) { s.plan.devices[1].scope = "texture"; }), says("unknown scope"));
  EXPECT_THAT(changed([](auto& s) { s.plan.default_device = 2; }), says("default device"));
  EXPECT_THAT(changed([](auto& s) { s.plan.kernels[0].launches[0].grid = 2; }), says("names no grid"));
  EXPECT_THAT(changed([](auto& s) { s.plan.kernels[0].launches[0].buffers[0] = 3; }),
              says("names no buffer"));
  EXPECT_THAT(changed([](auto& s) { s.plan.kernels[1].launches[0].has_checks = false; }),
              says("grid's arguments"));
  EXPECT_THAT(changed([](auto& s) { s.function().code[kGather].operands.pop_back(); }),
              says("grid's arguments"));
  EXPECT_THAT(changed([](auto& s) { s.function().buffer_devices[X] = 0; }), says("another device's buffer"));
  EXPECT_THAT(changed([](auto& s) { s.function().buffer_devices.pop_back(); }), says("not every buffer"));
  EXPECT_THAT(changed([](auto& s) { s.function().pool_devices[0] = 0; }), says("another device's pool"));
  EXPECT_THAT(changed([](auto& s) { s.function().code.push_back({Opcode::Load, {Size, Picks, 0}}); }),
              says("loads from a GPU"));
}

}  // namespace
}  // namespace tilery::runtime
