#include "driver/artifact_writer.h"

#include <algorithm>
#include <cstring>

#include "runtime/artifact.h"
#include "support/version.h"

namespace tilery::driver {

int ArtifactWriter::add_weight(Bytes contents) {
  const std::pair key(contents.size(), std::hash<std::string_view>()(text_of(contents)));
  for (auto [candidate, end] = weights_.equal_range(key); candidate != end; ++candidate) {
    if (holds(candidate->second.position, contents)) return candidate->second.index;
  }
  const auto index = static_cast<int>(manifest_.weight_count++);
  weights_.emplace(key, StoredWeight{index, zip_.add(runtime::weight_member(index), contents)});
  weight_bytes_ += std::ssize(contents);
  return index;
}

// Earlier weights are gone from memory, so they are read back.
bool ArtifactWriter::holds(uint64_t position, Bytes contents) const {
  std::vector<std::byte> stored(std::min<size_t>(contents.size(), 1 << 20));
  for (size_t done = 0; done < contents.size(); done += stored.size()) {
    stored.resize(std::min(stored.size(), contents.size() - done));
    file_.read_at(position + done, stored);
    if (std::memcmp(stored.data(), &contents[done], stored.size()) != 0) return false;
  }
  return true;
}

void ArtifactWriter::add_variant(runtime::Variant variant, const runtime::Plan& plan, Bytes shared_object) {
  const size_t index = manifest_.variants.size();
  manifest_.variants.push_back(std::move(variant));
  zip_.add(runtime::plan_member(index), bytes_of(serialize(plan)));
  zip_.add(runtime::code_member(index), shared_object);
}

void ArtifactWriter::finish(std::vector<runtime::Signature> entries, runtime::Properties metadata,
                            runtime::Properties options) {
  manifest_.producer = std::string("tilery ") + version();
  manifest_.entries = std::move(entries);
  manifest_.metadata = std::move(metadata);
  manifest_.options = std::move(options);
  zip_.add(runtime::kManifestMember, bytes_of(serialize(manifest_)));
  zip_.finish();
}

}  // namespace tilery::driver
