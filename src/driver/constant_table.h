#pragma once

#include <unordered_map>

#include "plan/pools.h"
#include "runtime/module.h"

namespace tilery::driver {

// The weights of a model that is compiled ahead of time. Equal ones are one constant.
class ConstantTable {
 public:
  explicit ConstantTable(std::string prefix) : prefix_(std::move(prefix)) {}

  // Returns the index for plan::Weight.
  int add(Bytes weight);
  // Gives each the widest type that it is read as.
  void learn_uses(const plan::Entry& entry);
  // The largest first, each in the first pool that has room. Throws Unsupported if one has none.
  void place(std::vector<plan::Pool>& pools, int64_t alignment);
  int64_t bytes() const { return bytes_; }

  std::vector<runtime::Module::Part> parts;
  std::vector<DType> types;

 private:
  std::string prefix_;
  std::vector<std::string> users_;
  std::unordered_map<size_t, std::vector<int>> by_hash_;
  int64_t bytes_ = 0;
};

}  // namespace tilery::driver
