#pragma once

#include <map>
#include <memory>
#include <optional>

#include "driver/report.h"
#include "tilery/backends.hpp"

namespace tilery::driver {

class ObjectCache;

// One of a model's candidates, which come in the same order whenever it is compiled with the same options.
struct Choice {
  int64_t candidate = 0;
  std::string variant;

  bool operator==(const Choice&) const = default;
};
using Cover = std::vector<Choice>;

struct PartitionOptions {
  enum class Mode { PreferExternal, Measured, Native };

  Mode mode = Mode::PreferExternal;
  std::vector<api::backends::Backend> backends;  // besides those of the targets' `libs`

  // What measurement found; see tune/partition/partition.h.
  std::optional<Cover> cover;
  std::optional<PartitionReport> report;
  std::vector<std::string> warnings;
  std::shared_ptr<ObjectCache> objects;
};

// "prefer-external" or "measured"
PartitionOptions::Mode parse_partition(std::string_view name);

}  // namespace tilery::driver
