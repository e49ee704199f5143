#pragma once

#include "ops/window.h"

namespace tilery::ops {

struct MaxPool {
  static constexpr std::string_view name = "max_pool";
  static constexpr Structure structure = Structure::Window;

  Window window;

  std::string attributes() const { return window.attributes(); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const MaxPool&) const = default;
};

struct AveragePool {
  static constexpr std::string_view name = "average_pool";
  static constexpr Structure structure = Structure::Window;

  Window window;
  // Whether padding counts towards the divisor. What overhangs the padding in ceil mode never does.
  bool counts_padding = false;

  std::string attributes() const { return window.attributes() + (counts_padding ? ", counts_padding" : ""); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const AveragePool&) const = default;
};

}  // namespace tilery::ops
