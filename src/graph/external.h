#pragma once

#include "graph/graph.h"

namespace tilery::graph {

// What must be linked for a function from elsewhere.
struct ExternalCode {
  std::vector<std::shared_ptr<const std::string>> objects;  // or static libraries
  std::vector<std::string> libraries;                       // shared ones
};

// Calls a function that a back end brings. It has no reference computation, so it never folds.
struct External {
  static constexpr std::string_view name = "external";
  static constexpr Structure structure = Structure::Opaque;

  std::string function;
  std::vector<TensorType> results;
  Shape dims;
  std::vector<TensorType> workspaces;
  // Whether it takes a device's handle from the caller of the emitted code, who also links it.
  bool takes_handle = false;
  std::string backend;
  std::string device = "cpu";
  std::shared_ptr<const ExternalCode> code;

  std::string attributes() const { return backend + ": " + function; }
  std::vector<TensorType> infer(Types, Assertions&) const { return results; }
  std::vector<Buffer> compute(loop::Builder& b, Buffers inputs, Types) const;
  bool operator==(const External&) const = default;
};

}  // namespace tilery::graph
