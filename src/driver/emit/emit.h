// The files of `tilery compile --emit`.
#pragma once

#include "driver/standalone.h"

namespace tilery::driver {

enum class EmitKind { Shared, Static, C };

// "shared", "static" or "c"
EmitKind parse_emit_kind(std::string_view name);

// Writes nothing until all is compiled, and then each file whole. Other files in the folder stay.
Report emit(const ModelSource& source, const CompileOptions& options, EmitKind kind,
            StandaloneRequest request, const std::filesystem::path& folder);

}  // namespace tilery::driver
