#include "driver/artifact_writer.h"

#include <algorithm>
#include <cstring>

#include "runtime/artifact.h"
#include "runtime/late_weights.h"
#include "runtime/placement.h"
#include "support/crc32.h"
#include "support/lists.h"
#include "support/version.h"

namespace tilery::driver {

ArtifactWriter::ArtifactWriter(File& file, File* late_file, size_t late_limit)
    : file_(file), zip_(file), late_file_(late_file), late_limit_(late_limit) {
  if (late_file)
    late_zip_.emplace(*late_file).add(runtime::kWeightsVersionMember, bytes_of(runtime::kWeightsVersion));
}

int ArtifactWriter::add_weight(Bytes contents) {
  const std::pair key(contents.size(), std::hash<std::string_view>()(text_of(contents)));
  for (auto [candidate, end] = weights_.equal_range(key); candidate != end; ++candidate) {
    if (holds(candidate->second.position, contents)) return candidate->second.index;
  }
  const auto index = static_cast<int>(manifest_.weight_count++);
  if (is_late(contents))
    manifest_.late_weights.push_back({static_cast<size_t>(index), contents.size(), crc32_of(contents)});
  const uint64_t position = is_late(contents) ? late_zip_->add(runtime::late_weight_name(index), contents)
                                              : zip_.add(runtime::weight_member(index), contents);
  weights_.emplace(key, StoredWeight{index, position});
  weight_bytes_ += std::ssize(contents);
  return index;
}

// Earlier weights are gone from memory, so they are read back.
bool ArtifactWriter::holds(uint64_t position, Bytes contents) const {
  std::vector<std::byte> stored(std::min<size_t>(contents.size(), 1 << 20));
  for (size_t done = 0; done < contents.size(); done += stored.size()) {
    stored.resize(std::min(stored.size(), contents.size() - done));
    (is_late(contents) ? *late_file_ : file_).read_at(position + done, stored);
    if (std::memcmp(stored.data(), &contents[done], stored.size()) != 0) return false;
  }
  return true;
}

void ArtifactWriter::add_variant(runtime::Variant variant, const runtime::Plan& plan, Bytes shared_object,
                                 const runtime::Notes& notes, std::span<const runtime::GpuCode> gpu_codes) {
  const size_t index = manifest_.variants.size();
  manifest_.variants.push_back(std::move(variant));
  zip_.add(runtime::plan_member(index), bytes_of(serialize(plan)));
  zip_.add(runtime::code_member(index), shared_object);
  zip_.add(runtime::notes_member(index), bytes_of(serialize(notes)));
  for (size_t i = 0; i < gpu_code_count(plan); ++i)
    zip_.add(runtime::gpu_code_member(index, i), bytes_of(serialize(gpu_codes[i])));
}

void ArtifactWriter::add_libraries(const std::vector<std::string>& names) {
  for (const std::string& name : names) add_once(manifest_.libraries, name);
}

void ArtifactWriter::finish(std::vector<runtime::Signature> entries, runtime::Properties metadata,
                            runtime::Properties options) {
  manifest_.producer = std::string("tilery ") + version();
  manifest_.entries = std::move(entries);
  manifest_.metadata = std::move(metadata);
  manifest_.options = std::move(options);
  zip_.add(runtime::kManifestMember, bytes_of(serialize(manifest_)));
  zip_.finish();
  if (late_zip_) late_zip_->finish();
}

}  // namespace tilery::driver
