#include "runtime/mock_gpu.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

namespace tilery::runtime {
namespace {

using Work = std::vector<std::function<void()>>;

struct MockCode final : LoadedCode {
  explicit MockCode(const GpuCode& code) : code(code) {}
  const GpuCode& code;
};

void invert(void* to, const void* from, size_t bytes) {
  const auto* source = static_cast<const std::byte*>(from);
  std::transform(source, source + bytes, static_cast<std::byte*>(to), std::bit_not());
}

}  // namespace

class MockGpu::MockStream final : public Stream {
 public:
  explicit MockStream(const MockGpu& gpu) : gpu_(gpu) {}
  ~MockStream() override { synchronize(); }

  void launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
              std::span<const int64_t> scalars) override {
    EXPECT_GT(blocks, 0);
    for (const void* buffer : buffers) EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer) % kGpuAlignment, 0);
    std::function<void()> work = std::bind_front(
        &MockGpu::run_grid, &gpu_, dynamic_cast<const MockCode&>(code).code.grids.at(grid).name,
        std::vector(buffers.begin(), buffers.end()), std::vector(scalars.begin(), scalars.end()));
    if (recorded_) return recorded_->push_back(std::move(work));
    ++gpu_.counts_.launches;
    enqueue(std::move(work));
  }
  void upload(std::byte* to, const std::byte* host, size_t bytes) override {
    enqueue(
        [this, to, kept = std::vector(host, host + bytes)] { gpu_.upload(to, kept.data(), kept.size()); });
  }
  void download(std::byte* host, const std::byte* from, size_t bytes) override {
    synchronize();
    gpu_.download(host, from, bytes);
  }
  void copy(std::byte* to, const std::byte* from, size_t bytes) override {
    enqueue([=, this] { gpu_.copy(to, from, bytes); });
  }
  void synchronize() override {
    for (const auto& work : std::exchange(queued_, {})) {
      work();
      --gpu_.unfinished_;
    }
  }

  double time(const std::function<void()>& enqueue) override {
    const int before = gpu_.counts_.launches;
    enqueue();
    synchronize();
    return kSecondsPerLaunch * (gpu_.counts_.launches - before);
  }

  std::unique_ptr<Recording> record(const std::function<void()>& enqueue) override {
    if (!gpu_.can_record) return nullptr;
    ++gpu_.counts_.recordings;
    auto recording = std::make_unique<MockRecording>(*this);
    recorded_ = &recording->work;
    enqueue();
    recorded_ = nullptr;
    return recording;
  }

 private:
  struct MockRecording final : Recording {
    explicit MockRecording(MockStream& stream) : stream(stream) {}
    void replay() override {
      ++stream.gpu_.counts_.replays;
      for (const auto& each : work) stream.enqueue(each);
    }

    MockStream& stream;
    Work work;
  };

  void enqueue(std::function<void()> work) {
    EXPECT_EQ(recorded_, nullptr);
    queued_.push_back(std::move(work));
    ++gpu_.unfinished_;
  }

  const MockGpu& gpu_;
  Work queued_;
  Work* recorded_ = nullptr;
};

std::span<const std::string_view> MockGpu::scopes() const {
  static constexpr std::array kScopes{kGlobalScope, kHostScope};
  return kScopes;
}

std::shared_ptr<std::byte> MockGpu::allocate(size_t bytes, std::string_view scope) const {
  if (bytes > largest_allocation) return nullptr;
  counts_.host_allocations += scope == kHostScope ? 1 : 0;
  constexpr std::align_val_t kAlignment{kGpuAlignment};
  auto* memory = static_cast<std::byte*>(operator new(bytes, kAlignment));
  allocations_[memory] = bytes;
  return {memory, [this](std::byte* address) {
            allocations_.erase(address);
            operator delete(address, kAlignment);
          }};
}

bool MockGpu::holds(const void* address, size_t bytes) const {
  const auto* start = static_cast<const std::byte*>(address);
  const auto found = allocations_.lower_bound(start);
  if (found != allocations_.end() && start + bytes <= found->first + found->second) return true;
  ADD_FAILURE() << bytes << " bytes at " << address << " are not allocated on " << name();
  return false;
}

void MockGpu::upload(std::byte* to, const std::byte* host, size_t bytes) const {
  ++counts_.uploads;
  if (holds(to, bytes)) invert(to, host, bytes);
}

void MockGpu::download(std::byte* host, const std::byte* from, size_t bytes) const {
  ++counts_.downloads;
  if (holds(from, bytes)) invert(host, from, bytes);
}

void MockGpu::copy(std::byte* to, const std::byte* from, size_t bytes) const {
  ++counts_.copies;
  if (holds(to, bytes) && holds(from, bytes)) std::memmove(to, from, bytes);
}

std::unique_ptr<Stream> MockGpu::new_stream() const { return std::make_unique<MockStream>(*this); }

std::unique_ptr<LoadedCode> MockGpu::load_checked(const GpuCode& code) const {
  return std::make_unique<MockCode>(code);
}

void MockGpu::run_grid(const std::string& name, const std::vector<void*>& buffers,
                       const std::vector<int64_t>& scalars) const {
  const auto read = [&]<class Element>(size_t buffer, int64_t i, Element element) {
    const Element* address = static_cast<Element*>(buffers.at(buffer)) + i;
    if (holds(address, sizeof element)) invert(&element, address, sizeof element);
    return element;
  };
  const auto write = [&]<class Element>(size_t buffer, int64_t i, Element element) {
    Element* address = static_cast<Element*>(buffers.at(buffer)) + i;
    if (holds(address, sizeof element)) invert(address, &element, sizeof element);
  };
  if (name == "add") {
    for (int64_t i = 0; i < scalars.at(0); ++i) write(2, i, read(0, i, 0.0F) + read(1, i, 0.0F));
  } else if (name == "gather") {
    for (int64_t i = 0; i < scalars.at(1); ++i) {
      const int64_t pick = read(1, i, int64_t{0});
      if (pick >= 0 && pick < scalars.at(0)) {
        write(2, i, read(0, pick, 0.0F));
      } else {
        write(3, 0, std::min(read(3, 0, 0), static_cast<int32_t>(scalars.at(2))));
      }
    }
  }
}

}  // namespace tilery::runtime
