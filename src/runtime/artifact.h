#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>

#include "runtime/bytecode.h"
#include "runtime/gpu/code.h"
#include "runtime/manifest.h"
#include "support/file.h"
#include "support/mapped_file.h"
#include "support/zip_reader.h"

namespace tilery::runtime {

// The names of an artifact's members.
inline constexpr std::string_view kManifestMember = "manifest.json";
// A library that was compiled ahead of time has an artifact in this section, whose code is the library.
inline constexpr std::string_view kArtifactSection = ".tilery.artifact";
std::string plan_member(size_t variant);
std::string code_member(size_t variant);
std::string gpu_code_member(size_t variant, size_t code);
std::string notes_member(size_t variant);
std::string weight_member(size_t weight);

// A mapped .tly file whose manifest, plans and code match their checksums. Opening one runs none of its code,
// and works on any CPU.
class Artifact {
 public:
  explicit Artifact(const File& file);
  explicit Artifact(const std::filesystem::path& path) : Artifact(File::open(path)) {}
  // Takes a copy.
  static Artifact from_bytes(Bytes bytes);

  Bytes bytes() const { return mapping_.bytes(); }
  const Manifest& manifest() const { return manifest_; }
  const Plan& plan(size_t variant) const { return plans_[variant]; }
  Bytes code(size_t variant) const { return code_[variant]; }
  // By VirtualDevice::code.
  const std::vector<GpuCode>& gpu_codes(size_t variant) const { return gpu_codes_[variant]; }
  // For the profiler; see runtime/profile/notes.h. Nothing reads or checks them until this is called.
  Bytes notes(size_t variant) const;
  // Those that are bound late are empty.
  const std::vector<Bytes>& weights() const { return weights_; }

  // Reads every weight, which is why opening does not do it.
  void verify_weights() const;

  // The variant with that name or number, or with none the first that the CPU can run. Throws Unsupported,
  // naming what the CPU lacks, if it cannot run it.
  size_t choose_variant(std::string_view wanted, const InstructionSet& offered) const;

 private:
  void read();
  size_t variant_named(std::string_view name) const;
  const ZipMember& member(std::string_view name) const;
  Bytes verified(std::string_view name) const;

  MappedFile mapping_;
  std::unordered_map<std::string_view, ZipMember> members_;
  Manifest manifest_;
  std::vector<Plan> plans_;
  std::vector<Bytes> code_;
  std::vector<std::vector<GpuCode>> gpu_codes_;
  std::vector<Bytes> weights_;
};

}  // namespace tilery::runtime
