#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/vta/isa.h"

namespace tilery::runtime::vta {

inline constexpr std::array kUnits{Unit::Load, Unit::Compute, Unit::Store};

template <class T>
struct PerUnit : std::array<T, kUnits.size()> {
  T& operator[](Unit unit) { return this->data()[static_cast<size_t>(unit)]; }
  const T& operator[](Unit unit) const { return this->data()[static_cast<size_t>(unit)]; }
};

// The three modules' queues of instructions, and the tokens between them. Tokens arrive in order, so the
// instruction that each comes from is known before anything runs.
class Queues {
 public:
  static constexpr int32_t kNone = -1;

  // Throws InvalidModel for a token that a module does not have, or unless just the last is FINISH.
  explicit Queues(std::span<const Instruction> instructions);

  // The module's next instruction, if it has one whose tokens have come.
  std::optional<size_t> ready(Unit unit) const;
  // Of the tokens that it pops from the previous module and the next, or kNone.
  const std::array<int32_t, 2>& senders(size_t number) const { return senders_[number]; }
  void retire(Unit unit) { ++retired_[unit]; }
  // True once all have retired. Throws InvalidModel if none is ready before that.
  bool are_drained() const;

 private:
  static constexpr int32_t kNever = INT32_MAX;

  // kNever if there is none.
  int32_t head(Unit unit) const;
  bool has_come(int32_t sender) const;

  std::span<const Instruction> instructions_;
  std::vector<std::array<int32_t, 2>> senders_;
  PerUnit<std::vector<int32_t>> numbers_;
  PerUnit<size_t> retired_{};
};

// The same work with other tokens, under which no two instructions overlap.
std::vector<Instruction> made_serial(std::span<const Instruction> instructions);

}  // namespace tilery::runtime::vta
