#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tilery::runtime::vulkan {

// A SPIR-V module, with the few edits that make its floats behave as the CPU's.
class Spirv {
 public:
  // Throws InvalidModel unless the bytes are a list of instructions with an entry point.
  explicit Spirv(std::string_view bytes);

  std::span<const uint32_t> words() const { return words_; }

  // Keeps a driver from fusing or reordering arithmetic on floats.
  void forbid_contraction();
  // These are for floats of that many bits, and only for a device that offers them.
  void preserve_special_values(uint32_t bits);  // NaN, infinity and the sign of zero
  void preserve_subnormals(uint32_t bits);

 private:
  // The position of the first instruction for which `is_it(opcode)` holds, or the end.
  size_t find(bool (*is_it)(uint32_t)) const;
  size_t next(size_t position) const { return position + (words_[position] >> 16); }
  uint32_t opcode(size_t position) const { return words_[position] & 0xffff; }
  void insert(size_t position, uint32_t opcode, std::span<const uint32_t> operands);
  void add_float_control(uint32_t capability, uint32_t mode, uint32_t bits);

  std::vector<uint32_t> words_;
  bool has_float_controls_ = false;
};

}  // namespace tilery::runtime::vulkan
