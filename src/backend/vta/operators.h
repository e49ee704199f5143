// What a graph is made of once VTA has taken its part. A packed tensor has a tile at each position:
// [rows, columns, others...] becomes [rows / r, columns / c, others..., r, c].
#pragma once

#include <array>

#include "ops/window.h"

namespace tilery::vta {

using expr::Buffer;
using expr::Expr;
using expr::Indices;
using expr::Shape;
using graph::Structure;
using graph::TensorType;

// The last tiles are filled with zeros.
struct Pack {
  static constexpr std::string_view name = "pack";
  static constexpr Structure structure = Structure::View;
  static constexpr bool may_widen_weights = true;

  int64_t rows;
  int64_t columns;
  bool repeats_row = false;  // the only one, as for a bias

  std::string attributes() const;
  TensorType infer(graph::Types inputs, graph::Assertions& assertions) const;
  Buffer compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const;
  bool operator==(const Pack&) const = default;
};

struct Unpack {
  static constexpr std::string_view name = "unpack";
  static constexpr Structure structure = Structure::View;

  Shape shape;

  TensorType infer(graph::Types inputs, graph::Assertions& assertions) const;
  Buffer compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const;
  bool operator==(const Unpack&) const = default;
};

// From int32 to int8: sum * 2^-shift with ties rounded up, plus the zero point, and clamped.
struct Rescaling {
  int64_t shift;
  int64_t zero_point;
  int64_t low;
  int64_t high;
  bool has_half = false;  // the sum already includes the half step that rounds it

  std::string attributes() const;
  bool operator==(const Rescaling&) const = default;
};

// (image, weights, bias), all packed. With no slides it is a dense layer.
struct PackedConv {
  static constexpr Structure structure = Structure::Opaque;

  std::string_view name;
  ops::Window window;
  Rescaling rescaling;

  std::string attributes() const;
  TensorType infer(graph::Types inputs, graph::Assertions& assertions) const;
  Buffer compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const;
  bool operator==(const PackedConv&) const = default;
};

// Of two packed tensors of one shape.
struct PackedSum {
  static constexpr std::string_view name = "add";
  static constexpr Structure structure = Structure::Opaque;

  // (x - zero_point) << shift
  struct Term {
    int64_t zero_point;
    int64_t shift;
    bool operator==(const Term&) const = default;
  };

  std::array<Term, 2> terms;
  Rescaling rescaling;

  std::string attributes() const;
  TensorType infer(graph::Types inputs, graph::Assertions& assertions) const;
  Buffer compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const;
  bool operator==(const PackedSum&) const = default;
};

}  // namespace tilery::vta
