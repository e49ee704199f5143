#include "runtime/rpc/messages.h"

#include "runtime/manifest.h"

namespace tilery::runtime::rpc {
namespace {

Error malformed(std::string_view problem) { return invalid_model("a message is malformed: {}", problem); }

}  // namespace

std::vector<SentTensor> to_sent(std::span<const TensorView> tensors) {
  std::vector<SentTensor> sent;
  for (const TensorView& tensor : tensors) {
    std::string bytes(byte_count(tensor.dtype, tensor.shape), '\0');
    if (!bytes.empty() && !tensor.data) throw invalid_input("a tensor has no data");
    copy_dense(tensor, reinterpret_cast<std::byte*>(bytes.data()));
    sent.push_back(
        {static_cast<int64_t>(tensor.dtype), {tensor.shape.begin(), tensor.shape.end()}, std::move(bytes)});
  }
  return sent;
}

DType dtype_from(int64_t number) {
  if (number < 0 || number >= static_cast<int64_t>(DType::Index))
    throw malformed("a tensor has an unknown type");
  return static_cast<DType>(number);
}

TensorView view_of(const SentTensor& tensor) {
  const DType dtype = dtype_from(tensor.dtype);
  if (tensor.shape.size() > kMaxRank || byte_count(dtype, tensor.shape) != tensor.bytes.size())
    throw malformed("a tensor's shape does not match its size");
  return {dtype, tensor.shape, const_cast<char*>(tensor.bytes.data())};
}

Error error_from(std::string_view payload) {
  const auto failure = unpack<Failure>(payload);
  if (failure.kind < 0 || failure.kind > static_cast<int64_t>(ErrorKind::Internal))
    throw malformed("an error is of an unknown kind");
  return {static_cast<ErrorKind>(failure.kind), failure.message, failure.backtrace};
}

std::string pack_error(const Error& error) {
  return pack(Failure{static_cast<int64_t>(error.kind()), error.what(), std::string(error.backtrace())});
}

}  // namespace tilery::runtime::rpc
