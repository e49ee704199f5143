// Lets buffers that are never live together share memory.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>
#include "support/bytes.h"

namespace tilery::plan {

// A buffer is live from call `first` to call `last`, inclusive.
struct Lifetime {
  int first;
  int last;
  int64_t size;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t size = 0;
};

// For sizes in bytes. Takes O(n log n) time.
ArenaLayout lay_out_arena(std::span<const Lifetime> buffers, size_t alignment = kBufferAlignment);

struct SpreadLayout {
  std::vector<size_t> arenas;  // these two for each buffer
  std::vector<int64_t> offsets;
  std::vector<int64_t> sizes;  // for each arena
};

// The same for arenas of limited sizes, the earlier ones first. Empty if that finds no room.
std::optional<SpreadLayout> spread_over(std::span<const Lifetime> buffers, std::span<const int64_t> limits,
                                        size_t alignment);

// For sizes known only at run time, where `size` is a label that equal sizes share. Gives each buffer a slot,
// numbered from zero; a slot must be as large as its largest buffer.
std::vector<int> assign_slots(std::span<const Lifetime> buffers);

}  // namespace tilery::plan
