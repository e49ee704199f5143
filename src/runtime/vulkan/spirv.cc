#include "runtime/vulkan/spirv.h"

#include <array>
#include <cstring>

#include "support/error.h"

namespace tilery::runtime::vulkan {
namespace {

// The numbers are those of the SPIR-V specification.
constexpr uint32_t kMagic = 0x07230203;
constexpr size_t kHeaderWords = 5;

enum Opcode : uint32_t {
  kExtension = 10,
  kEntryPoint = 15,
  kExecutionMode = 16,
  kCapability = 17,
  kFirstType = 19,
  kLastType = 39,
  kDecorate = 71,
  kFloatAdd = 129,
  kFloatSubtract = 131,
  kFloatMultiply = 133,
  kFloatDivide = 136,
  kVectorTimesScalar = 142,
};

constexpr uint32_t kNoContraction = 42;
constexpr uint32_t kDenormPreserveMode = 4459;
constexpr uint32_t kSignedZeroInfNanPreserveMode = 4461;
constexpr uint32_t kDenormPreserveCapability = 4464;
constexpr uint32_t kSignedZeroInfNanPreserveCapability = 4466;

bool is_entry_point(uint32_t opcode) { return opcode == kEntryPoint; }

bool is_float_arithmetic(uint32_t opcode) {
  return opcode == kFloatAdd || opcode == kFloatSubtract || opcode == kFloatMultiply ||
         opcode == kFloatDivide || opcode == kVectorTimesScalar;
}

Error malformed() { return invalid_model("the GPU code is malformed: an image is not SPIR-V"); }

}  // namespace

Spirv::Spirv(std::string_view bytes) : words_(bytes.size() / sizeof(uint32_t)) {
  if (words_.size() < kHeaderWords || bytes.size() % sizeof(uint32_t) != 0) throw malformed();
  std::memcpy(words_.data(), bytes.data(), bytes.size());
  if (words_[0] != kMagic) throw malformed();
  for (size_t at = kHeaderWords; at < words_.size(); at = next(at)) {
    const bool has_result = is_entry_point(opcode(at)) || is_float_arithmetic(opcode(at));
    if (next(at) < at + (has_result ? 3 : 1) || next(at) > words_.size()) throw malformed();
  }
  if (find(is_entry_point) == words_.size()) throw malformed();
}

void Spirv::forbid_contraction() {
  std::vector<uint32_t> decorations;
  // A result that `precise` has decorated already may be decorated again.
  for (size_t at = kHeaderWords; at < words_.size(); at = next(at)) {
    if (is_float_arithmetic(opcode(at))) {
      decorations.insert(decorations.end(), {3U << 16 | kDecorate, words_[at + 2], kNoContraction});
    }
  }
  const size_t types = find([](uint32_t opcode) { return opcode >= kFirstType && opcode <= kLastType; });
  words_.insert(words_.begin() + types, decorations.begin(), decorations.end());
}

void Spirv::preserve_special_values(uint32_t bits) {
  add_float_control(kSignedZeroInfNanPreserveCapability, kSignedZeroInfNanPreserveMode, bits);
}

void Spirv::preserve_subnormals(uint32_t bits) {
  add_float_control(kDenormPreserveCapability, kDenormPreserveMode, bits);
}

size_t Spirv::find(bool (*is_it)(uint32_t)) const {
  size_t at = kHeaderWords;
  while (at < words_.size() && !is_it(opcode(at))) at = next(at);
  return at;
}

void Spirv::insert(size_t position, uint32_t opcode, std::span<const uint32_t> operands) {
  words_.insert(words_.begin() + position, operands.begin(), operands.end());
  words_.insert(words_.begin() + position, static_cast<uint32_t>(operands.size() + 1) << 16 | opcode);
}

void Spirv::add_float_control(uint32_t capability, uint32_t mode, uint32_t bits) {
  const size_t entry = find(is_entry_point);
  insert(next(entry), kExecutionMode, std::array{words_[entry + 2], mode, bits});
  if (!std::exchange(has_float_controls_, true)) {
    constexpr std::string_view kName = "SPV_KHR_float_controls";
    std::array<uint32_t, kName.size() / sizeof(uint32_t) + 1> name{};
    std::memcpy(name.data(), kName.data(), kName.size());
    insert(find([](uint32_t opcode) { return opcode != kCapability; }), kExtension, name);
  }
  insert(kHeaderWords, kCapability, std::array{capability});
}

}  // namespace tilery::runtime::vulkan
