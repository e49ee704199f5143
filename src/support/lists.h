// Searches of short lists.
#pragma once

#include <algorithm>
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

template <class Item>
void add_once(std::vector<Item>& list, const Item& item) {
  if (!has(list, item)) list.push_back(item);
}

template <class Item>
std::vector<Item> concatenated(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace tilery
