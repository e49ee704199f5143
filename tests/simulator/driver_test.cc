// The runtime's CUDA and ROCm drivers, against the simulated libraries.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "runtime/gpu/launch_queue.h"
#include "simulator/open.h"
#include "support/error.h"

namespace tilery::runtime {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int kThreads = 32;
constexpr size_t kBytes = kThreads * sizeof(int32_t);

// `add` adds its scalar to one word for each thread. `race` has every thread write one shared word.
constexpr const char* kPtx = R"(
.version 8.0
.visible .entry add(.param .u64 words, .param .u64 amount) {
  ld.param.u64 %rd1, [words];
  ld.param.u32 %r1, [amount];
  mad.lo.s32 %r2, %ctaid.x, 32, %tid.x;
  mad.wide.s32 %rd2, %r2, 4, %rd1;
  ld.global.u32 %r3, [%rd2];
  add.s32 %r3, %r3, %r1;
  st.global.u32 [%rd2], %r3;
  ret;
}
.visible .entry race() {
  .shared .align 4 .b8 word[4];
  st.shared.u32 [word], %tid.x;
  ret;
})";

auto fails_with(const std::string& text) { return ThrowsMessage<Error>(HasSubstr(text)); }

class VendorDriver : public testing::TestWithParam<std::string> {
 protected:
  bool is_cuda() const { return GetParam() == "cuda"; }
  std::string symbol(const char* in_cuda, const char* in_hip) const { return is_cuda() ? in_cuda : in_hip; }
  std::vector<const Gpu*> find_gpus() const { return is_cuda() ? find_cuda_gpus() : find_rocm_gpus(); }

  void SetUp() override {
    gpu.upload(nullptr, nullptr, 0);  // which makes the stream that the device keeps
    objects_before = controls.count_objects();
    controls.calls.clear();
  }

  void TearDown() override {
    controls.interfere = nullptr;
    controls.device_count = 2;
    EXPECT_EQ(std::exchange(controls.fault, ""), "");
    EXPECT_EQ(controls.count_objects(), objects_before);
    EXPECT_EQ(controls.current_device(), is_cuda() ? -1 : 0);
  }

  void fail(const std::string& failing, int status) {
    controls.interfere = [=](const std::string& called) { return called == failing ? status : 0; };
  }

  std::shared_ptr<std::byte> zeros(std::string_view scope = kGlobalScope) const {
    std::shared_ptr<std::byte> memory = gpu.allocate(kBytes, scope);
    const std::array<std::byte, kBytes> host{};
    gpu.upload(memory.get(), host.data(), kBytes);
    return memory;
  }

  static void add(Stream& stream, const LoadedCode& loaded, void* words, int64_t amount, int64_t blocks = 1) {
    stream.launch(loaded, 0, blocks, std::array{words}, std::array{amount});
  }

  static std::vector<int32_t> read(Stream& stream, const std::byte* words) {
    std::vector<int32_t> host(kThreads);
    stream.download(reinterpret_cast<std::byte*>(host.data()), words, kBytes);
    return host;
  }

  simulator::Controls& controls = simulator::open(symbol("libcuda.so.1", "libamdhip64.so.6"));
  // The second, so that using the default device shows.
  const Gpu& gpu = *gpus_of_kind(GetParam())[1];
  GpuCode code{.kind = GetParam(),
               .architecture = symbol("sm_90a", "gfx90a"),
               .images = {{kPtx}},
               .grids = {{"add", 0, kThreads, 0, 1, 1}, {"race", 0, kThreads, 4, 0, 0}}};
  size_t objects_before = 0;
};

