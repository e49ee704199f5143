#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "backend/vta/lower.h"
#include "backend/vta/micro_kernels.h"
#include "backend/vta/operators.h"
#include "backend/vta/rules.h"
#include "backend/vta/transfers.h"
#include "loop/builder.h"
#include "loop/interpreter.h"
#include "runtime/vta/loaded_program.h"
#include "runtime/vta/simulator/simulator.h"
#include "support/error.h"

namespace tilery::vta {
namespace {

using namespace runtime::vta;

int64_t between(std::mt19937& random, int64_t low, int64_t high) {
  return std::uniform_int_distribution(low, high)(random);
}

using Contents = std::multimap<int64_t, int64_t>;  // from SRAM to DRAM

Contents copied_by(const std::vector<Transfer>& transfers) {
  Contents contents;
  for (const Transfer& t : transfers) {
    encode({.opcode = Opcode::Load, .transfer = t}, Config());
    int64_t sram = t.sram_base;
    for (int64_t y = -t.y_pad[0]; y < t.y_size + t.y_pad[1]; ++y) {
      for (int64_t x = -t.x_pad[0]; x < t.x_size + t.x_pad[1]; ++x) {
        const bool is_inside = y >= 0 && y < t.y_size && x >= 0 && x < t.x_size;
        contents.emplace(sram++, is_inside ? t.dram_base + y * t.x_stride + x : Cell::kZero);
      }
    }
  }
  return contents;
}

TEST(VtaTransfers, CopyEachTileOfPaddedImagesOnce) {
  for (int seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const int64_t side = between(random, 1, 9), reach = seed % 4 == 0 ? 20 : 2,
                  gap = between(random, 0, 3) / 3;
    const int64_t top = between(random, -reach, side), bottom = between(random, top, side + reach);
    const int64_t left = between(random, -reach, side), right = between(random, left, side + reach);
    std::vector<Cell> cells;
    Contents expected;
    for (int64_t channel = 0, sram = 5; channel < 3; ++channel) {
      for (int64_t y = top; y <= bottom; ++y, sram += gap) {
        for (int64_t x = left; x <= right; ++x) {
          const bool is_inside = y >= 0 && y < side && x >= 0 && x < side;
          cells.push_back({sram++, is_inside ? (channel * side + y) * side + x : Cell::kZero});
          expected.emplace(cells.back().sram, cells.back().dram);
        }
      }
    }
    const std::vector<Transfer> transfers = cover(cells, Memory::Input);
    ASSERT_EQ(copied_by(transfers), expected) << seed;
    // Two rows show how wide the padding is, and then a channel takes one instruction.
    if (gap == 0 && reach == 2 && std::min(bottom, side - 1) > std::max<int64_t>(top, 0)) {
      EXPECT_LE(transfers.size(), 3U) << seed;
    }
  }
}

std::vector<MicroOp> steps_of(std::vector<MicroOp> steps, const std::vector<Loop>& loops) {
  for (const Loop& loop : loops) {
    const std::vector<MicroOp> inside = steps;
    for (int64_t i = 1; i < loop.extent; ++i) {
      for (const MicroOp& op : inside)
        steps.push_back({op.dst + i * loop.dst, op.src + i * loop.src, op.weight + i * loop.weight});
    }
  }
  return steps;
}

TEST(VtaMicroKernels, TakeEachStepOnceAndKeepWritesToATileApart) {
  const Config config{.log_uop_bytes = 6};
  for (int seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    std::vector<Loop> loops(between(random, 0, 6));
    int64_t tiles = 1;
    for (Loop& loop : loops) {
      loop = {between(random, 1, 4), between(random, 0, 1) * tiles, between(random, -1, 4),
              between(random, 0, 2)};
      if (loop.dst != 0) tiles *= loop.extent;
    }
    const MicroOp first{3, 100, 7};
    std::multiset<MicroOp> taken;
    for (const MicroKernel& kernel : fold(first, loops, config)) {
      ASSERT_LE(std::ssize(kernel.ops), config.depth(Memory::Uop));
      ASSERT_GE(std::min(kernel.outer.src, kernel.inner.src), 0);
      for (size_t i = 1; i < kernel.ops.size(); ++i) {
        ASSERT_NE(kernel.ops[i].dst, kernel.ops[i - 1].dst) << seed;
        ASSERT_TRUE(i < 2 || kernel.ops[i].dst != kernel.ops[i - 2].dst) << seed;
      }
      for (const MicroOp& step : steps_of(kernel.ops, {kernel.inner, kernel.outer})) taken.insert(step);
    }
    const std::vector<MicroOp> expected = steps_of({first}, loops);
    ASSERT_EQ(taken, std::multiset(expected.begin(), expected.end())) << seed;
  }
}

class VtaConvolution : public testing::Test {
 protected:
  VtaConvolution() {
    const PackedConv op{"conv", {{{3, 1, 1, 1, 1}, {3, 2, 1, 1, 0}}}, {11, 0, -100, 127, true}};
    const std::vector<TensorType> types{{DType::Int8, {1, 2, 5, 6, 1, 16}},
                                        {DType::Int8, {3, 2, 3, 3, 16, 16}},
                                        {DType::Int32, {1, 3, 1, 16}}};
    loop::Builder b("conv");
    std::vector<Buffer> buffers;
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    for (const TensorType& type : types) {
      buffers.push_back(b.input("input", type.dtype, type.shape));
      loop::Bytes& bytes = inputs_.emplace_back(graph::static_size_in_bytes(type).value_or(0));
      for (size_t i = 0; i < bytes.size(); i += size_in_bytes(type.dtype))
        bytes[i] = static_cast<std::byte>(random());
    }
    graph::Assertions assertions;
    const Buffer result = op.compute(b, buffers, op.infer(types, assertions));
    function_ = std::move(b).finish({result});
    expected_ =
        loop::interpret(function_, std::vector<std::span<const std::byte>>(inputs_.begin(), inputs_.end()))
            .at(0);
  }

