// The messages between a client and a server, in memory. The first byte says what the rest is read as.
#include <array>

#include "fuzz/harness.h"
#include "runtime/profile/report.h"
#include "runtime/rpc/channel.h"
#include "runtime/rpc/messages.h"
#include "support/crc32.h"
#include "support/little_endian.h"

namespace tilery::fuzz {
namespace {

using namespace runtime;
using namespace runtime::rpc;

void read_tensors(const std::vector<SentTensor>& tensors) {
  for (const SentTensor& tensor : tensors) {
    const TensorView view = view_of(tensor);
    Tensor(view.dtype, view.shape).copy_from(view);
  }
}

template <class Record>
void read_payload(std::string_view payload) {
  const auto record = unpack<Record>(payload);
  must_pass([&] { return pack(unpack<Record>(pack(record))) == pack(record); });
  if constexpr (requires { record.inputs; }) read_tensors(record.inputs);
}

void read_outputs(std::string_view payload) { read_tensors(unpack<std::vector<SentTensor>>(payload)); }
void read_failure(std::string_view payload) { pack_error(error_from(payload)); }
void read_report(std::string_view payload) { to_json(parse_report(payload)); }

// The first header gets its checksum here, so that its kind and size are believed.
void read_frames(std::string_view stream) {
  constexpr size_t kCheckedBytes = 16;
  std::string bytes(stream.substr(0, kCheckedBytes));
  stream.remove_prefix(bytes.size());
  append_integer<uint32_t>(bytes, crc32_of(bytes_of(bytes)));
  File file = File::in_memory("stream");
  file.write(bytes_of(bytes.append(stream)));
  Channel channel(File::open(file.descriptor_path()), "the fuzzer");
  while (true) channel.receive(UINT64_MAX, {});  // which throws at the end
}

// seeds.py knows the places of the first three.
constexpr std::array kReaders{read_frames,
                              read_report,
                              read_outputs,
                              read_failure,
                              read_payload<Welcome>,
                              read_payload<Prepare>,
                              read_payload<Upload>,
                              read_payload<Load>,
                              read_payload<Loaded>,
                              read_payload<Run>,
                              read_payload<Observed>,
                              read_payload<Benchmark>,
                              read_payload<Measured>,
                              read_payload<Profile>};

}  // namespace

void try_input(std::string_view input) {
  if (!input.empty()) kReaders[static_cast<uint8_t>(input[0]) % kReaders.size()](input.substr(1));
}

}  // namespace tilery::fuzz