TEST_P(VendorDriver, DescribesItsDevices) {
  const GpuProperties& properties = gpu.properties();
  EXPECT_EQ(&dlpack_device(is_cuda() ? 2 : 10, 1), &device_named(GetParam() + ":1"));
  EXPECT_EQ(properties.name, symbol("Simulated GPU 1", "Simulated GPU"));
  EXPECT_EQ(properties.architecture, symbol("sm_90", "gfx90a"));
  EXPECT_EQ(properties.threads_per_block, 1024);
  EXPECT_EQ(properties.shared_bytes_per_block, is_cuda() ? 48 << 10 : 64 << 10);
  EXPECT_EQ(properties.warp_size, is_cuda() ? 32 : 64);
  EXPECT_EQ(properties.multiprocessors, is_cuda() ? 132 : 104);
  EXPECT_EQ(properties.memory_bytes, int64_t{4} << 30);
}

TEST_P(VendorDriver, SaysWhereToLookIfThereIsNoDevice) {
  controls.device_count = 0;
  EXPECT_THAT([&] { find_gpus(); }, fails_with("_VISIBLE_DEVICES"));
  fail(symbol("cuInit", "hipInit"), 803);
  EXPECT_THAT([&] { find_gpus(); }, fails_with("Init failed: the driver's library and its kernel module"));
}

TEST_P(VendorDriver, RunsWorkInOrderInBothScopes) {
  const auto loaded = gpu.load(code);
  const auto words = zeros(), pinned = zeros(kHostScope);
  const auto stream = gpu.new_stream();
  std::vector<int32_t> host(kThreads, 5);
  stream->upload(words.get(), reinterpret_cast<std::byte*>(host.data()), kBytes);
  host.assign(kThreads, -1);
  add(*stream, *loaded, words.get(), 2);
  stream->copy(pinned.get(), words.get(), kBytes);
  add(*stream, *loaded, pinned.get(), -10);
  EXPECT_THAT(read(*stream, words.get()), Each(7));
  EXPECT_THAT(std::span(reinterpret_cast<int32_t*>(pinned.get()), kThreads), Each(-3));
}

TEST_P(VendorDriver, AStreamWaitsBeforeItEnds) {
  const auto loaded = gpu.load(code);
  const auto words = zeros();
  add(*gpu.new_stream(), *loaded, words.get(), 4);
  EXPECT_THAT(read(*gpu.new_stream(), words.get()), Each(4));
}

TEST_P(VendorDriver, LeavesTheThreadOnTheDeviceThatItHad) {
  gpu.as_current([&] {
    const auto elsewhere = gpus_of_kind(GetParam())[0]->allocate(kBytes, kGlobalScope);
    EXPECT_EQ(controls.current_device(), 1);
  });
  gpu.await_default_stream();
  EXPECT_EQ(controls.calls[symbol("cuStreamSynchronize", "hipStreamSynchronize")], 1);
}

TEST_P(VendorDriver, TheDevicesOwnCopiesWaitForTheDefaultStream) {
  const auto words = gpu.allocate(kBytes, kGlobalScope);
  std::array<std::byte, 4> host{};
  // Were it not first, the copy would have been queued.
  fail(symbol("cuStreamSynchronize", "hipStreamSynchronize"), 999);
  const auto stops = fails_with("StreamSynchronize failed");
  EXPECT_THAT([&] { gpu.upload(words.get(), host.data(), host.size()); }, stops);
  EXPECT_THAT([&] { gpu.download(host.data(), words.get(), host.size()); }, stops);
  EXPECT_THAT([&] { gpu.copy(words.get() + 4, words.get(), 4); }, stops);
  EXPECT_EQ(controls.calls[symbol("cuMemcpyAsync", "hipMemcpyAsync")], 0);
}

TEST_P(VendorDriver, AnyThreadMayUseAndReleaseWhatAnotherMade) {
  const auto loaded = gpu.load(code);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i, words = zeros(), stream = gpu.new_stream()] {
      for (int run = 0; run < 50; ++run) add(*stream, *loaded, words.get(), i);
      EXPECT_THAT(read(*stream, words.get()), Each(50 * i));
    });
  }
}

