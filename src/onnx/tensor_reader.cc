#include "onnx/tensor_reader.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "ops/storage.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/mapped_file.h"

namespace tilery::onnx {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX's bytes are used as they are");

// In the order of TensorProto.DataType, from 1.
constexpr std::array<std::string_view, 26> kTypeNames{"float32",       "uint8",
                                                      "int8",          "uint16",
                                                      "int16",         "int32",
                                                      "int64",         "string",
                                                      "bool",          "float16",
                                                      "float64",       "uint32",
                                                      "uint64",        "complex64",
                                                      "complex128",    "bfloat16",
                                                      "float8_e4m3fn", "float8_e4m3fnuz",
                                                      "float8_e5m2",   "float8_e5m2fnuz",
                                                      "uint4",         "int4",
                                                      "float4_e2m1fn", "float8_e8m0fnu",
                                                      "uint2",         "int2"};

std::optional<std::string_view> entry_of(const TensorProto& tensor, std::string_view key) {
  auto found = std::ranges::find(tensor.external_data, key, &KeyValue::first);
  return found == tensor.external_data.end() ? std::nullopt : std::optional(found->second);
}

size_t number_in(const TensorProto& tensor, std::string_view key, size_t otherwise) {
  std::optional<std::string_view> entry = entry_of(tensor, key);
  if (!entry) return otherwise;
  std::string text(*entry);
  size_t number = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw invalid_model("the {} of its external data, '{}', is not a number of bytes", key, text);
  }
  return number;
}

bool is_within(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// A model may name only files in its own folder, or it could have any of the user's files compiled into it.
// Hugging Face's cache links the model and its data into one folder of blobs, so the folder where the model
// really lies counts too, for links.
fs::path resolve(const fs::path& model, std::string_view location) {
  fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string_view::npos) {
    throw invalid_model("its external data '{}' is outside the model's folder", location);
  }
  try {
    fs::path folder = fs::canonical(fs::absolute(model).parent_path());
    fs::path file = fs::canonical(folder / relative);
    if (!is_within(file, folder) && file.parent_path() != fs::canonical(model).parent_path()) {
      throw invalid_model("its external data '{}' links to a file outside the model's folder", location);
    }
    return file;
  } catch (const fs::filesystem_error& error) {
    throw invalid_model("cannot open its external data '{}': {}", location, error.code().message());
  }
}

}  // namespace

DType dtype_from_onnx(int64_t data_type) {
  if (data_type < 1) throw invalid_model("{} is not an element type", data_type);
  if (data_type > std::ssize(kTypeNames))
    throw unsupported("element type number {} is not supported", data_type);
  std::string_view name = kTypeNames[data_type - 1];
  if (std::optional<DType> dtype = dtype_named(name)) return *dtype;
  throw unsupported("the element type {} is not supported", name);
}

int64_t dtype_to_onnx(DType dtype) {
  return static_cast<int64_t>(position_of(kTypeNames, name_of(dtype))) + 1;
}

graph::Storage map_file(const fs::path& path) {
  auto file = std::make_shared<const MappedFile>(path);
  return {file->bytes(), file};
}

graph::Value TensorReader::read(graph::Builder& g, std::string_view encoded) {
  TensorProto tensor = parse_tensor(encoded);
  graph::TensorType type{dtype_from_onnx(tensor.data_type), {tensor.dims.begin(), tensor.dims.end()}};
  graph::check_limits(type.shape);
  int bits = ops::bits_in(type.dtype);
  size_t size = (*graph::static_element_count(type.shape) * bits + 7) / 8;

  graph::Storage storage = tensor.is_external ? external_data(tensor, size) : inline_data(tensor, type.dtype);
  if (storage.bytes.size() != size) {
    throw invalid_model("a tensor of type {} needs {} bytes, but has {}", to_string(type), size,
                        storage.bytes.size());
  }
  if (type.dtype == DType::Bool &&
      std::ranges::any_of(storage.bytes, [](std::byte b) { return b > std::byte{1}; })) {
    throw invalid_model("a bool tensor holds something other than 0 and 1");
  }
  if (bits >= 8) return graph::Value::constant(std::move(type), std::move(storage));
  return g.add(ops::Unpack{std::move(type)},
               {graph::Value::constant({DType::UInt8, {size}}, std::move(storage))});
}

graph::Storage TensorReader::inline_data(const TensorProto& tensor, DType dtype) const {
  if (tensor.integers.empty() && tensor.pieces.size() == 1) return {bytes_of(tensor.pieces[0]), model_.owner};
  if (!tensor.integers.empty() &&
      (!tensor.pieces.empty() || dtype == DType::Float32 || dtype == DType::Float64)) {
    throw invalid_model("a tensor of type {} has data in a field that is not for it", name_of(dtype));
  }

  // Each number holds one element, or one byte of packed ones, in its low bytes; that of a float holds its
  // bits.
  size_t width = size_in_bytes(dtype);
  std::vector<std::byte> bytes(tensor.integers.size() * width);
  for (size_t i = 0; i < tensor.integers.size(); ++i)
    std::memcpy(&bytes[i * width], &tensor.integers[i], width);
  for (std::string_view piece : tensor.pieces) {
    Bytes part = bytes_of(piece);
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  return graph::Storage::owning(std::move(bytes));
}

graph::Storage TensorReader::external_data(const TensorProto& tensor, size_t size) {
  std::optional<std::string_view> location = entry_of(tensor, "location");
  if (!location) throw invalid_model("its external data has no location");
  size_t offset = number_in(tensor, "offset", 0);
  size_t length = number_in(tensor, "length", size);

  const graph::Storage& file = external_file(*location);
  if (offset > file.bytes.size() || length > file.bytes.size() - offset) {
    throw invalid_model(
        "its external data '{}' is too short: it has {} bytes, and {} are needed at offset {}", *location,
        file.bytes.size(), length, offset);
  }
  return {file.bytes.subspan(offset, length), file.owner};
}

const graph::Storage& TensorReader::external_file(std::string_view location) {
  if (!path_)
    throw invalid_input("its data is in the file '{}', so the model must be given by its path", location);
  fs::path path = resolve(*path_, location);
  if (auto found = files_.find(path); found != files_.end()) return found->second;
  try {
    return files_.emplace(path, map_file(path)).first->second;
  } catch (const Error& error) {
    throw invalid_model("its external data is unusable: {}", error.what());
  }
}

}  // namespace tilery::onnx
