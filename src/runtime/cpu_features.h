// The instruction set extensions that the loader can test for, under LLVM's names. Generated code may use
// no others.
#pragma once

#include <string_view>
#include <vector>

namespace tilery::runtime {

// "x86_64" or "aarch64"; "unknown" elsewhere.
std::string_view host_architecture();

// Empty for an unknown architecture.
std::vector<std::string_view> testable_features(std::string_view architecture);

// Whether this CPU has the feature and the operating system has enabled it. False for an unknown name.
bool host_has_feature(std::string_view name);

}  // namespace tilery::runtime
