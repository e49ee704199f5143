#include "plan/memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "support/bytes.h"
#include "support/error.h"

namespace tilery::plan {
namespace {

// Far beyond any machine, and low enough that no sum of offsets and sizes overflows.
constexpr int64_t kMaxTotalBytes = int64_t{1} << 60;

template <class Key>
std::vector<int> order_by(std::span<const Lifetime> buffers, Key key) {
  std::vector<int> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return std::pair(key(buffers[i]), i); });
  return order;
}

// Reports each buffer's birth and death, in order of time.
template <class Birth, class Death>
void sweep(std::span<const Lifetime> buffers, Birth birth, Death death) {
  const std::vector<int> deaths = order_by(buffers, [](const Lifetime& buffer) { return buffer.last; });
  auto dying = deaths.begin();
  for (const int born : order_by(buffers, [](const Lifetime& buffer) { return buffer.first; })) {
    for (; buffers[*dying].last < buffers[born].first; ++dying) death(*dying);
    birth(born);
  }
}

// The free parts of an arena that can grow at its top.
class Holes {
 public:
  int64_t take(int64_t size) {
    const auto best = by_size_.lower_bound({size, 0});
    if (best == by_size_.end()) return std::exchange(top_, top_ + size);
    const auto [hole_size, offset] = *best;
    erase(by_offset_.find(offset));
    if (hole_size > size) insert(offset + size, hole_size - size);
    return offset;
  }

  void give_back(int64_t offset, int64_t size) {
    if (const auto after = by_offset_.find(offset + size); after != by_offset_.end()) size += erase(after);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        size += erase(before);
      }
    }
    if (offset + size == top_) {
      top_ = offset;
    } else {
      insert(offset, size);
    }
  }

 private:
  void insert(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  int64_t erase(std::map<int64_t, int64_t>::iterator hole) {
    const auto [offset, size] = *hole;
    by_size_.erase({size, offset});
    by_offset_.erase(hole);
    return size;
  }

  int64_t top_ = 0;
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

// What a best-fit allocator would do at run time.
std::vector<int64_t> place_in_order_of_time(std::span<const Lifetime> buffers) {
  std::vector<int64_t> offsets(buffers.size());
  Holes holes;
  sweep(
      buffers, [&](int i) { offsets[i] = holes.take(buffers[i].size); },
      [&](int i) { holes.give_back(offsets[i], buffers[i].size); });
  return offsets;
}

// For each buffer, those that are live with it; or nothing if there are quadratically many such pairs.
std::optional<std::vector<std::vector<int>>> find_conflicts(std::span<const Lifetime> buffers) {
  int64_t budget = 128 * static_cast<int64_t>(buffers.size());
  std::vector<std::vector<int>> conflicts(buffers.size());
  std::set<int> live;
  const auto birth = [&](int born) {
    budget -= static_cast<int64_t>(live.size());
    if (budget < 0) return;
    for (const int other : live) {
      conflicts[born].push_back(other);
      conflicts[other].push_back(born);
    }
    live.insert(born);
  };
  sweep(buffers, birth, [&](int dead) { live.erase(dead); });
  if (budget < 0) return std::nullopt;
  return conflicts;
}

// Puts the largest buffers first, each as low as it fits. On networks this is usually optimal.
std::vector<int64_t> place_in_order_of_size(std::span<const Lifetime> buffers,
                                            std::vector<std::vector<int>> conflicts) {
  constexpr int64_t kUnplaced = INT64_MAX;
  std::vector<int64_t> offsets(buffers.size(), kUnplaced);
  for (const int i : order_by(buffers, [](const Lifetime& buffer) { return -buffer.size; })) {
    std::ranges::sort(conflicts[i], {}, [&](int other) { return offsets[other]; });
    int64_t offset = 0;
    for (const int other : conflicts[i]) {
      if (offset + buffers[i].size <= offsets[other]) break;
      offset = std::max(offset, offsets[other] + buffers[other].size);
    }
    offsets[i] = offset;
  }
  return offsets;
}

ArenaLayout measure(std::span<const Lifetime> buffers, std::vector<int64_t> offsets) {
  int64_t size = 0;
  for (size_t i = 0; i < buffers.size(); ++i) size = std::max(size, offsets[i] + buffers[i].size);
  return {std::move(offsets), size};
}

}  // namespace

ArenaLayout lay_out_arena(std::span<const Lifetime> buffers, size_t alignment) {
  std::vector<Lifetime> aligned(buffers.begin(), buffers.end());
  int64_t total = 0;
  for (Lifetime& buffer : aligned) {
    if (buffer.size > kMaxTotalBytes - total)
      throw unsupported("the model's tensors need more than 2^60 bytes");
    buffer.size = align_up(std::max<int64_t>(buffer.size, 1), alignment);
    total += buffer.size;
  }

  ArenaLayout best = measure(aligned, place_in_order_of_time(aligned));
  if (auto conflicts = find_conflicts(aligned)) {
    ArenaLayout other = measure(aligned, place_in_order_of_size(aligned, std::move(*conflicts)));
    if (other.size <= best.size) best = std::move(other);
  }
  return best;
}

std::optional<SpreadLayout> spread_over(std::span<const Lifetime> buffers, std::span<const int64_t> limits,
                                        size_t alignment) {
  SpreadLayout layout{std::vector<size_t>(buffers.size()), std::vector<int64_t>(buffers.size()),
                      std::vector<int64_t>(limits.size())};
  std::vector<int> left(buffers.size());
  std::iota(left.begin(), left.end(), 0);
  for (size_t arena = 0; arena < limits.size(); ++arena) {
    std::vector<int> tried;
    std::vector<Lifetime> lifetimes;
    for (const int i : std::exchange(left, {})) (buffers[i].size > limits[arena] ? left : tried).push_back(i);
    for (const int i : tried) lifetimes.push_back(buffers[i]);
    const std::vector<int64_t> offsets = lay_out_arena(lifetimes, alignment).offsets;
    for (size_t k = 0; k < tried.size(); ++k) {
      const int64_t end = offsets[k] + std::max<int64_t>(lifetimes[k].size, 1);
      if (end > limits[arena]) {
        left.push_back(tried[k]);
        continue;
      }
      layout.arenas[tried[k]] = arena;
      layout.offsets[tried[k]] = offsets[k];
      layout.sizes[arena] = std::max(layout.sizes[arena], end);
    }
  }
  return left.empty() ? std::optional(layout) : std::nullopt;
}

std::vector<int> assign_slots(std::span<const Lifetime> buffers) {
  std::vector<int> slots(buffers.size());
  int slot_count = 0;
  std::multimap<int64_t, int> free_slots;  // by the label of their last buffer
  const auto birth = [&](int born) {
    // Any free slot is at least as good as a new one, since max(a, b) <= a + b.
    auto slot = free_slots.find(buffers[born].size);
    if (slot == free_slots.end()) slot = free_slots.begin();
    slots[born] = slot == free_slots.end() ? slot_count++ : free_slots.extract(slot).mapped();
  };
  sweep(buffers, birth, [&](int dead) { free_slots.emplace(buffers[dead].size, slots[dead]); });
  return slots;
}

}  // namespace tilery::plan
