// What runtime/gpu/gpu.h promises, on the installed OpenCL and Vulkan drivers.

#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "backend/gpu/toolchain/toolchain.h"
#include "runtime/opencl/binary_cache.h"
#include "runtime/real_drivers.h"
#include "runtime/sample_artifact.h"
#include "runtime/timing.h"
#include "support/temporary_folder.h"

// The drivers' own leaks, which they have however they are used.
// NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer's name
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libvulkan_lvp\nleak:libVkLayer_khronos_"
         "validation\n";
}

namespace tilery::runtime {
namespace {

using enum ErrorKind;
using testing::Each;
using testing::IsEmpty;

constexpr int64_t kThreads = 8;

// Each block reverses its part of `from` through shared memory, and adds that and the two halves of `bias` to
// `to`. The threads past `count` store nothing.
constexpr const char* kOpenClSource = R"(
kernel void mirror(global char* to, ulong to_offset, global char* from, ulong from_offset, long count,
                   long bias) {
  local int tile[8];
  const long i = get_global_id(0);
  tile[get_local_id(0)] = i < count ? ((global int*)(from + from_offset))[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (i < count) ((global int*)(to + to_offset))[i] += tile[7 - get_local_id(0)] + (int)(bias >> 32) + (int)bias;
})";

constexpr const char* kGlslSource = R"(#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer To { int to[]; };
layout(binding = 1) buffer From { int from[]; };
layout(push_constant) uniform Scalars { ivec2 blocks, count, bias; };
shared int tile[8];
void main() {
  const int block = int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);
  const int thread = int(gl_LocalInvocationID.x), i = 8 * block + thread;
  tile[thread] = 0;
  if (i < count.x) tile[thread] = from[i];
  barrier();
  if (i < count.x) to[i] += tile[7 - thread] + bias.y + bias.x;
})";

std::vector<int32_t> first_integers(size_t count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), -5);
  return numbers;
}

std::vector<int32_t> mirrored(const std::vector<int32_t>& from, int32_t times = 1, int32_t bias = 0) {
  std::vector<int32_t> to(from.size());
  for (size_t i = 0; i < to.size(); ++i) {
    const size_t opposite = i ^ (kThreads - 1);
    to[i] = times * ((opposite < from.size() ? from[opposite] : 0) + bias);
  }
  return to;
}

std::vector<std::byte> pattern(size_t size) {
  std::vector<std::byte> bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(i % 251);
  return bytes;
}

class Driver : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
    setenv("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT", 1);
    try {
      gpu = gpus_of_kind(GetParam()).front();
    } catch (const Error& error) {
      return skip_without_driver(error.what());
    }
    code = {.kind = GetParam(),
            .images = {is_vulkan() ? gpu::compile_glsl(kGlslSource) : GpuImage{kOpenClSource}},
            .grids = {{"mirror", 0, kThreads, kThreads * sizeof(int32_t), 2, 2}}};
    testing::internal::CaptureStdout();  // where Vulkan's validation layer complains
  }
  void TearDown() override {
    if (gpu) {
      EXPECT_THAT(testing::internal::GetCapturedStdout(), IsEmpty());
    }
  }

  static bool is_vulkan() { return GetParam() == "vulkan"; }

  Tensor uploaded(std::vector<int32_t> numbers, std::string_view scope = kGlobalScope) const {
    const std::array<int64_t, 1> shape{std::ssize(numbers)};
    return Tensor::wrap({DType::Int32, shape, numbers.data()}).copy_to(*gpu, scope);
  }
  Tensor zeros(size_t count) const { return uploaded(std::vector<int32_t>(count)); }
  static std::vector<int32_t> downloaded(const Tensor& tensor) {
    return elements_of<int32_t>(tensor.copy_to(cpu()));
  }

  static void launch(Stream& stream, const LoadedCode& loaded, const Tensor& to, const Tensor& from,
                     int64_t bias = 0) {
    const int64_t count = to.shape()[0];
    stream.launch(loaded, 0, count / kThreads + 1,
                  std::array<void*, 2>{to.bytes().data(), from.bytes().data()}, std::array{count, bias});
  }

  void expect_to_work() const {
    const auto loaded = gpu->load(code);
    const Tensor from = uploaded(first_integers(21)), to = zeros(21);
    launch(*gpu->new_stream(), *loaded, to, from);  // for which the stream's destructor waits
    EXPECT_EQ(downloaded(to), mirrored(first_integers(21)));
  }

  auto loading(const std::function<void(GpuCode&)>& change) const {
    GpuCode changed = code;
    change(changed);
    return [this, changed] { gpu->load(changed); };
  }

  const Gpu* gpu = nullptr;
  GpuCode code;
};

