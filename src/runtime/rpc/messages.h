// The payloads of messages. No file name is among them: the server numbers what is uploaded.
#pragma once

#include "runtime/codec.h"
#include "runtime/machine.h"
#include "runtime/tensor.h"
#include "runtime/timing.h"

namespace tilery::runtime {

auto fields_of(RecordOf<InstructionSet> auto& m) {
  return std::tie(m.architecture, m.features, m.vector_bits);
}
auto fields_of(RecordOf<Machine> auto& m) {
  return std::tie(m.instruction_set, m.cores, m.l1_bytes, m.l2_bytes);
}
auto fields_of(RecordOf<TimingOptions> auto& m) {
  return std::tie(m.warmup, m.number, m.repeat, m.min_repeat_ms, m.min_total_ms, m.cooldown_interval_ms,
                  m.repeats_to_cooldown);
}

}  // namespace tilery::runtime

namespace tilery::runtime::rpc {

// The server's first Reply, which nothing asks for.
struct Welcome {
  Machine machine;
  int64_t most_bytes = 0;
};
auto fields_of(RecordOf<Welcome> auto& m) { return std::tie(m.machine, m.most_bytes); }

// Also the payload of Farewell.
struct Failure {
  int64_t kind = 0;  // an ErrorKind
  std::string message;
  std::string backtrace;
};
auto fields_of(RecordOf<Failure> auto& m) { return std::tie(m.kind, m.message, m.backtrace); }

// The next piece of a file for the next Load.
struct Upload {
  int64_t file = 0;  // counted from 0
  std::string bytes;
};
auto fields_of(RecordOf<Upload> auto& m) { return std::tie(m.file, m.bytes); }

// Comes before the uploads for a Load. It drops earlier ones, and the models that are no longer needed.
struct Prepare {
  std::vector<int64_t> unloaded;
  int64_t bytes = 0;  // that will be uploaded
};
auto fields_of(RecordOf<Prepare> auto& m) { return std::tie(m.unloaded, m.bytes); }

// The files are the artifact, and then the weights file or each named weight.
struct Load {
  bool has_weights_file = false;
  std::vector<std::string> weight_names;
  int64_t threads = 0;
  bool spin = true;
  bool verify_weights = false;
  std::string device;
  int64_t variant = 0;
};
auto fields_of(RecordOf<Load> auto& m) {
  return std::tie(m.has_weights_file, m.weight_names, m.threads, m.spin, m.verify_weights, m.device,
                  m.variant);
}

struct Loaded {
  int64_t model = 0;
  int64_t threads = 0;
  std::string device;
  double seconds = 0;
};
auto fields_of(RecordOf<Loaded> auto& m) { return std::tie(m.model, m.threads, m.device, m.seconds); }

struct SentTensor {
  int64_t dtype = 0;
  std::vector<int64_t> shape;
  std::string bytes;
};
auto fields_of(RecordOf<SentTensor> auto& m) { return std::tie(m.dtype, m.shape, m.bytes); }

// Its reply is a list of SentTensor.
struct Run {
  int64_t model = 0;
  std::vector<SentTensor> inputs;
  bool observes = false;
};
auto fields_of(RecordOf<Run> auto& m) { return std::tie(m.model, m.inputs, m.observes); }

struct Observed {
  int64_t site = 0;
  int64_t dtype = 0;
  std::string bytes;
};
auto fields_of(RecordOf<Observed> auto& m) { return std::tie(m.site, m.dtype, m.bytes); }

struct Benchmark {
  int64_t model = 0;
  std::vector<SentTensor> inputs;
  TimingOptions timing;
  int64_t cache_flush_bytes = 0;
  bool end_to_end = false;
};
auto fields_of(RecordOf<Benchmark> auto& m) {
  return std::tie(m.model, m.inputs, m.timing, m.cache_flush_bytes, m.end_to_end);
}

struct Measured {
  std::vector<double> results;
  int64_t number = 0;
};
auto fields_of(RecordOf<Measured> auto& m) { return std::tie(m.results, m.number); }

// Its reply is the report's JSON.
struct Profile {
  int64_t model = 0;
  std::vector<SentTensor> inputs;
  int64_t warmup = 0;
  int64_t runs = 0;
  bool roofline = false;
  std::string function;  // empty for every call
};
auto fields_of(RecordOf<Profile> auto& m) {
  return std::tie(m.model, m.inputs, m.warmup, m.runs, m.roofline, m.function);
}

template <class Record>
std::string pack(const Record& record) {
  std::string payload;
  Encoder(payload).write(record);
  return payload;
}

template <class Record>
Record unpack(std::string_view payload) {
  Decoder decoder("a message", payload);
  Record record{};
  decoder.read(record);
  decoder.require(decoder.at_end(), "bytes follow its end");
  return record;
}

std::vector<SentTensor> to_sent(std::span<const TensorView> tensors);

// These check what they are given.
DType dtype_from(int64_t number);
TensorView view_of(const SentTensor& tensor);
Error error_from(std::string_view payload);

std::string pack_error(const Error& error);

}  // namespace tilery::runtime::rpc
