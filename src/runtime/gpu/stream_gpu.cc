#include "runtime/gpu/stream_gpu.h"

#include <algorithm>

#include "support/text.h"

namespace tilery::runtime {
namespace {

constexpr std::array<std::string_view, 2> kGpuScopes{kGlobalScope, kHostScope};

// Releases the object only in the process that made it.
template <class T>
std::shared_ptr<T> left_alone_by_forks(std::shared_ptr<T> object) {
  T* address = object.get();
  auto* kept = new std::shared_ptr<T>(std::move(object));
  return {address, [kept, owner = OwnerProcess()](T*) {
            if (owner.is_this()) delete kept;
          }};
}

}  // namespace

// The device waits for every stream, from any thread.
struct StreamGpu::SharedStream {
  std::shared_ptr<Stream> stream;
  std::recursive_mutex mutex;  // `time` and `record` call back into the stream
};

class StreamGpu::GuardedCode final : public LoadedCode {
 public:
  GuardedCode(const StreamGpu& gpu, const GpuCode& code)
      : gpu(gpu), code(code), loaded(left_alone_by_forks<LoadedCode>(gpu.driver_load(code))) {}

  const StreamGpu& gpu;
  const GpuCode& code;
  const std::shared_ptr<LoadedCode> loaded;
};

class StreamGpu::GuardedRecording final : public Recording {
 public:
  GuardedRecording(const StreamGpu& gpu, std::shared_ptr<SharedStream> shared,
                   std::unique_ptr<Recording> recording)
      : gpu_(gpu),
        shared_(std::move(shared)),
        recording_(left_alone_by_forks<Recording>(std::move(recording))) {}

  void replay() override {
    gpu_.check_process();
    const std::lock_guard lock(shared_->mutex);
    recording_->replay();
  }

 private:
  const StreamGpu& gpu_;
  std::shared_ptr<SharedStream> shared_;
  std::shared_ptr<Recording> recording_;
};

class StreamGpu::GuardedStream final : public Stream {
 public:
  GuardedStream(const StreamGpu& gpu, std::shared_ptr<SharedStream> shared)
      : gpu_(gpu), shared_(std::move(shared)) {}

  void launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
              std::span<const int64_t> scalars) override {
    const auto* guarded = dynamic_cast<const GuardedCode*>(&code);
    TILERY_ASSERT(guarded && &guarded->gpu == &gpu_ && grid < guarded->code.grids.size() && blocks > 0);
    const Grid& shape = guarded->code.grids[grid];
    TILERY_ASSERT(std::ssize(buffers) == shape.buffer_count && std::ssize(scalars) == shape.scalar_count);
    if (blocks > PTRDIFF_MAX / shape.threads) {
      throw unsupported("the grid '{}' has {} blocks, which is too many", shape.name, blocks);
    }
    const auto lock = enter();
    shared_->stream->launch(*guarded->loaded, grid, blocks, buffers, scalars);
  }
  int32_t lend(KernelFunction function, void* const* buffers, const int64_t* dims) override {
    const auto lock = enter();
    return shared_->stream->lend(function, buffers, dims);
  }
  void upload(std::byte* to, const std::byte* host, size_t bytes) override {
    const auto lock = enter();
    if (bytes > 0) shared_->stream->upload(to, host, bytes);
  }
  void download(std::byte* host, const std::byte* from, size_t bytes) override {
    const auto lock = enter();
    if (bytes > 0) shared_->stream->download(host, from, bytes);
  }
  void copy(std::byte* to, const std::byte* from, size_t bytes) override {
    const auto lock = enter();
    if (bytes > 0) shared_->stream->copy(to, from, bytes);
  }
  void synchronize() override {
    const auto lock = enter();
    shared_->stream->synchronize();
  }
  double time(const std::function<void()>& enqueue) override {
    const auto lock = enter();
    return shared_->stream->time(enqueue);
  }
  std::unique_ptr<Recording> record(const std::function<void()>& enqueue) override {
    const auto lock = enter();
    std::unique_ptr<Recording> recording = shared_->stream->record(enqueue);
    return recording ? std::make_unique<GuardedRecording>(gpu_, shared_, std::move(recording)) : nullptr;
  }

