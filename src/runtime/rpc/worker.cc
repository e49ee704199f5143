#include "runtime/rpc/worker.h"

#include <algorithm>
#include <map>

#include "runtime/benchmark.h"
#include "runtime/model.h"
#include "runtime/profile/profiler.h"
#include "runtime/rpc/messages.h"
#include "runtime/seeded_inputs.h"
#include "support/text.h"

namespace tilery::runtime::rpc {
namespace {

// Kernels are timed on memory that is aligned as a local caller's would be.
struct Inputs {
  explicit Inputs(const std::vector<SentTensor>& sent) {
    for (const SentTensor& tensor : sent) {
      const TensorView given = view_of(tensor);
      tensors.emplace_back(given.dtype, given.shape).copy_from(given);
    }
    views = views_of(tensors);
  }

  std::vector<Tensor> tensors;
  std::vector<TensorView> views;
};

// Out of range stays out of range, for the option's own check to refuse.
int narrowed(int64_t number) { return static_cast<int>(std::clamp<int64_t>(number, -1, INT32_MAX)); }

class Worker {
 public:
  Worker(Channel& channel, std::filesystem::path folder, uint64_t most_bytes)
      : channel_(channel), folder_(std::move(folder)), most_bytes_(most_bytes) {}

  std::string answer(const Message& request) {
    switch (request.kind) {
      case MessageKind::Prepare: return prepare(unpack<Prepare>(request.payload));
      case MessageKind::Upload: return upload(unpack<Upload>(request.payload));
      case MessageKind::Load: return load(unpack<Load>(request.payload));
      case MessageKind::Run: return run(unpack<Run>(request.payload));
      case MessageKind::Benchmark: return benchmark(unpack<Benchmark>(request.payload));
      case MessageKind::Profile: return profile(unpack<Profile>(request.payload));
      case MessageKind::PeakMemory: return pack(static_cast<int64_t>(peak_resident_bytes().value_or(0)));
      default: throw invalid_input("the message is not a request");
    }
  }

 private:
  static constexpr size_t kMostFiles = 1 << 16;

  struct Held {
    std::shared_ptr<const Model> model;
    uint64_t bytes;
  };

  std::filesystem::path path_of(size_t file) const { return folder_ / std::to_string(file); }

  // A model keeps what it has mapped.
  void drop_uploads() {
    for (; files_ > 0; --files_) std::filesystem::remove(path_of(files_ - 1));
    last_file_.reset();
    uploaded_bytes_ = 0;
  }

  void check_room(uint64_t more_bytes) const {
    uint64_t held = uploaded_bytes_;
    for (const auto& model : models_) held += model.second.bytes;
    if (more_bytes <= most_bytes_ - held) return;
    throw invalid_input(
        "the server holds at most {} for a client (its --max-size), and {} would come on top of {}",
        size_text(most_bytes_), size_text(more_bytes), size_text(held));
  }

  std::string prepare(const Prepare& request) {
    drop_uploads();
    for (const int64_t model : request.unloaded) models_.erase(model);
    check_room(request.bytes);
    return "";
  }

  std::string upload(const Upload& request) {
    check_room(request.bytes.size());
    if (request.file == static_cast<int64_t>(files_) && files_ < kMostFiles) {
      last_file_ = File::create(path_of(files_));
      ++files_;
    }
    if (!last_file_ || request.file != static_cast<int64_t>(files_) - 1)
      throw invalid_input("file {} is uploaded out of turn", request.file);
    last_file_->write(bytes_of(request.bytes));
    uploaded_bytes_ += request.bytes.size();
    return "";
  }

  std::string load(const Load& request) {
    if (files_ != 1 + (request.has_weights_file ? 1 : request.weight_names.size()))
      throw invalid_input("the model's files have not been uploaded");
    const double start = wall_clock().now();
    LoadOptions options{
        narrowed(request.threads),      request.spin, request.verify_weights, {}, request.device,
        std::to_string(request.variant)};
    if (request.has_weights_file) options.weights.file = path_of(1);
    std::vector<MappedFile> named;
    for (const std::string& name : request.weight_names)
      options.weights.named[name] = named.emplace_back(path_of(1 + named.size())).bytes();
    const auto model = std::make_shared<Model>(std::make_shared<Artifact>(path_of(0)), options);
    const Loaded loaded{next_model_++, model->threads(), model->device_name(), wall_clock().now() - start};
    models_[loaded.model] = {model, uploaded_bytes_};
    drop_uploads();
    return pack(loaded);
  }

  const std::shared_ptr<const Model>& find(int64_t model) const {
    const auto found = models_.find(model);
    if (found == models_.end()) throw invalid_input("there is no model {}", model);
    return found->second.model;
  }

  std::string run(const Run& request) {
    const Model& model = *find(request.model);
    const Runnable::Observer send = [&](const CallSite& site, DType dtype, Bytes result) {
      const Observed observed{&site - model.executable().function.sites.data(), static_cast<int64_t>(dtype),
                              std::string(text_of(result))};
      channel_.send(MessageKind::Observed, pack(observed), {});
    };
    const std::vector<Tensor> outputs =
        model.run(Inputs(request.inputs).views, {}, request.observes ? send : nullptr);
    return pack(to_sent(views_of(outputs)));
  }

  std::string benchmark(const Benchmark& request) const {
    Executor executor(find(request.model));
    for (size_t i = 0; i < request.inputs.size(); ++i) executor.set_input(i, view_of(request.inputs[i]));
    const Timings timings = executor.model().benchmark(
        executor, {request.timing, to_size(request.cache_flush_bytes), request.end_to_end});
    return pack(Measured{timings.results, timings.number});
  }

  std::string profile(const Profile& request) const {
    const Model& model = *find(request.model);
    const Inputs inputs(request.inputs);
    const ProfileOptions options{narrowed(request.warmup), narrowed(request.runs), request.roofline};
    return to_json(request.function.empty()
                       ? model.profile(inputs.views, options)
                       : Report{{model.profile_function(request.function, inputs.views, options)}});
  }

  Channel& channel_;
  std::filesystem::path folder_;
  uint64_t most_bytes_;
  size_t files_ = 0;
  std::optional<File> last_file_;
  uint64_t uploaded_bytes_ = 0;
  std::map<int64_t, Held> models_;
  int64_t next_model_ = 0;
};

}  // namespace

void work(Channel& channel, const std::filesystem::path& folder, uint64_t most_bytes) {
  Worker worker(channel, folder, most_bytes);
  const auto fail = [&](const Error& error) { channel.send(MessageKind::Failure, pack_error(error), {}); };
  while (true) {
    try {
      channel.send(MessageKind::Reply, worker.answer(channel.receive(UINT64_MAX, {})), {});
    } catch (const Disconnected&) {
      return;
    } catch (const Error& error) {
      fail(error);
    } catch (const std::bad_alloc&) {
      fail(unsupported("the server is out of memory"));
    } catch (const std::exception& error) {
      fail(internal_error("{}", error.what()));
    }
  }
}

}  // namespace tilery::runtime::rpc
