#pragma once

#include <filesystem>
#include <map>

#include "graph/graph.h"
#include "support/error.h"

namespace tilery::onnx {

struct ImportOptions {
  // By input name. A shape also gives its sizes to the named dimensions that other inputs share.
  std::map<std::string, std::vector<int64_t>> shapes;
  // By dimension name. A range of more than one size stays symbolic.
  std::map<std::string, expr::Interval> dims;
  // Any tensors of the model, in place of its outputs. The nodes and inputs that they do not need are left
  // out.
  std::vector<std::string> output_names;
};

// The graph's constants point into the mapped model and its external data, and keep them mapped.
graph::Graph import_file(const std::filesystem::path& path, const ImportOptions& options = {});

// A serialised model, which cannot refer to external data. The graph's constants point into it and share its
// owner; without an owner, the caller keeps the bytes alive.
graph::Graph import_bytes(const graph::Storage& model, const ImportOptions& options = {});

// Everything that keeps the model from being imported. Throws if it cannot be read at all.
std::vector<Error> find_blockers(const std::filesystem::path& path, const ImportOptions& options = {});

struct OperatorFamily {
  std::string_view title;
  std::vector<std::string_view> operators;  // sorted
};

// The ONNX operators that can be imported.
std::vector<OperatorFamily> supported_operators();

}  // namespace tilery::onnx
