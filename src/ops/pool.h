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
  // Whether every tap along that axis counts.
  bool divides_evenly(const Slide& slide) const {
    return !window.ceil_mode && (counts_padding || (slide.pad_before == 0 && slide.pad_after == 0));
  }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const AveragePool&) const = default;
};

// The sum of each window, in the type of its input.
struct SumPool {
  static constexpr std::string_view name = "sum_pool";
  static constexpr Structure structure = Structure::Window;

  Window window;

  std::string attributes() const { return window.attributes(); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const SumPool&) const = default;
};

// Where in all of `x` each window first has its pooled value, as a flat int64 position. In column-major order
// the spatial axes count in reverse.
Value positions_of_pooled(graph::Builder& g, const Value& x, const Value& pooled, const Window& window,
                          bool column_major);

}  // namespace tilery::ops
