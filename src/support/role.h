#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tilery {

// Kernels know only tensors, so a sequence is two: all its elements in one list, and a layout with a row
// (element count, rank, sizes...) for each tensor. An optional is a sequence and a flag; one of a tensor
// holds a sequence of one tensor or none. At a model's interface the first of these has the role, and the
// others follow.
enum class Role : uint8_t { Tensor, Sequence, OptionalTensor, OptionalSequence, Part };

inline constexpr std::array<std::string_view, 5> kRoleNames{"tensor", "sequence", "optional_tensor",
                                                            "optional_sequence", "part"};

inline constexpr int kMaxRankInSequence = 8;
inline constexpr int kLayoutColumns = 2 + kMaxRankInSequence;

}  // namespace tilery
