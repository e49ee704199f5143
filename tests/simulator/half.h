// To and from the bits of a float16.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace tilery::simulator {

inline uint64_t half_of(double x) {
  const uint64_t sign = std::signbit(x) ? 0x8000 : 0;
  if (std::isnan(x)) return 0x7fff;
  if (std::abs(x) >= 65520) return sign | 0x7c00;
  const int exponent = std::max(std::ilogb(x), -14);
  const auto units = static_cast<uint64_t>(std::nearbyint(std::ldexp(std::abs(x), 10 - exponent)));
  return sign | ((static_cast<uint64_t>(exponent + 14) << 10) + units);
}

inline float from_half(uint64_t bits) {
  // A float with the same fields differs only by the exponent's bias.
  const auto fields = static_cast<uint32_t>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13);
  return (bits & 0x7c00) == 0x7c00 ? std::bit_cast<float>(fields | 0x7f800000)
                                   : std::bit_cast<float>(fields) * 0x1p112F;
}

}  // namespace tilery::simulator
