#pragma once

#include "ops/common.h"

namespace tilery::ops {

struct Fourier {
  bool inverse = false;
  // The signal is real, so the spectrum is only its first length / 2 + 1 bins.
  bool onesided = false;
};

// The discrete Fourier transform along `axis`, which is first cut or padded with zeros to suit `length`. The
// last axis holds real parts, or real and imaginary ones.
Value fourier_transform(graph::Builder& g, const Value& x, int axis, const Expr& length, Fourier how);

}  // namespace tilery::ops
