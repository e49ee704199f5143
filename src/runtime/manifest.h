// What an artifact says about itself. Names are the model's own bytes: they may hold NULs or bad UTF-8.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/instruction_set.h"
#include "support/dtype.h"
#include "support/role.h"

namespace tilery::runtime {

// Covers the archive's layout, the manifest and the kernels' calling convention.
inline constexpr int kArtifactVersion = 1;
inline constexpr size_t kMaxRank = 64;

using Properties = std::vector<std::pair<std::string, std::string>>;

// A size that the caller's inputs decide.
struct Dimension {
  std::string name;
  int64_t min = 0;
  int64_t max = INT64_MAX;
};

// The size of one axis: fixed, a dimension, or (with neither set) a formula that the plan computes.
struct Extent {
  std::optional<int64_t> fixed;
  std::optional<size_t> dimension;  // a position in Signature::dimensions
  std::string text;                 // the dimension's name or the formula
};

struct TensorInfo {
  std::string name;
  DType dtype;
  std::vector<Extent> shape;
  Role role = Role::Tensor;
};

struct Signature {
  std::string name;
  std::vector<Dimension> dimensions;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

// The model compiled for one kind of CPU.
struct Variant {
  std::string name;  // by which a user asks for it
  InstructionSet needs;
};

// A weight that is stored outside the artifact.
struct LateWeight {
  size_t index;
  size_t size;
  uint32_t crc;
};

struct Manifest {
  std::string producer;
  Properties metadata;  // the model's
  Properties options;   // the compiler's
  std::vector<Signature> entries;
  std::vector<Variant> variants;  // best first
  size_t weight_count = 0;
  std::vector<LateWeight> late_weights;  // in order of index
  std::vector<std::string> libraries;    // shared ones, that other back ends' code needs
};

std::string serialize(const Manifest& manifest);
Manifest parse_manifest(std::string_view json);

// "[1, seq, 384]"
std::string to_string(const std::vector<Extent>& shape);

}  // namespace tilery::runtime
