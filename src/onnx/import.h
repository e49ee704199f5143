#pragma once

#include <filesystem>

#include "graph/graph.h"
#include "onnx/datum.h"
#include "onnx/options.h"
#include "support/error.h"

namespace tilery::onnx {

// The graph's constants point into the mapped model and its external data, and keep them mapped.
graph::Graph import_file(const std::filesystem::path& path, const ImportOptions& options = {});

// A serialised model, which cannot refer to external data. The graph's constants point into it and share its
// owner; without an owner, the caller keeps the bytes alive.
graph::Graph import_bytes(const graph::Storage& model, const ImportOptions& options = {});

// A model that is kept for several imports.
struct ModelFile {
  graph::Storage contents;
  std::optional<std::filesystem::path> path;  // which external data is relative to
};
graph::Graph import_model(const ModelFile& model, const ImportOptions& options);

struct Interface {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};
Interface interface_of(const ModelFile& model);

// Adds a model's nodes to another graph, given an argument for each of its inputs. Returns its outputs.
Data call_model(graph::Builder& g, const ModelFile& model, const Data& arguments,
                const CustomOperators& custom);

// Everything that keeps the model from being imported. Throws if it cannot be read at all.
std::vector<Error> find_blockers(const std::filesystem::path& path, const ImportOptions& options = {});

struct OperatorFamily {
  std::string_view title;
  std::vector<std::string_view> operators;  // sorted
};

// The ONNX operators that can be imported.
std::vector<OperatorFamily> supported_operators();

}  // namespace tilery::onnx
