#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/bytecode.h"
#include "runtime/gpu/code.h"
#include "runtime/manifest.h"
#include "runtime/profile/notes.h"
#include "support/file.h"
#include "support/zip_writer.h"

namespace tilery::driver {

// Streams an artifact into an empty file: an AtomicFile's, or File::in_memory. Equal calls give equal bytes.
class ArtifactWriter {
 public:
  // Weights of at least `late_limit` bytes go into `late_file` instead, if there is one.
  explicit ArtifactWriter(File& file, File* late_file = nullptr, size_t late_limit = 0);

  // Writes the bytes at once, unless an equal weight is already there. Returns the index for plan::Weight.
  int add_weight(Bytes contents);
  // Add the best variant first: the loader takes the first that the CPU can run.
  void add_variant(runtime::Variant variant, const runtime::Plan& plan, Bytes shared_object,
                   const runtime::Notes& notes = {}, std::span<const runtime::GpuCode> gpu_codes = {});
  // Shared ones, which the code needs.
  void add_libraries(const std::vector<std::string>& names);
  void finish(std::vector<runtime::Signature> entries, runtime::Properties metadata,
              runtime::Properties options);

  // After sharing.
  int64_t weight_bytes() const { return weight_bytes_; }

 private:
  struct StoredWeight {
    int index;
    uint64_t position;
  };

  bool is_late(Bytes contents) const { return late_file_ && contents.size() >= late_limit_; }
  bool holds(uint64_t position, Bytes contents) const;

  File& file_;
  ZipWriter zip_;
  File* late_file_;
  size_t late_limit_;
  std::optional<ZipWriter> late_zip_;
  runtime::Manifest manifest_;
  std::multimap<std::pair<size_t, size_t>, StoredWeight> weights_;  // by size and hash
  int64_t weight_bytes_ = 0;
};

}  // namespace tilery::driver
