// What LLVM knows about CPUs. Like the folder's other public headers, this includes nothing of LLVM.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace tilery::native {

// What to generate code for.
struct Cpu {
  std::string triple;
  std::string name;                   // decides instruction scheduling only
  std::vector<std::string> features;  // all that the code may use, beyond the architecture's baseline
  int vector_bits = 0;                // the length of SVE's vectors, or the least of RISC-V's
  bool fuses_multiply_adds = true;    // where it has an instruction for that
  bool is_freestanding = false;       // no runtime loads the code, so it may use all that `name` has

  bool operator==(const Cpu&) const = default;
};

int llvm_major_version();
std::string host_triple();
std::string host_cpu_name();

// "x86_64", "aarch64", "arm" (for Thumb too), "riscv64", ..., or "unknown".
std::string architecture_of(const std::string& triple);
// Whether programs there are linked to a C library as on a desktop Linux, which rules out Android.
bool is_plain_linux(const std::string& triple);

bool uses_elf(const std::string& triple);
// The architectures that this LLVM can generate code for, under their names in a triple.
std::vector<std::string> back_ends();
bool has_back_end(const std::string& triple);

// The rest throw Unsupported if the triple has no back end.
std::vector<std::string> cpu_names(const std::string& triple);
std::vector<std::string> feature_names(const std::string& triple);
// The CPU that has only what the architecture guarantees.
std::string baseline_cpu(const std::string& triple);

// The features of a CPU after `changes` such as "+avx2" and "-fma", with all that they imply, in alphabetical
// order. Every name must be a known one: LLVM prints a warning, or aborts, on others.
std::vector<std::string> features_of(const std::string& triple, const std::string& cpu,
                                     std::span<const std::string> changes);

}  // namespace tilery::native