TEST_P(VendorDriver, TimesByTheDevicesClock) {
  const auto loaded = gpu.load(code);
  const auto words = zeros();
  const auto stream = gpu.new_stream();
  add(*stream, *loaded, words.get(), 1);
  for (const int launches : {3, 1}) {
    const auto enqueue = [&] {
      for (int i = 0; i < launches; ++i) add(*stream, *loaded, words.get(), 1);
    };
    EXPECT_DOUBLE_EQ(stream->time(enqueue), 1e-3 * launches);
  }
}

TEST_P(VendorDriver, ReplaysRepeatedLaunchesAsOneGraph) {
  const auto loaded = gpu.load(code);
  const auto words = zeros();
  LaunchQueue queue(gpu.new_stream());
  for (int run = 1; run <= 5; ++run) {
    queue.start_run(true);
    for (const int64_t amount : {1, 10, 100})
      queue.launch(*loaded, 0, 1, std::array<void*, 1>{words.get()}, std::array{amount});
    EXPECT_THAT(read(queue.flush(), words.get()), Each(111 * run));
  }
  EXPECT_EQ(controls.calls[symbol("cuLaunchKernel", "hipModuleLaunchKernel")], 6);
  EXPECT_EQ(controls.calls[symbol("cuGraphLaunch", "hipGraphLaunch")], 4);
}

TEST_P(VendorDriver, ASpoiltCaptureLaunchesNothing) {
  const auto loaded = gpu.load(code);
  const auto words = zeros();
  const auto stream = gpu.new_stream();
  const auto spoil = [&] {
    add(*stream, *loaded, words.get(), 1);
    EXPECT_THROW(gpu.synchronize(), Error);
    add(*stream, *loaded, words.get(), 1);
  };
  EXPECT_EQ(stream->record(spoil), nullptr);
  EXPECT_THAT([&] { stream->record([] { throw invalid_input("mine"); }); }, fails_with("mine"));
  add(*stream, *loaded, words.get(), 8);
  EXPECT_THAT(read(*stream, words.get()), Each(8));
}

TEST_P(VendorDriver, RunningOutOfMemoryIsNotFatal) {
  fail(symbol("cuMemAlloc_v2", "hipMalloc"), 2);
  EXPECT_EQ(gpu.allocate(kBytes, kGlobalScope), nullptr);
  fail(symbol("cuMemHostAlloc", "hipHostMalloc"), 2);
  EXPECT_EQ(gpu.allocate(kBytes, kHostScope), nullptr);
  EXPECT_NE(gpu.allocate(kBytes, kGlobalScope), nullptr);
  EXPECT_EQ(controls.calls["hipGetLastError"], is_cuda() ? 0 : 2);
}

TEST_P(VendorDriver, FallsBackToThePortableImageAndShowsTheLog) {
  code.images = {{"\177ELF", kPtx}};
  EXPECT_NE(gpu.load(code), nullptr);
  code.images = {{"\177ELF"}};
  EXPECT_THAT([&] { gpu.load(code); }, fails_with("the code is for another architecture"));
  code.images = {{kPtx}, {"\177ELF", "nonsense"}};
  EXPECT_THAT([&] { gpu.load(code); },
              ThrowsMessage<Error>(AllOf(HasSubstr("cannot load the kernels for " + code.architecture),
                                         HasSubstr("\nptxas fatal: expected '.version'"))));
}

TEST_P(VendorDriver, RefusesWhatIsPastItsLimits) {
  const auto loaded = gpu.load(code);
  const int64_t too_many = is_cuda() ? int64_t{1} << 31 : (int64_t{1} << 32) / kThreads;
  EXPECT_THAT([&] { add(*gpu.new_stream(), *loaded, nullptr, 0, too_many); },
              fails_with(fmt::format("the device allows {}", too_many - 1)));

  GpuCode other = code;
  other.grids[0].buffer_count = 512;
  EXPECT_THAT([&] { gpu.load(other); }, fails_with("needs 4104 bytes of arguments"));
  other.grids = {{"absent"}};
  EXPECT_THAT([&] { gpu.load(other); },
              ThrowsMessage<Error>(AllOf(HasSubstr("the grid 'absent'"), HasSubstr("no such kernel"))));
  if (is_cuda()) return;
  other.architecture = "gfx942";
  EXPECT_THAT([&] { gpu.load(other); }, fails_with("compile the model for 'rocm -mcpu=gfx90a'"));
}

