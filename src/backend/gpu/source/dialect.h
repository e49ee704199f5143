// What differs between the GPU languages. A prelude gives them all the same names for types and functions, so
// a grid's body is the same text in each.
#pragma once

#include <string>
#include <vector>

#include "backend/source/expression_printer.h"
#include "support/dtype.h"

namespace tilery::gpu {

// What a grid's body takes from outside.
struct Interface {
  struct Array {
    std::string name;
    std::string_view type;
    bool is_written = false;  // of a buffer
    int64_t count = 0;        // of an array in shared memory
  };

  std::string name;
  int64_t threads;
  std::vector<Array> buffers;
  std::vector<std::string> scalars;  // of the type i64
  std::vector<Array> shared;
};

struct Dialect {
  std::string_view kind;
  std::string_view extension;
  std::string_view binary_extension;  // of one grid; empty if they are compiled together
  std::string_view prelude;
  // Makes a function of a body, in which `block_id` and `thread_id` are unsigned.
  std::string (*wrap)(const Interface& interface, const std::string& body);
  source::Language language;
  bool has_math_library;
  bool converts_float16;

  // Which lets them compile in parallel.
  bool compiles_grids_apart() const { return !binary_extension.empty(); }
};

const Dialect& dialect_of(std::string_view kind);

// A whole file, from the functions of some grids.
std::string file_of(const Dialect& dialect, const std::string& functions);

}  // namespace tilery::gpu
