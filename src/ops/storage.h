// The types that only store values: floats of 8 and 4 bits, and integers of 4 and 2.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

int bits_in(DType type);
// The smallest type with arithmetic that holds every value of `type`.
DType arithmetic_type(DType type);

// What becomes of a number that a small float cannot hold.
struct Narrowing {
  enum class Rounding { Up, Down, Nearest };

  // Whether one that is too large gives the largest value, or else infinity or NaN.
  bool saturates = true;
  // For Float8E8M0 only: the other types round to nearest, with ties going to even.
  Rounding rounding = Rounding::Up;

  bool operator==(const Narrowing&) const = default;
};

// A cast between any two types. Integers of 4 and 2 bits wrap.
Expr convert_element(DType to, const Expr& x, Narrowing narrowing = {});

// A Cast that says how to narrow.
struct Narrow {
  static constexpr std::string_view name = "narrow";
  static constexpr Structure structure = Structure::Map;

  DType to;
  Narrowing narrowing;

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Narrow permuted(const Axes&) const { return *this; }
  bool operator==(const Narrow&) const = default;
};

Value narrow(graph::Builder& g, const Value& x, DType to, Narrowing narrowing);

// Reads a uint8 vector as a tensor with several elements to a byte, the first in the lowest bits. It widens,
// so a large weight is never folded through it, and stays packed.
struct Unpack {
  static constexpr std::string_view name = "unpack";
  static constexpr Structure structure = Structure::View;

  TensorType type;

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Unpack&) const = default;
};

}  // namespace tilery::ops
