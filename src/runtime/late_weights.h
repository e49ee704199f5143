// Weights that an artifact leaves out, and that the caller supplies when loading it.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "runtime/manifest.h"
#include "runtime/memory_pool.h"
#include "support/bytes.h"
#include "support/mapped_file.h"

namespace tilery::runtime {

// A weights file is an aligned ZIP64 archive with this member, which holds its version, and one for each
// weight.
inline constexpr std::string_view kWeightsVersionMember = "tilery-weights";
inline constexpr std::string_view kWeightsVersion = "1";

// "const_7"
std::string late_weight_name(size_t weight);

// At most one of the two is given.
struct WeightSource {
  std::filesystem::path file;                       // mapped
  std::map<std::string, Bytes, std::less<>> named;  // copied
};

class LateWeights {
 public:
  // Throws InvalidInput, naming every weight that is missing, unknown, or not the one compiled. A file's
  // contents are read only to `verify`; otherwise the checksums in its directory are believed.
  LateWeights(const std::vector<LateWeight>& wanted, const WeightSource& source, bool verify);

  // In the order of `wanted`.
  const std::vector<Bytes>& contents() const { return contents_; }

 private:
  std::optional<MappedFile> mapping_;
  MemoryPool copies_;
  std::vector<Bytes> contents_;
};

}  // namespace tilery::runtime
