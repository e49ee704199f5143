#pragma once

#include <filesystem>
#include <map>

#include "graph/builder.h"
#include "onnx/proto.h"

namespace tilery::onnx {

// The type with this number in TensorProto.DataType. Throws Unsupported for one that Tilery lacks.
DType dtype_from_onnx(int64_t data_type);
int64_t dtype_to_onnx(DType dtype);

graph::Storage map_file(const std::filesystem::path& path);

// Makes constants that share the bytes of the model or of its external data.
class TensorReader {
 public:
  // Without a path the model can have no external data.
  TensorReader(graph::Storage model, std::optional<std::filesystem::path> path)
      : model_(std::move(model)), path_(std::move(path)) {}

  // `encoded` is a TensorProto within the model. Elements of less than a byte stay packed, behind a node that
  // unpacks them.
  graph::Value read(graph::Builder& g, std::string_view encoded);

 private:
  graph::Storage inline_data(const TensorProto& tensor, DType dtype) const;
  graph::Storage external_data(const TensorProto& tensor, size_t size);
  const graph::Storage& external_file(std::string_view location);

  graph::Storage model_;
  std::optional<std::filesystem::path> path_;
  std::map<std::filesystem::path, graph::Storage> files_;
};

}  // namespace tilery::onnx