TEST_P(Driver, IsFoundByEverySpelling) {
  for (const char* suffix : {"", "0", ":0"}) EXPECT_EQ(&device_named(GetParam() + suffix), gpu);
  EXPECT_THAT([&] { device_named(GetParam() + ":99"); }, FailsWith(Unsupported, "has cpu0, " + gpu->name()));
}

TEST_P(Driver, CopiesAnySizeAtAnyOffset) {
  constexpr size_t kMoreThanIsStaged = (9 << 20) + 3;
  for (const std::string_view scope : gpu->scopes()) {
    for (const size_t size : std::to_array<size_t>({0, 1, 2, 255, 4097, kMoreThanIsStaged})) {
      const auto memory = gpu->allocate(2 * size + 9, scope);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.get()) % kGpuAlignment, 0);
      std::vector expected(2 * size + 9, std::byte{0xff});
      gpu->upload(memory.get(), expected.data(), expected.size());
      const std::vector<std::byte> source = pattern(size);
      gpu->upload(memory.get() + 3, source.data(), size);
      gpu->copy(memory.get() + size + 6, memory.get() + 3, size);
      for (const size_t start : {size_t{3}, size + 6}) std::ranges::copy(source, expected.begin() + start);

      std::vector actual(expected.size(), std::byte{0xff});
      gpu->download(actual.data() + 1, memory.get() + 1, actual.size() - 1);
      EXPECT_TRUE(actual == expected) << size << " bytes in " << scope;
    }
  }
}

TEST_P(Driver, CopiesBetweenRangesThatOverlap) {
  const Tensor tensor = uploaded(first_integers(4));
  gpu->copy(tensor.bytes().data() + 4, tensor.bytes().data(), 12);
  EXPECT_THAT(downloaded(tensor), testing::ElementsAre(-5, -5, -4, -3));
}

TEST_P(Driver, RefusesACopyOutsideItsMemory) {
  const auto memory = gpu->allocate(64, kGlobalScope);
  std::vector<std::byte> host(65);
  const auto is_refused = FailsWith(InvalidInput, "not in memory that Tilery allocated");
  EXPECT_THAT([&] { gpu->upload(memory.get(), host.data(), 65); }, is_refused);
  EXPECT_THAT([&] { gpu->download(host.data(), memory.get() + 60, 5); }, is_refused);
  EXPECT_THAT([&] { gpu->copy(memory.get(), host.data(), 1); }, is_refused);
}

TEST_P(Driver, LaunchesAnyNumberOfBlocks) {
  constexpr size_t kMoreThanOneRowOfBlocks = 65'537 * kThreads + 3;
  const auto loaded = gpu->load(code);
  for (const size_t count : std::to_array<size_t>({0, 1, 8, 77, kMoreThanOneRowOfBlocks})) {
    const Tensor from = uploaded(first_integers(count)), to = zeros(count);
    const auto stream = gpu->new_stream();
    launch(*stream, *loaded, to, from, (int64_t{-3} << 32) + 10);
    gpu->synchronize();
    EXPECT_TRUE(downloaded(to) == mirrored(first_integers(count), 1, 7)) << count;
  }
}

TEST_P(Driver, AGridTakesOffsetsHostMemoryAndNullBuffers) {
  constexpr size_t kSkipped = kGpuAlignment / sizeof(int32_t);
  const auto loaded = gpu->load(code);
  const Tensor from = uploaded(first_integers(13), kHostScope), whole = zeros(kSkipped + 13);
  const auto stream = gpu->new_stream();
  stream->launch(*loaded, 0, 1, std::array<void*, 2>{}, std::array<int64_t, 2>{});
  launch(*stream, *loaded, whole.reinterpret(DType::Int32, from.shape(), kGpuAlignment), from);
  stream->synchronize();
  std::vector<int32_t> expected = mirrored(first_integers(13));
  expected.insert(expected.begin(), kSkipped, 0);
  EXPECT_EQ(downloaded(whole), expected);
}

