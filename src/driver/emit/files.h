// The texts that `emit` writes.
#pragma once

#include <map>

#include "driver/standalone.h"

namespace tilery::driver {

// By their paths within the folder.
using Files = std::map<std::string, std::string>;

inline constexpr int kStandaloneVersion = 1;

// A macro of the model's header.
std::string macro_name(const StandaloneModel& model, std::string_view suffix);
std::string header_of(const StandaloneModel& model);
std::string manifest_of(const StandaloneModel& model);
// A program that checks the C against what the model computes here, and what runs it under QEMU.
Files example_of(const StandaloneModel& model, const ModelSource& source, CompileOptions options,
                 std::vector<std::string>& warnings);

}  // namespace tilery::driver
