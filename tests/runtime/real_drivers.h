// For tests on the installed OpenCL and Vulkan drivers, which may run on the CPU.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

namespace tilery::runtime {

// For a fixture's SetUp. Without the driver the test is skipped, or fails under `make test ALL=1`.
inline void skip_without_driver(const std::string& problem) {
  const char* is_strict = std::getenv("TILERY_FAIL_ON_SKIP");
  if (is_strict && *is_strict) FAIL() << problem;
  GTEST_SKIP() << problem;
}

}  // namespace tilery::runtime