TEST_P(VendorDriver, ReportsAKernelsFault) {
  const auto loaded = gpu.load(code);
  const auto words = zeros();
  const auto stream = gpu.new_stream();
  const auto expect_fault = [&](const char* cause) {
    EXPECT_THAT([&] { stream->synchronize(); },
                fails_with("a kernel faulted, and this process cannot use the device again (" +
                           symbol("CUDA_ERROR_ILLEGAL_ADDRESS)", "hipErrorIllegalAddress)")));
    EXPECT_THAT(std::exchange(controls.fault, ""), HasSubstr(cause));
  };
  add(*stream, *loaded, words.get(), 1, 2);
  expect_fault("outside every allocation");
  add(*stream, *loaded, words.get() + 1, 1);
  expect_fault("misaligned");
  stream->launch(*loaded, 1, 1, {}, {});
  expect_fault("a race");
}

// Each call of a whole use fails in turn. The error must name it, and nothing may leak.
TEST_P(VendorDriver, ChecksEveryCall) {
  std::vector<std::string> calls;
  size_t failing = SIZE_MAX;
  bool is_releasing = false;
  controls.interfere = [&](const std::string& called) {
    // These cannot be reported.
    for (const char* word : {"Destroy", "Free", "Unload", "Pop", "Error", "hipSetDevice"}) {
      if (called.find(word) != std::string::npos) return 0;
    }
    if (is_releasing || called == symbol("cuCtxPushCurrent_v2", "hipGetDevice")) return 0;
    calls.push_back(called);
    return calls.size() - 1 == failing ? 999 : 0;
  };
  const auto use = [&] {
    calls.clear();
    is_releasing = false;
    const auto loaded = gpu.load(code);
    const auto words = gpu.allocate(kBytes, kGlobalScope), pinned = gpu.allocate(kBytes, kHostScope);
    const auto stream = gpu.new_stream();
    const auto enqueue = [&] { add(*stream, *loaded, words.get(), 1); };
    stream->upload(words.get(), pinned.get(), kBytes);
    stream->time(enqueue);
    stream->record(enqueue)->replay();
    stream->download(pinned.get(), words.get(), kBytes);
    gpu.await_default_stream();
    is_releasing = true;
  };
  use();
  const std::vector<std::string> all = calls;
  EXPECT_GT(all.size(), 20);
  for (failing = 0; failing < all.size(); ++failing) {
    EXPECT_THAT(use, fails_with(all[failing] + " failed"));
    EXPECT_EQ(controls.count_objects(), objects_before) << all[failing];
  }
  fail(symbol("cuCtxPushCurrent_v2", "hipSetDevice"), 999);
  EXPECT_THAT(use, fails_with(symbol("cuCtxPushCurrent_v2", "hipSetDevice") + " failed"));
}

TEST_P(VendorDriver, AForkedChildMakesNoCall) {
  auto loaded = gpu.load(code);
  auto words = zeros();
  auto stream = gpu.new_stream();
  auto recording = stream->record([&] { add(*stream, *loaded, words.get(), 1); });
  const pid_t child = fork();
  if (child == 0) {
    controls.calls.clear();
    const bool refuses = testing::Value([&] { recording->replay(); }, fails_with("forked")) &&
                         testing::Value([&] { gpu.await_default_stream(); }, fails_with("forked"));
    recording.reset();
    stream.reset();
    words.reset();
    loaded.reset();
    _exit(refuses && controls.calls.empty() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

INSTANTIATE_TEST_SUITE_P(Simulated, VendorDriver, testing::Values("cuda", "rocm"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace tilery::runtime
