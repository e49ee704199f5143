#include "driver/constant_table.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"

namespace tilery::driver {
namespace {

constexpr size_t kMostListed = 8;

}  // namespace

int ConstantTable::add(Bytes weight) {
  const std::string_view contents = text_of(weight);
  std::vector<int>& alike = by_hash_[std::hash<std::string_view>()(contents)];
  const auto found =
      std::ranges::find(alike, contents, [&](int i) -> std::string_view { return parts[i].contents; });
  if (found != alike.end()) return *found;
  parts.push_back({fmt::format("{}constant_{}", prefix_, parts.size()), std::string(contents)});
  types.push_back(DType::UInt8);
  users_.emplace_back();
  bytes_ += std::ssize(weight);
  return alike.emplace_back(static_cast<int>(parts.size()) - 1);
}

void ConstantTable::learn_uses(const plan::Entry& entry) {
  for_each_call(entry.scope, [&](const plan::KernelCall& call) {
    for (const plan::TensorId argument : call.arguments) {
      const plan::Tensor& tensor = entry.tensors[entry.owner_of(argument)];
      const auto* weight = std::get_if<plan::Weight>(&tensor.source);
      if (!weight) continue;
      if (size_in_bytes(tensor.dtype) >= size_in_bytes(types[weight->index]))
        types[weight->index] = tensor.dtype;
      if (!call.nodes.empty()) users_[weight->index] = call.nodes.front();
    }
  });
}

void ConstantTable::place(std::vector<plan::Pool>& pools, int64_t alignment) {
  std::vector<size_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return parts[i].contents.size(); });
  for (const size_t i : order) {
    const int64_t size = align_up(std::ssize(parts[i].contents), alignment);
    const auto pool =
        std::ranges::find_if(pools, [&](const plan::Pool& p) { return size <= p.limit - p.size; });
    if (pool == pools.end()) {
      std::string list;
      for (const size_t large : std::span(order).first(std::min(order.size(), kMostListed)))
        list += fmt::format("\n{:>12} bytes  {} of node '{}'", parts[large].contents.size(),
                            name_of(types[large]), users_[large]);
      throw unsupported("the model's {} bytes of constants do not fit {}. The largest are:{}", bytes_,
                        limits_text(pools), list);
    }
    pool->size += size;
    parts[i].section = ".rodata." + pool->name;
  }
}

}  // namespace tilery::driver