 private:
  std::unique_lock<std::recursive_mutex> enter() const {
    gpu_.check_process();
    return std::unique_lock(shared_->mutex);
  }

  const StreamGpu& gpu_;
  std::shared_ptr<SharedStream> shared_;
};

std::span<const std::string_view> StreamGpu::scopes() const { return kGpuScopes; }

std::shared_ptr<std::byte> StreamGpu::allocate(size_t bytes, std::string_view scope) const {
  check_process();
  if (bytes > PTRDIFF_MAX / 2 || std::cmp_greater(bytes, properties_.memory_bytes)) return nullptr;
  // Drivers promise memory that they do not have, and then fail or abort when it is first used.
  const int64_t counted = scope == kHostScope ? 0 : static_cast<int64_t>(bytes);
  if (allocated_ + counted > properties_.memory_bytes) return nullptr;
  auto memory = driver_allocate(std::max<size_t>(bytes, 1), scope == kHostScope);
  if (!memory) return nullptr;
  allocated_ += counted;
  std::byte* address = memory.get();
  return {address, [this, counted, kept = left_alone_by_forks(std::move(memory))](std::byte*) mutable {
            kept.reset();
            allocated_ -= counted;
          }};
}

void StreamGpu::check_size(size_t bytes, uint64_t largest) const {
  if (bytes <= largest) return;
  throw unsupported("cannot allocate {} on {}, whose largest allocation is {}", size_text(bytes), name(),
                    size_text(largest));
}

std::unique_ptr<LoadedCode> StreamGpu::load_checked(const GpuCode& code) const {
  check_process();
  return std::make_unique<GuardedCode>(*this, code);
}

std::unique_ptr<Stream> StreamGpu::new_stream() const {
  check_process();
  const auto shared = std::make_shared<SharedStream>();
  shared->stream = left_alone_by_forks<Stream>(driver_stream());
  const std::lock_guard lock(streams_mutex_);
  std::erase_if(streams_, [](const auto& stream) { return stream.expired(); });
  streams_.push_back(shared);
  return std::make_unique<GuardedStream>(*this, shared);
}

Stream& StreamGpu::copy_stream() const {
  check_process();
  const std::lock_guard lock(copy_stream_mutex_);
  if (!copy_stream_) copy_stream_ = new_stream();
  return *copy_stream_;
}

// A tensor that is shared through DLPack may still be in use on the default stream, so these wait for that.
void StreamGpu::upload(std::byte* to, const std::byte* host, size_t bytes) const {
  await_default_stream();
  copy_stream().upload(to, host, bytes);
  copy_stream().synchronize();
}

void StreamGpu::download(std::byte* host, const std::byte* from, size_t bytes) const {
  await_default_stream();
  copy_stream().download(host, from, bytes);
}

void StreamGpu::copy(std::byte* to, const std::byte* from, size_t bytes) const {
  if (to == from) return;
  // Drivers refuse ranges that overlap.
  if (std::less()(to, from + bytes) && std::less()(from, to + bytes)) {
    std::vector<std::byte> host(bytes);
    download(host.data(), from, bytes);
    upload(to, host.data(), bytes);
    return;
  }
  await_default_stream();
  copy_stream().copy(to, from, bytes);
  copy_stream().synchronize();
}

void StreamGpu::synchronize() const {
  check_process();
  std::unique_lock list_lock(streams_mutex_);
  const auto streams = streams_;
  list_lock.unlock();
  for (const auto& stream : streams) {
    if (const auto shared = stream.lock()) GuardedStream(*this, shared).synchronize();
  }
}

}  // namespace tilery::runtime
