// The messages of onnx.proto that the importer reads. Their text points into the model's bytes, and nested
// messages that may not be needed, such as tensors, stay encoded.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace tilery::onnx {

using KeyValue = std::pair<std::string_view, std::string_view>;

struct TensorProto {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  // From raw_data, float_data or double_data: the elements' bytes, in pieces if they were not packed.
  std::vector<std::string_view> pieces;
  // From int32_data, int64_data or uint64_data: one number for each element.
  std::vector<int64_t> integers;
  bool is_external = false;
  std::vector<KeyValue> external_data;
};

struct AttributeProto {
  enum class Type : int64_t {
    Undefined = 0,
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Floats = 6,
    Ints = 7,
    Strings = 8
  };

  std::string_view name;
  Type type = Type::Undefined;
  float real = 0;
  int64_t integer = 0;
  std::vector<std::string_view> texts;
  std::string_view bytes;  // a string, or an encoded tensor
  std::vector<float> reals;
  std::vector<int64_t> integers;
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;
  std::vector<std::string_view> inputs;  // an empty name leaves out an optional input or output
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
};

struct DimensionProto {
  std::optional<int64_t> size;
  std::string_view name;
};

struct ValueInfoProto {
  std::string_view name;
  bool is_tensor = false;
  int64_t elem_type = 0;
  std::optional<std::vector<DimensionProto>> shape;
};

struct GraphProto {
  std::string_view name;
  std::vector<NodeProto> nodes;
  std::vector<KeyValue> initializers;  // name, encoded tensor
  bool has_sparse_initializers = false;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct ModelProto {
  std::optional<int64_t> opset;  // of the standard domain
  std::vector<KeyValue> metadata;
  GraphProto graph;
};

inline bool is_standard_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// Both throw InvalidModel.
ModelProto parse_model(std::string_view bytes);
TensorProto parse_tensor(std::string_view bytes);

}  // namespace tilery::onnx
