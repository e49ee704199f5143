// What LLVM knows about CPUs. Like the folder's other public headers, this includes nothing of LLVM.
#pragma once

#include <string>
#include <vector>

namespace tilery::native {

struct Cpu {
  std::string triple;
  std::string name;                   // decides instruction scheduling only
  std::vector<std::string> features;  // all that the code may use, beyond the architecture's baseline
  bool operator==(const Cpu&) const = default;
};

Cpu host_cpu();

// The features of the CPU `name` after `changes` such as "+avx2" and "-fma", with all that they imply. An
// empty triple is the host's, and an empty name the architecture's baseline. Unknown names are InvalidInput
// errors.
Cpu find_cpu(const std::string& triple, const std::string& name, const std::vector<std::string>& changes);

// "x86_64", "aarch64", ...
std::string architecture_of(const std::string& triple);

}  // namespace tilery::native
