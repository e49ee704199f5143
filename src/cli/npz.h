// NumPy's archives of named arrays.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/tensor.h"
#include "support/file.h"

namespace tilery::cli {

struct NamedArray {
  std::string name;
  runtime::Tensor tensor;
};

// Takes compressed members, Fortran order and either byte order.
std::vector<NamedArray> read_npz(const std::filesystem::path& path);

// Of arrays with the same name, only the first is written.
void write_npz(File& file, const std::vector<NamedArray>& arrays);

}  // namespace tilery::cli
