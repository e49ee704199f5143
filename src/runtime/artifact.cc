#include "runtime/artifact.h"

#include "runtime/placement.h"
#include "support/crc32.h"
#include "support/elf.h"
#include "support/error.h"
#include "support/suggest.h"
#include "support/text.h"
#include "support/zip_format.h"

namespace tilery::runtime {

std::string plan_member(size_t variant) { return fmt::format("variants/{}/plan.bin", variant); }
std::string code_member(size_t variant) { return fmt::format("variants/{}/code.so", variant); }
std::string gpu_code_member(size_t variant, size_t code) {
  return fmt::format("variants/{}/gpu-{}.bin", variant, code);
}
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
  const bool is_library = is_elf(bytes());
  const std::optional<Bytes> archive = is_library ? find_elf_section(bytes(), kArtifactSection) : bytes();
  if (!archive) throw invalid_model("it is native code, but no library from --emit shared");
  for (const ZipMember& member : read_zip(*archive)) members_.emplace(member.name, member);
  manifest_ = parse_manifest(text_of(verified(kManifestMember)));
  for (size_t i = 0; i < manifest_.variants.size(); ++i) {
    plans_.push_back(parse_plan(verified(plan_member(i))));
    validate(plans_.back(), manifest_);
    code_.push_back(is_library ? bytes() : verified(code_member(i)));
    std::vector<GpuCode>& codes = gpu_codes_.emplace_back();
    for (const size_t count = gpu_code_count(plans_.back()); codes.size() < count;)
      codes.push_back(parse_gpu_code(verified(gpu_code_member(i, codes.size()))));
    validate_placement(plans_.back(), codes);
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

size_t Artifact::variant_named(std::string_view name) const {
  std::vector<std::string> names;
  for (const Variant& variant : manifest_.variants) {
    if (name == variant.name || name == std::to_string(names.size())) return names.size();
    names.push_back(variant.name);
  }
  throw invalid_input("the artifact has no variant '{}', only {}{}", name, comma_list(names, in_quotes),
                      suggestion(name, names));
}

size_t Artifact::choose_variant(std::string_view wanted, const InstructionSet& offered) const {
  const size_t first = wanted.empty() ? 0 : variant_named(wanted);
  const size_t end = wanted.empty() ? manifest_.variants.size() : first + 1;
  std::string obstacles;
  for (size_t i = first; i < end; ++i) {
    const Variant& variant = manifest_.variants[i];
    const std::string obstacle = obstacle_to(variant.needs, offered);
    if (obstacle.empty()) return i;
    obstacles += fmt::format("{}the code for '{}' cannot run here: {}", i == first ? "" : "\n", variant.name,
                             obstacle);
  }
  throw unsupported("{}", obstacles);
}

}  // namespace tilery::runtime
