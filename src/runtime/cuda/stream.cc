#include "runtime/cuda/stream.h"

#include "runtime/cuda/modules.h"

namespace tilery::runtime::cuda {
namespace {

class Graph final : public Recording {
 public:
  Graph(const Context& context, Handle stream, Owned instance)
      : context_(context), stream_(stream), instance_(std::move(instance)) {}

  void replay() override {
    const Current current(context_);
    context_.api->call(context_.api->launch_instance, instance_.get(), stream_);
  }

 private:
  Context context_;
  Handle stream_;
  Owned instance_;
};

class CudaStream final : public Stream {
 public:
  explicit CudaStream(const Context& context) : context_(context), api_(*context.api) {
    const Current current(context_);
    // Otherwise it would take turns with all that other libraries put on the default stream.
    api_.call(api_.create_stream, &stream_, kNonBlockingStream);
    owned_stream_ = own(context_, stream_, api_.destroy_stream);
  }
  ~CudaStream() override { Release{context_, api_.await_stream.address}(stream_); }

  void launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
              std::span<const int64_t> scalars) override {
    const auto& loaded = static_cast<const Modules&>(code);
    const Grid& shape = loaded.grids[grid];
    if (const int64_t most = api_.most_blocks(shape.threads); blocks > most)
      throw unsupported("the grid '{}' has {} blocks, but the device allows {}", shape.name, blocks, most);
    // The driver only reads through these.
    arguments_.clear();
    for (void* const& buffer : buffers) arguments_.push_back(static_cast<void*>(const_cast<void**>(&buffer)));
    for (const int64_t& scalar : scalars) arguments_.push_back(const_cast<int64_t*>(&scalar));
    try {
      const Current current(context_);
      api_.call(api_.launch, loaded.functions[grid], blocks, 1, 1, shape.threads, 1, 1, 0, stream_,
                arguments_.data(), nullptr);
    } catch (const Error& error) {
      throw in_grid(error, shape);
    }
  }

  int32_t lend(KernelFunction function, void* const* buffers, const int64_t* dims) override {
    const Current current(context_);
    return function(buffers, dims, static_cast<const KernelContext*>(stream_));
  }

  // This waits, because the caller's memory may be pinned, and then the driver makes no copy of its own.
  void upload(std::byte* to, const std::byte* host, size_t bytes) override {
    copy(to, host, bytes);
    synchronize();
  }

  void download(std::byte* host, const std::byte* from, size_t bytes) override {
    copy(host, from, bytes);
    synchronize();
  }

  void copy(std::byte* to, const std::byte* from, size_t bytes) override {
    const Current current(context_);
    api_.copy(to, from, bytes, stream_);
  }

  void synchronize() override {
    const Current current(context_);
    api_.call(api_.await_stream, stream_);
  }

  double time(const std::function<void()>& enqueue) override {
    const Current current(context_);
    if (!start_) start_ = new_event();
    if (!end_) end_ = new_event();
    api_.call(api_.record_event, start_.get(), stream_);
    enqueue();
    api_.call(api_.record_event, end_.get(), stream_);
    synchronize();
    float milliseconds = 0;
    api_.call(api_.milliseconds_between, &milliseconds, start_.get(), end_.get());
    return 1e-3 * milliseconds;
  }

  std::unique_ptr<Recording> record(const std::function<void()>& enqueue) override {
    if (!api_.has_graphs) return nullptr;
    const Current current(context_);
    const Owned graph = capture(enqueue);
    if (!graph) return nullptr;
    Handle instance = nullptr;
    api_.call(api_.instantiate, &instance, graph.get(), 0);
    return std::make_unique<Graph>(context_, stream_, own(context_, instance, api_.destroy_instance));
  }

 private:
  Owned new_event() const {
    Handle event = nullptr;
    api_.call(api_.create_event, &event, 0);
    return own(context_, event, api_.destroy_event);
  }

  // Null if another thread spoils the capture, as it does by waiting for the whole device.
  Owned capture(const std::function<void()>& enqueue) {
    // The stricter modes would make other threads' allocations fail meanwhile.
    api_.call(api_.begin_capture, stream_, kRelaxedCapture);
    std::exception_ptr failure;
    try {
      enqueue();
    } catch (...) {
      failure = std::current_exception();
    }
    Handle captured = nullptr;
    const Status status = api_.end_capture.address(stream_, &captured);
    Owned graph = own(context_, captured, api_.destroy_graph);
    if (status == kCaptureInvalidated) {
      // A launch that failed for a reason of its own will fail again when it is made directly.
      api_.forget_failure();
      return nullptr;
    }
    if (failure) std::rethrow_exception(failure);
    api_.check(status, api_.end_capture.name);
    return graph;
  }

  Context context_;
  const Api& api_;
  Handle stream_ = nullptr;
  Owned owned_stream_;
  Owned start_;
  Owned end_;
  std::vector<void*> arguments_;  // a member, so that a launch need not allocate
};

}  // namespace

std::unique_ptr<Stream> create_stream(const Context& context) {
  return std::make_unique<CudaStream>(context);
}

}  // namespace tilery::runtime::cuda
