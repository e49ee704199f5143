#include "runtime/gpu/lane.h"

#include <algorithm>
#include <utility>

#include "runtime/device_set.h"

namespace tilery::runtime {
namespace {

constexpr int32_t kNoFailure = INT32_MAX;

}  // namespace

void Lane::release(GpuPool& pool) {
  if (!pool.memory) return;
  queue_.flush().synchronize();
  queue_.forget_recordings();
  pool = {};
}

std::byte* Lane::reserve(GpuPool& pool, size_t bytes, std::string_view scope) {
  if (bytes > pool.capacity) {
    release(pool);
    pool = {allocate_on(gpu_, bytes, scope), bytes};
  }
  return pool.memory.get();
}

void Lane::extend(GpuPool& pool, size_t bytes, std::string_view scope) {
  if (bytes <= pool.capacity) return;
  GpuPool larger;
  reserve(larger, std::max(bytes, 2 * pool.capacity), scope);
  if (pool.memory) queue_.flush().copy(larger.memory.get(), pool.memory.get(), pool.capacity);
  release(pool);
  pool = std::move(larger);
}

std::byte* Lane::check_word() {
  if (!check_word_.memory) {
    reserve(check_word_, sizeof kNoFailure, kGlobalScope);
    clear_check_word();
  }
  has_unread_checks_ = true;
  return check_word_.memory.get();
}

// Not through the queue, whose launches would then be flushed at another point than in later runs.
void Lane::clear_check_word() {
  gpu_.upload(check_word_.memory.get(), reinterpret_cast<const std::byte*>(&kNoFailure), sizeof kNoFailure);
}

std::optional<int32_t> Lane::take_failed_check() {
  if (!std::exchange(has_unread_checks_, false)) return std::nullopt;
  int32_t word = kNoFailure;
  queue_.flush().download(reinterpret_cast<std::byte*>(&word), check_word_.memory.get(), sizeof word);
  if (word == kNoFailure) return std::nullopt;
  clear_check_word();
  return word;
}

}  // namespace tilery::runtime