TEST_P(Driver, AStreamKeepsItsOrder) {
  constexpr int32_t kRounds = 150;  // more than a Vulkan batch holds
  const auto loaded = gpu->load(code);
  const Tensor staged = zeros(8), from = zeros(8), to = zeros(8);
  const auto stream = gpu->new_stream();
  std::vector<int32_t> host(8);
  const auto bytes = std::as_writable_bytes(std::span(host));
  for (int32_t round = 0; round < kRounds; ++round) {
    std::ranges::fill(host, round);
    stream->upload(staged.bytes().data(), bytes.data(), bytes.size());
    stream->copy(from.bytes().data(), staged.bytes().data(), bytes.size());
    launch(*stream, *loaded, to, from);
  }
  stream->download(bytes.data(), to.bytes().data(), bytes.size());
  EXPECT_THAT(host, Each(kRounds * (kRounds - 1) / 2));
}

TEST_P(Driver, ThreadsShareLoadedCode) {
  const auto loaded = gpu->load(code);
  std::vector<std::jthread> threads;
  for (int32_t bias = 0; bias < 3; ++bias) {
    threads.emplace_back([&, bias] {
      const Tensor from = uploaded(first_integers(19)), to = zeros(19);
      const auto stream = gpu->new_stream();
      for (int i = 0; i < 20; ++i) launch(*stream, *loaded, to, from, bias);
      stream->synchronize();
      EXPECT_EQ(downloaded(to), mirrored(first_integers(19), 20, bias));
    });
  }
}

