// The header of NumPy's file format for one array.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/dtype.h"

namespace tilery::cli {

struct NpyHeader {
  DType dtype;
  std::vector<int64_t> shape;
  bool big_endian = false;
  bool fortran_order = false;
  size_t size = 0;  // of the header; the elements follow
};

NpyHeader parse_npy_header(Bytes file);
std::string make_npy_header(DType dtype, std::span<const int64_t> shape);

}  // namespace tilery::cli
