// Between the public headers and the compiler.
#pragma once

#include <filesystem>

#include "graph/value.h"
#include "support/error.h"
#include "tilery/te.hpp"

namespace tilery::api {

Error to_public(const tilery::Error& error);
tilery::Error to_internal(const Error& error);

// Every public function runs its body in this.
template <class Body>
auto guarded(const Body& body) {
  try {
    return body();
  } catch (const tilery::Error& error) {
    throw to_public(error);
  } catch (const std::filesystem::filesystem_error& error) {
    throw to_public(invalid_input("{}", error.what()));
  }
}

// These check what they are given.
DType parse_dtype(const std::string& name);
graph::Value to_value(Constant constant);

}  // namespace tilery::api
