#include "runtime/artifact.h"

#include <algorithm>

#include "runtime/cpu_features.h"
#include "support/crc32.h"
#include "support/error.h"
#include "support/text.h"
#include "support/zip_format.h"

namespace tilery::runtime {
namespace {

// Empty if this CPU can run the variant.
std::string obstacle_to(const Variant& variant) {
  if (variant.architecture != host_architecture()) {
    return fmt::format("it is for {}, and this machine is {}", variant.architecture, host_architecture());
  }
  const auto testable = testable_features(variant.architecture);
  std::vector<std::string_view> missing;
  for (const std::string& feature : variant.features) {
    if (std::ranges::count(testable, feature) == 0) {
      return fmt::format("it needs the CPU feature '{}', which this runtime does not know", feature);
    }
    if (!host_has_feature(feature)) missing.emplace_back(feature);
  }
  if (missing.empty()) return "";
  return "this CPU lacks " + comma_list(missing, [](std::string_view name) { return name; });
}

}  // namespace

std::string plan_member(size_t variant) { return fmt::format("variants/{}/plan.bin", variant); }
std::string code_member(size_t variant) { return fmt::format("variants/{}/code.so", variant); }
std::string notes_member(size_t variant) { return fmt::format("variants/{}/notes.bin", variant); }
std::string weight_member(size_t weight) { return fmt::format("weights/{}", weight); }

Artifact::Artifact(const File& file) : mapping_(file) {
  try {
    read();
  } catch (const Error& error) {
    const bool is_broken = error.kind() == ErrorKind::InvalidModel;
    throw error.within(
        fmt::format("'{}'{}", file.name(), is_broken ? " is not a valid Tilery artifact" : ""));
  }
}

Artifact Artifact::from_bytes(Bytes bytes) {
  File file = File::in_memory("<memory>");
  file.write(bytes);
  return Artifact(file);
}

void Artifact::read() {
  for (const ZipMember& member : read_zip(bytes())) members_.emplace(member.name, member);
  manifest_ = parse_manifest(text_of(verified(kManifestMember)));
  for (size_t i = 0; i < manifest_.variants.size(); ++i) {
    plans_.push_back(parse_plan(verified(plan_member(i))));
    validate(plans_.back(), manifest_);
    code_.push_back(verified(code_member(i)));
  }
  auto late = manifest_.late_weights.begin();
  for (size_t i = 0; i < manifest_.weight_count; ++i) {
    const bool is_late = late != manifest_.late_weights.end() && late->index == i;
    weights_.push_back(is_late ? Bytes() : member(weight_member(i)).stored);
    if (is_late) ++late;
  }
  if (late != manifest_.late_weights.end()) throw invalid_model("its late weights are out of order");
}

const ZipMember& Artifact::member(std::string_view name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) throw invalid_model("it has no {}", name);
  const ZipMember& member = found->second;
  if (member.method != zip::kStored) throw invalid_model("{} is compressed", name);
  if (member.size != member.stored.size()) throw invalid_model("{} has the wrong size", name);
  return member;
}

Bytes Artifact::verified(std::string_view name) const {
  const ZipMember& found = member(name);
  if (crc32_of(found.stored) != found.crc)
    throw invalid_model("{} is corrupt: its checksum does not match", name);
  return found.stored;
}

Bytes Artifact::notes(size_t variant) const {
  if (!members_.contains(notes_member(variant)))
    throw unsupported("the artifact has no notes for the profiler; compile the model again");
  return verified(notes_member(variant));
}

void Artifact::verify_weights() const {
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (!weights_[i].empty()) verified(weight_member(i));
  }
}

size_t Artifact::best_variant() const {
  std::string obstacle;
  for (size_t i = 0; i < manifest_.variants.size(); ++i) {
    obstacle = obstacle_to(manifest_.variants[i]);
    if (obstacle.empty()) return i;
  }
  throw unsupported("the artifact, compiled for '{}', cannot run here: {}", manifest_.variants.back().target,
                    obstacle);
}

}  // namespace tilery::runtime
