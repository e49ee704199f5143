#include "runtime/rpc/remote_model.h"

#include <algorithm>

#include "runtime/benchmark.h"
#include "runtime/profile/profiler.h"
#include "runtime/rpc/messages.h"
#include "support/text.h"

namespace tilery::runtime::rpc {
namespace {

using Turn = Connection::Turn;

constexpr uint64_t kUploadPiece = 4 << 20;

Error unexpected_reply() { return invalid_model("the server's reply does not fit the model"); }

void upload(Connection& connection, Turn& turn, std::span<const Bytes> files) {
  Prepare plan{connection.take_forgotten_models()};
  for (const Bytes file : files) plan.bytes += std::ssize(file);
  turn.request(MessageKind::Prepare, pack(plan));
  const size_t piece = std::clamp<uint64_t>(connection.most_bytes() / 2, 1, kUploadPiece);
  for (int64_t number = 0; number < std::ssize(files); ++number) {
    std::string_view rest = text_of(files[number]);
    do {
      turn.request(MessageKind::Upload, pack(Upload{number, std::string(rest.substr(0, piece))}));
      rest.remove_prefix(std::min(piece, rest.size()));
    } while (!rest.empty());
  }
}

}  // namespace

RemoteModel::RemoteModel(std::shared_ptr<Connection> connection, std::shared_ptr<const Artifact> opened,
                         const LoadOptions& options, const std::function<void()>& poll)
    : Runnable(std::move(opened), options.variant, connection->machine().instruction_set),
      connection_(std::move(connection)) {
  // Checked here, where an error can name the user's own file.
  const LateWeights checked(manifest().late_weights, options.weights, false);
  Load load{!options.weights.file.empty(),
            {},
            options.threads,
            options.spin,
            options.verify_weights,
            options.device,
            static_cast<int64_t>(variant())};
  std::vector<Bytes> files{artifact().bytes()};
  const MappedFile weights_file = load.has_weights_file ? MappedFile(options.weights.file) : MappedFile();
  if (load.has_weights_file) files.push_back(weights_file.bytes());
  for (const auto& [name, contents] : options.weights.named) {
    load.weight_names.push_back(name);
    files.push_back(contents);
  }

  Turn turn(*connection_, poll);
  upload(*connection_, turn, files);
  const auto loaded = unpack<Loaded>(turn.request(MessageKind::Load, pack(load)));
  number_ = loaded.model;
  threads_ = static_cast<int>(loaded.threads);
  device_name_ = printable(loaded.device);
  load_seconds_ = loaded.seconds;
}

RemoteModel::~RemoteModel() { connection_->forget_model(number_); }

void RemoteModel::run_with(std::span<const TensorView> inputs, OutputAllocator& outputs) const {
  const auto observe = [&](std::string_view payload) {
    const std::vector<CallSite>& sites = artifact().plan(variant()).functions.front().sites;
    const auto observed = unpack<Observed>(payload);
    if (!outputs.observes() || observed.site < 0 || observed.site >= std::ssize(sites))
      throw unexpected_reply();
    outputs.observe(sites[observed.site], dtype_from(observed.dtype), bytes_of(observed.bytes));
  };
  const std::string request = pack(Run{number_, to_sent(inputs), outputs.observes()});
  const auto results = unpack<std::vector<SentTensor>>(
      Turn(*connection_, [&] { outputs.poll(); }).request(MessageKind::Run, request, observe));
  if (results.size() != signature().outputs.size()) throw unexpected_reply();
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorView result = view_of(results[i]);
    const TensorInfo& expected = signature().outputs[i];
    if (result.dtype != expected.dtype || result.shape.size() != expected.shape.size())
      throw unexpected_reply();
    copy_dense(result, static_cast<std::byte*>(outputs.allocate(i, result.shape)));
  }
}

std::optional<uint64_t> RemoteModel::peak_memory() const {
  const auto bytes = unpack<int64_t>(Turn(*connection_, {}).request(MessageKind::PeakMemory, ""));
  return bytes > 0 ? std::optional<uint64_t>(bytes) : std::nullopt;
}

Timings RemoteModel::benchmark(Executor& executor, const BenchmarkOptions& options) const {
  if (options.before_repeat)
    throw unsupported("a function cannot be called between the repeats of a remote model");
  std::vector<TensorView> inputs;
  for (size_t i = 0; i < signature().inputs.size(); ++i) inputs.push_back(executor.input(i).view());
  const Benchmark request{number_, to_sent(inputs), options.timing,
                          static_cast<int64_t>(options.cache_flush_bytes), options.end_to_end};
  auto measured =
      unpack<Measured>(Turn(*connection_, options.poll).request(MessageKind::Benchmark, pack(request)));
  if (measured.results.empty()) throw unexpected_reply();
  return {std::move(measured.results), measured.number};
}

Report RemoteModel::request_profile(std::string_view function, std::span<const TensorView> inputs,
                                    const ProfileOptions& options) const {
  if (!options.collectors.empty())
    throw unsupported(
        "counters and other collectors cannot measure a remote model; profile it on its own machine");
  const Profile request{number_,      to_sent(inputs),  options.warmup,
                        options.runs, options.roofline, std::string(function)};
  return parse_report(Turn(*connection_, options.poll).request(MessageKind::Profile, pack(request)));
}

Report RemoteModel::profile(std::span<const TensorView> inputs, const ProfileOptions& options) const {
  return request_profile("", inputs, options);
}

Metrics RemoteModel::profile_function(std::string_view function, std::span<const TensorView> inputs,
                                      const ProfileOptions& options) const {
  check_function_name(*this, function);
  const Report report = request_profile(function, inputs, options);
  if (report.calls.size() != 1) throw unexpected_reply();
  return report.calls.front();
}

}  // namespace tilery::runtime::rpc
