// The register tile is only fast while LLVM keeps every accumulator in a register.
#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include "backend/cpu/rules.h"
#include "common/functions.h"
#include "common/targets.h"
#include "llvm/compile.h"
#include "loop/lower/lower.h"

namespace tilery::test {
namespace {

using Lines = std::vector<std::string>;

// The basic blocks that jump back to their own label.
std::vector<Lines> innermost_loops(const std::string& assembly) {
  std::vector<Lines> loops;
  std::istringstream stream(assembly);
  std::string label;
  Lines block;
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(".LBB")) {
      label = line.substr(0, line.find(':'));
      block.clear();
      continue;
    }
    block.push_back(line);
    if (!label.empty() && line.ends_with(label)) loops.push_back(block);
  }
  return loops;
}

int count(const Lines& lines, std::initializer_list<std::string_view> words) {
  return static_cast<int>(std::ranges::count_if(lines, [&](const std::string& line) {
    return std::ranges::any_of(words,
                               [&](std::string_view word) { return line.find(word) != std::string::npos; });
  }));
}

struct Case {
  const char* target;
  const char* vector_register;
  int least_multiply_adds = 12;
  int shared_panel_bytes = 0;
};

TEST(TileAssembly, InnerLoopsAreVectorMultiplyAddsWithNoSpills) {
  const Expr rows = expr::dimension("rows");
  for (const Case& c :
       {Case{"llvm -mcpu=haswell", "%ymm"}, Case{"llvm -mcpu=znver3", "%ymm"},
        Case{"llvm -mcpu=x86-64-v3", "%ymm", 10, 64}, Case{"llvm -mcpu=skylake-avx512", "%zmm"},
        Case{"llvm -mcpu=znver4", "%zmm"}, Case{"llvm -mcpu=x86-64-v4", "%zmm", 12, 64},
        Case{"llvm -mcpu=neoverse-n1", ".4s"}, Case{"llvm -mtriple=aarch64-linux-gnu", ".4s", 12, 64},
        Case{"aws/cpu/graviton3", "/m, z"}, Case{"llvm -mcpu=a64fx -vector-width=512", "/m, z"},
        Case{"llvm -mtriple=riscv64-linux-gnu -mattr=+v", ".vf\tv"},
        Case{"llvm -mtriple=riscv64-linux-gnu -mattr=+v,+zvl256b", ".vf\tv"}}) {
    target::CpuTarget target = cpu_named(c.target);
    target.hardware.shared_panel_bytes = c.shared_panel_bytes;
    for (const Function& function :
         {with_constants(dense(128, 1536, 384), {1}), with_constants(dense(rows, 768, 3072), {1}),
          convolution({1, 28, 28, 128}, 128, {3, 1, 1}), convolution({1, 14, 14, 512}, 512, {3, 2, 1})}) {
      const loop::Function scheduled = cpu::schedule_for_cpu(function, target.hardware).function();
      const std::string assembly = native::compile_to_assembly(loop::lower(scheduled).function, target.cpu);
      int most_multiply_adds = 0;
      for (const Lines& loop : innermost_loops(assembly)) {
        const int multiply_adds = count(loop, {"vfmadd", "fmla", "fmad\t", "vfmacc", "fmadd.s"});
        if (multiply_adds == 0) continue;
        most_multiply_adds = std::max(most_multiply_adds, multiply_adds);
        SCOPED_TRACE(testing::Message() << c.target << "\n" << testing::PrintToString(loop));
        EXPECT_EQ(count(loop, {"(%rsp", "[sp", "[x29", "(sp)", "Spill", "Reload"}), 0);
        EXPECT_GE(count(loop, {c.vector_register}), multiply_adds);
      }
      EXPECT_GE(most_multiply_adds, c.least_multiply_adds) << c.target;
    }
  }
}

}  // namespace
}  // namespace tilery::test
