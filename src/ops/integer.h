// The operators that quantised models run on, once they compute in integers.
#pragma once

#include <optional>

#include "ops/common.h"

namespace tilery::ops {

// Where a value halfway between two integers goes.
enum class Ties { ToEven, Up };

// multiplier * 2^-shift
struct FixedPoint {
  int32_t multiplier;
  int shift;

  // Exact for a float32. Empty if the factor is not finite, or not below 2^30.
  static std::optional<FixedPoint> nearest(double factor);
};

// (int32 sums, int32 multipliers, int8 shifts): sum * multiplier * 2^-shift, rounded once, plus the zero
// point, and clamped to a range of int8.
struct Requantize {
  static constexpr std::string_view name = "requantize";
  static constexpr Structure structure = Structure::Map;
  static constexpr int kLeastLongShift = 33;

  int64_t zero_point;
  int64_t low;
  int64_t high;
  Ties ties;
  bool has_long_shifts;  // all of them, so that the rounding needs only 32 bits

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Requantize permuted(const Axes&) const { return *this; }
  bool operator==(const Requantize&) const = default;
};

// (int8 weights, an int32 bias that broadcasts along their `axis`): the bias with which a product need not
// subtract the other factor's zero point.
struct CenterBias {
  static constexpr std::string_view name = "center_bias";
  static constexpr Structure structure = Structure::Opaque;
  static constexpr bool may_widen_weights = true;

  int axis;
  int64_t zero_point;

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const CenterBias&) const = default;
};

// (int8 x, a table with an element for each value from -128 up). The table may have any axes of size 1.
struct LookUp {
  static constexpr std::string_view name = "look_up";
  static constexpr Structure structure = Structure::Map;

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  LookUp permuted(const Axes&) const { return *this; }
  bool operator==(const LookUp&) const = default;
};

}  // namespace tilery::ops
