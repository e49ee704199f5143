// Searches of short lists.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tilery {

// The size of the list when the item is not in it.
template <class List, class Item>
size_t position_of(const List& list, const Item& item) {
  return std::find(list.begin(), list.end(), item) - list.begin();
}

template <class List, class Item>
bool has(const List& list, const Item& item) {
  return position_of(list, item) != list.size();
}

inline bool is_index(int64_t value, uint64_t count) {
  return value >= 0 && static_cast<uint64_t>(value) < count;
}

template <class Item>
void add_once(std::vector<Item>& list, const Item& item) {
  if (!has(list, item)) list.push_back(item);
}

template <class Item>
void add_each_once(std::vector<Item>& list, const std::vector<Item>& items) {
  for (const Item& item : items) add_once(list, item);
}

template <class Item>
std::vector<Item> concatenated(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace tilery