  Program compile(const loop::Chooser& chooser = {}) const {
    return lower(schedule_for_vta(function_, target_, chooser).function(), target_);
  }

  loop::Bytes run(const Program& program, uint32_t seed = 0) const {
    Simulator simulator;
    simulator.set_seed(seed);
    std::vector<Region> regions;
    loop::Bytes result(expected_.size());
    for (const loop::Bytes& bytes : {inputs_[0], inputs_[1], inputs_[2], result}) {
      regions.push_back({simulator.allocate(std::ssize(bytes)), std::ssize(bytes)});
      simulator.write(regions.back().start, bytes);
    }
    LoadedProgram(simulator, {target_.config, program}, std::ssize(regions)).launch(regions);
    simulator.read(result, regions.back().start);
    return result;
  }

  target::VtaTarget target_{
      {.log_uop_bytes = 7, .log_input_bytes = 11, .log_weight_bytes = 13, .log_accumulator_bytes = 11}};
  loop::Function function_;
  std::vector<loop::Bytes> inputs_;
  loop::Bytes expected_;
};

TEST_F(VtaConvolution, EveryTilingThatTheTunerMayTryEqualsTheInterpreter) {
  size_t count = 1;
  for (size_t i = 0; i < count; ++i) {
    const Program program = compile([&](const std::string&, std::span<const loop::Option> options) {
      count = options.size();
      return i;
    });
    ASSERT_EQ(run(program, i), expected_) << i;
  }
  EXPECT_GT(count, 32U);
}

// Both ends go, so that the others stay paired as they were.
TEST_F(VtaConvolution, EveryTokenIsNeededAndItsRemovalIsDetected) {
  struct Queue {
    Unit sender;
    bool Instruction::* push;
    Unit receiver;
    bool Instruction::* pop;
  };
  const Program whole = compile();
  const auto having = [&](Unit unit, bool Instruction::* flag) {
    std::vector<size_t> numbers;
    for (size_t i = 0; i < whole.instructions.size(); ++i) {
      if (whole.instructions[i].unit() == unit && whole.instructions[i].*flag) numbers.push_back(i);
    }
    return numbers;
  };
  for (const Queue& queue :
       {Queue{Unit::Load, &Instruction::push_next, Unit::Compute, &Instruction::pop_prev},
        Queue{Unit::Compute, &Instruction::push_prev, Unit::Load, &Instruction::pop_next},
        Queue{Unit::Compute, &Instruction::push_next, Unit::Store, &Instruction::pop_prev},
        Queue{Unit::Store, &Instruction::push_prev, Unit::Compute, &Instruction::pop_next}}) {
    const std::vector<size_t> pushes = having(queue.sender, queue.push),
                              pops = having(queue.receiver, queue.pop);
    ASSERT_EQ(pushes.size(), pops.size());
    ASSERT_GT(pushes.size(), 1U);
    for (size_t token = 0; token < pushes.size(); ++token) {
      Program program = whole;
      program.instructions[pushes[token]].*queue.push = false;
      EXPECT_THAT([&] { run(program); }, testing::ThrowsMessage<Error>(testing::HasSubstr("deadlock")));
      program.instructions[pops[token]].*queue.pop = false;
      EXPECT_THAT([&] { run(program); }, testing::ThrowsMessage<Error>(testing::HasSubstr("hazard")))
          << pops[token];
    }
  }
}

}  // namespace
}  // namespace tilery::vta
