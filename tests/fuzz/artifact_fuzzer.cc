// An artifact, parsed and validated but never loaded. An input is a whole file, or else members that are
// packed here with the right checksums: each is kSeparator, a name, a line break and the contents.
#include "fuzz/harness.h"
#include "runtime/artifact.h"
#include "runtime/profile/notes.h"
#include "runtime/vta/program.h"
#include "support/zip_writer.h"

namespace tilery::fuzz {
namespace {

using namespace runtime;

constexpr std::string_view kSeparator = "\n--member ";

void pack_members(std::string_view rest, File& file) {
  ZipWriter zip(file);
  while (!rest.empty()) {
    rest.remove_prefix(kSeparator.size());
    const std::string_view member = rest.substr(0, rest.find(kSeparator));
    const std::string_view name = member.substr(0, member.find('\n'));
    zip.add(name, bytes_of(member.substr(std::min(name.size() + 1, member.size()))));
    rest.remove_prefix(member.size());
  }
  zip.finish();
}

void read_variant(const Artifact& artifact, size_t variant) {
  disassemble(artifact.plan(variant), artifact.manifest().entries);
  may_refuse([&] { parse_notes(artifact.notes(variant), artifact.plan(variant)); });
  for (const GpuCode& code : artifact.gpu_codes(variant)) {
    if (code.kind != "vta") continue;
    for (const GpuImage& image : code.images) disassemble(vta::parse_image(bytes_of(image.contents)).program);
  }
}

}  // namespace

void try_input(std::string_view input) {
  File file = File::in_memory("artifact");
  if (input.starts_with(kSeparator)) {
    pack_members(input, file);
  } else {
    file.write(bytes_of(input));
  }
  const Artifact artifact(file);
  for (size_t i = 0; i < artifact.manifest().variants.size(); ++i) read_variant(artifact, i);
  artifact.verify_weights();
}

}  // namespace tilery::fuzz
