// What every fuzzer asks of its parser: that it accepts the input, or blames it.
#pragma once

#include <cstdint>
#include <string_view>

#include "support/error.h"

namespace tilery::fuzz {

// Each fuzzer defines it. Any exception but an Error that blames the input is a finding.
void try_input(std::string_view input);

// For what must hold of whatever was accepted. Unlike a refusal, a failure here is a finding.
template <class Check>
void must_pass(Check check) {
  try {
    TILERY_ASSERT(check());
  } catch (const Error& error) {
    throw internal_error("an accepted input fails its check: {}", error.what());
  }
}

template <class Parse>
void may_refuse(Parse parse) {
  try {
    parse();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
  }
}

}  // namespace tilery::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tilery::fuzz;
  may_refuse([&] { try_input({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