TEST_P(Driver, ATimerWaitsAndCountsSeconds) {
  const auto loaded = gpu->load(code);
  const Tensor from = uploaded(first_integers(50'000)), to = zeros(50'000);
  const auto stream = gpu->new_stream();
  for (int32_t turn = 1; turn <= 2; ++turn) {
    const double start = wall_clock().now();
    const double seconds = stream->time([&] {
      launch(*stream, *loaded, to, from);
      launch(*stream, *loaded, to, from);
    });
    EXPECT_GT(seconds, 1e-7);
    EXPECT_LE(seconds, wall_clock().now() - start);
    EXPECT_TRUE(downloaded(to) == mirrored(first_integers(50'000), 2 * turn));
  }
  EXPECT_GE(stream->time([] {}), 0);
}

TEST_P(Driver, DeclinesToRecordWithoutRunningAnything) {
  bool was_called = false;
  EXPECT_EQ(gpu->new_stream()->record([&] { was_called = true; }), nullptr);
  EXPECT_FALSE(was_called);
}

TEST_P(Driver, RunsOutOfMemoryAndRecovers) {
  const GpuProperties& limits = gpu->properties();
  EXPECT_EQ(gpu->allocate(SIZE_MAX, kGlobalScope), nullptr);
  EXPECT_THAT([&] { Tensor(DType::UInt8, std::array{limits.memory_bytes + 1}, *gpu); },
              FailsWith(InvalidInput, "out of memory on " + gpu->name()));
  const int64_t piece = std::min(limits.largest_buffer, limits.memory_bytes / 3);
  std::vector<std::shared_ptr<std::byte>> held;
  while (auto memory = gpu->allocate(piece, kGlobalScope)) {
    held.push_back(std::move(memory));
    ASSERT_LE(std::ssize(held) * piece, limits.memory_bytes);
  }
  ASSERT_FALSE(held.empty());
  held.pop_back();
  EXPECT_NE(gpu->allocate(piece, kGlobalScope), nullptr);
}

TEST_P(Driver, RefusesCodePastItsLimits) {
  const GpuProperties& limits = gpu->properties();
  const auto says = [](const std::string& text) { return FailsWith(Unsupported, text); };
  EXPECT_THAT(loading([&](GpuCode& c) { c.grids[0].threads = limits.threads_per_block + 1; }),
              says(fmt::format("'mirror' needs {} threads", limits.threads_per_block + 1)));
  EXPECT_THAT(loading([&](GpuCode& c) { c.grids[0].shared_bytes = limits.shared_bytes_per_block + 1; }),
              says("bytes of shared memory"));
  EXPECT_THAT(loading([&](GpuCode& c) { c.largest_buffer = limits.largest_buffer + 1; }),
              says("the largest on " + gpu->name()));
  EXPECT_THAT(loading([](GpuCode& c) { c.grids[0].scalar_count = 4096; }),
              says(is_vulkan() ? "bytes of push constants" : "bytes of arguments"));
  EXPECT_THAT(loading([](GpuCode& c) { c.types = {"float128"}; }), says("computes in float128"));
  EXPECT_THAT(loading([](GpuCode& c) { c.kind = "cuda"; }), says("code for cuda cannot run on"));
  expect_to_work();
}

TEST_P(Driver, RefusesTooManyBlocks) {
  const auto loaded = gpu->load(code);
  const auto launch_all = [&] {
    gpu->new_stream()->launch(*loaded, 0, INT64_MAX, std::array<void*, 2>{}, std::array<int64_t, 2>{});
  };
  EXPECT_THAT(launch_all, FailsWith(Unsupported, "blocks"));
}

TEST_P(Driver, AFailedCompileShowsTheLog) {
  if (is_vulkan()) {
    EXPECT_THAT([] { gpu::compile_glsl("#version 450\nvoid main() { misspelt = 1; }"); },
                FailsWith(Internal, "misspelt"));
    EXPECT_THAT(loading([](GpuCode& c) { c.images[0].contents[0] ^= 1; }), FailsWith(InvalidModel, "SPIR-V"));
  } else {
    EXPECT_THAT(loading([](GpuCode& c) { c.images = {{"kernel void mirror() { misspelt = 1; }"}}; }),
                FailsWith(Unsupported, "misspelt"));
    EXPECT_THAT(loading([](GpuCode& c) { c.grids[0].name = "absent"; }), FailsWith(Unsupported, "'absent'"));
    EXPECT_THAT(loading([](GpuCode& c) { c.grids[0].buffer_count = 1; }),
                FailsWith(InvalidModel, "takes 6 arguments, not 4"));
  }
  expect_to_work();
}

TEST_P(Driver, AForkedChildIsRefusedAndHarmsNothing) {
  Tensor tensor = uploaded(first_integers(3));
  const pid_t child = fork();
  if (child == 0) {
    const bool is_refused = testing::Value([&] { downloaded(tensor); }, FailsWith(Unsupported, "forked"));
    tensor = {};
    _exit(is_refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(downloaded(tensor), first_integers(3));
}

INSTANTIATE_TEST_SUITE_P(Real, Driver, testing::Values("opencl", "vulkan"),
                         [](const auto& test) { return test.param; });

// In a new process, since each process looks for a driver once.
TEST(MissingDriver, IsAnErrorThatSaysWhatToInstall) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto open_with_no_driver = [](const char* kind) {
    for (const char* variable : {"OCL_ICD_VENDORS", "VK_ICD_FILENAMES", "VK_DRIVER_FILES"})
      setenv(variable, "/dev/null/absent", 1);
    unsetenv("OCL_ICD_FILENAMES");
    try {
      device_named(kind);
    } catch (const Error& error) {
      fmt::print(stderr, "{}\n", error.what());
      _exit(error.kind() == Unsupported ? 0 : 1);
    }
  };
  EXPECT_EXIT(open_with_no_driver("opencl"), testing::ExitedWithCode(0), "install .*pocl-opencl-icd");
  EXPECT_EXIT(open_with_no_driver("vulkan"), testing::ExitedWithCode(0), "install .*mesa-vulkan-drivers");
}

class BinaryCache : public testing::Test {
 protected:
  BinaryCache() {
    if (const char* value = std::getenv("TILERY_CACHE")) original_ = value;
    setenv("TILERY_CACHE", folder.path().c_str(), 1);
  }
  ~BinaryCache() override { setenv("TILERY_CACHE", original_.c_str(), 1); }

  const TemporaryFolder folder;

 private:
  std::string original_;
};

TEST_F(BinaryCache, IgnoresAnEntryThatIsDamagedOrOfAnotherVersion) {
  EXPECT_EQ(opencl::cached_binary("key"), std::nullopt);
  opencl::cache_binary("key", "binary");
  EXPECT_EQ(opencl::cached_binary("key"), "binary");
  const std::filesystem::path path = *std::filesystem::directory_iterator(folder.path() / "opencl");
  const std::string entry = File::open(path).contents();
  ASSERT_THAT(entry, testing::StartsWith("tilery opencl 1 "));
  for (size_t i = 0; i < entry.size(); ++i) {
    std::string changed = entry;
    ++changed[i];
    for (const std::string& damaged : {changed, entry.substr(0, i)}) {
      write_file(path, damaged);
      EXPECT_EQ(opencl::cached_binary("key"), std::nullopt) << damaged;
    }
  }
}

TEST_F(BinaryCache, MayBeUnwritable) {
  write_file(folder.path() / "opencl", "a file in the folder's place");
  opencl::cache_binary("key", "binary");
  EXPECT_EQ(opencl::cached_binary("key"), std::nullopt);
}

}  // namespace
}  // namespace tilery::runtime
