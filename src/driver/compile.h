#pragma once

#include <variant>

#include "driver/options.h"
#include "driver/report.h"
#include "support/bytes.h"
#include "support/error.h"

namespace tilery::driver {

// Makes a graph, afresh each time, since the passes use it up.
using GraphSource = std::function<graph::Graph(const onnx::ImportOptions&)>;
// An ONNX file, its contents, or a graph from elsewhere.
using ModelSource = std::variant<std::filesystem::path, Bytes, GraphSource>;

// Writes the artifact into `output`, an empty file.
Report compile(const ModelSource& source, const CompileOptions& options, File& output);

// Everything that keeps a model from compiling, found without generating code.
std::vector<Error> find_blockers(const std::filesystem::path& model, const CompileOptions& options);

}  // namespace tilery::driver
