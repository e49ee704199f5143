// A model that is compiled ahead of time, plan included, and so needs no runtime.
#pragma once

#include "driver/compile.h"
#include "driver/modules.h"
#include "plan/pools.h"
#include "target/system.h"

namespace tilery::driver {

struct StandaloneRequest {
  std::string name;  // leads every symbol
  // Each is tried in order. With none there is one, "ram" or "flash", that has no limit.
  std::vector<plan::Pool> pools;
  std::vector<plan::Pool> constant_pools;
  bool is_for_vm = false;  // too, as a shared library
};

struct StandaloneModel {
  struct Port {
    runtime::TensorInfo info;
    std::string field;  // an identifier that no other input, or no other output, has
    std::vector<int64_t> largest_shape;
    int64_t largest_bytes;
    bool has_fixed_shape;
  };

  std::string name;
  std::string target;  // as the user spelled it
  target::System system;
  // The code, which has the function NAME_invoke, and imports the constants.
  ModulePtr module;
  ModulePtr constants_module;
  std::vector<DType> constant_types;
  std::vector<runtime::Dimension> dimensions;
  std::vector<std::string> dimension_fields;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<plan::Pool> pools;
  std::vector<plan::Pool> constant_pools;
  std::vector<std::string> devices;    // the back ends whose handles the caller gives
  std::vector<std::string> libraries;  // shared ones that their code needs
  int64_t alignment = 0;
  int64_t live_bytes = 0;
  int64_t scratch_bytes = 0;
  std::vector<std::string> messages;       // for each status from 1
  std::vector<std::string> float_kernels;  // those that compute in floats
  bool has_integer_kernels = false;        // that requantise
  Report report;

  const std::vector<Module::Part>& constants() const { return constants_module->parts; }
};

// A name for `StandaloneRequest`, from any text.
std::string symbol_prefix_for(std::string_view text);

// The options have one target, which is a CPU.
StandaloneModel compile_standalone(const ModelSource& source, const CompileOptions& options,
                                   StandaloneRequest request);

}  // namespace tilery::driver
