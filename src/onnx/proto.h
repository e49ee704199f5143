// The messages of onnx.proto that the importer reads. Their text points into the model's bytes, and nested
// messages that may not be needed, such as tensors, stay encoded.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace tilery::onnx {

inline constexpr size_t kMostNodes = 1'000'000;
inline constexpr int kDeepestNesting = 32;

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

struct DimensionProto {
  std::optional<int64_t> size;
  std::string_view name;
};

// A tensor type, perhaps within a sequence, perhaps within an optional.
struct TypeProto {
  bool is_known = false;  // false for any other type
  bool is_optional = false;
  bool is_sequence = false;
  int64_t elem_type = 0;
  std::optional<std::vector<DimensionProto>> shape;
};

struct ValueInfoProto : TypeProto {
  std::string_view name;
};

struct GraphProto;

struct AttributeProto {
  enum class Type : int64_t {
    Undefined = 0,
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Graph = 5,
    TypeProto = 13,
    Floats = 6,
    Ints = 7,
    Strings = 8
  };

  std::string_view name;
  Type type = Type::Undefined;
  Type other_type = Type::Undefined;  // that it can be read as too; no file has one
  float real = 0;
  int64_t integer = 0;
  std::vector<std::string_view> texts;
  std::string_view bytes;  // a string, or an encoded tensor
  std::vector<float> reals;
  std::shared_ptr<const GraphProto> graph;
  onnx::TypeProto value_type;
  std::string_view reference;  // in a function, the attribute of the call that gives the value
  std::vector<int64_t> integers;
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;
  std::vector<std::string_view> inputs;  // an empty name leaves out an optional input or output
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
  std::string_view overload;
  std::vector<std::string_view> captures;  // the names that its subgraphs take from outside
};

struct GraphProto {
  std::string_view name;
  std::vector<NodeProto> nodes;
  std::vector<KeyValue> initializers;  // name, encoded tensor
  bool has_sparse_initializers = false;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<std::string_view> value_infos;  // encoded; exporters' hints, which only `check` reads
};

struct FunctionProto {
  GraphProto body;
  std::optional<int64_t> opset;
  std::vector<std::string_view> attribute_names;
  std::vector<AttributeProto> defaults;
};

struct ModelProto {
  std::map<std::array<std::string_view, 3>, FunctionProto> functions;  // by domain, name and overload
  std::optional<int64_t> opset;                                        // of the standard domain
  std::vector<KeyValue> metadata;
  GraphProto graph;
};

inline bool is_standard_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// These throw InvalidModel.
ModelProto parse_model(std::string_view bytes);
ValueInfoProto parse_value_info(std::string_view bytes);
TensorProto parse_tensor(std::string_view bytes);

}  // namespace tilery::onnx
