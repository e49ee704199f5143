// Programs that run through the device and the driver to the simulator.

#include <random>
#include <set>

#include "runtime/vta/debug.h"
#include "runtime/vta/device.h"
#include "runtime/vta/memory.h"
#include "runtime/vta/simulator/simulator.h"
#include "vta_programs.h"

namespace tilery::runtime::vta {
namespace {

using enum Memory;
using Values = std::vector<int8_t>;

Values random_values(int64_t count, uint32_t seed) {
  std::mt19937 random(seed);
  Values values(count);
  for (int8_t& value : values) value = static_cast<int8_t>(random());
  return values;
}

// The simulator, behind caches that it counts the barriers of.
class Board final : public Driver {
 public:
  std::string name() const override { return "board"; }
  int64_t memory_bytes() const override { return simulator.memory_bytes(); }
  Address allocate(int64_t bytes) override {
    ++allocations;
    return simulator.allocate(bytes);
  }
  void release(Address start) noexcept override {
    --allocations;
    simulator.release(start);
  }
  void write(Address to, Bytes from) override { simulator.write(to, from); }
  void read(std::span<std::byte> to, Address from) override { simulator.read(to, from); }
  void flush(Address, int64_t) override { ++flushes; }
  void invalidate(Address, int64_t) override { ++invalidations; }
  Counters run(const Config& config, Address instructions, int64_t count) override {
    return simulator.run(config, instructions, count);
  }

  Simulator simulator;
  int allocations = 0;
  int flushes = 0;
  int invalidations = 0;
};

class VtaSimulator : public testing::Test {
 protected:
  void TearDown() override {
    debug_flags() = 0;
    EXPECT_EQ(board.allocations, 0);
  }

  // Gives the last buffer. Each starts `offset` bytes into an allocation.
  Values run(const Program& program, std::vector<Values> buffers, size_t offset = 0) {
    const GpuCode code{.kind = "vta",
                       .images = {{serialize(program, config)}},
                       .grids = {{.name = "kernel", .buffer_count = std::ssize(buffers)}}};
    const auto loaded = device.load(code);
    std::vector<std::shared_ptr<std::byte>> memory;
    std::vector<void*> addresses;
    for (const Values& values : buffers) {
      std::byte* address =
          memory.emplace_back(device.allocate(offset + values.size(), kGlobalScope)).get() + offset;
      device.upload(address, reinterpret_cast<const std::byte*>(values.data()), values.size());
      addresses.push_back(address);
    }
    const auto stream = device.new_stream();
    seconds = stream->time([&] { stream->launch(*loaded, 0, 1, addresses, {}); });
    Values& last = buffers.back();
    device.download(reinterpret_cast<std::byte*>(last.data()), static_cast<std::byte*>(addresses.back()),
                    last.size());
    return last;
  }

  // For `product`, and then what it should give.
  std::pair<std::vector<Values>, Values> factors(int64_t rows, int64_t depth) const {
    const int64_t batch = config.batch(), block = config.block();
    const Values x = random_values(rows * depth * batch * block, 1),
                 w = random_values(depth * block * block, 2);
    Values y(rows * batch * block);
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      const int64_t row = i / (batch * block), b = i / block % batch, j = i % block;
      int64_t sum = 0;
      for (int64_t d = 0; d < depth; ++d) {
        for (int64_t k = 0; k < block; ++k)
          sum += int64_t{x[((row * depth + d) * batch + b) * block + k]} * w[(d * block + j) * block + k];
      }
      y[i] = static_cast<int8_t>(sum);
    }
    return {{x, w, Values(y.size())}, y};
  }

  // Loads `sums` and runs `body` on them. The first tile comes back whole, a byte at a time.
  std::vector<int32_t> first_sums(const std::vector<int32_t>& sums, const std::vector<Instruction>& body) {
    Program program{.micro_ops = {{0, 1, 0}}};
    add(program, load(Uop, 0, 0, 1));
    add(program, load(Accumulator, 0, 0, std::ssize(sums) / 16), 0);
    for (const Instruction& instruction : body) add(program, instruction, 1);
    for (int64_t byte = 0; byte < 4; ++byte) {
      add(program, store(0, byte, 1), 2);
      add(program, alu({false, 0, 1, {1}, {1}, AluOp::ShiftRight, true, 8}));
    }
    add(program, finish());
    const auto* bytes = reinterpret_cast<const int8_t*>(sums.data());
    debug_flags() = static_cast<uint32_t>(DebugFlag::ForceSerial);
    const Values planes =
        run(program, {Values(bytes, bytes + 4 * sums.size()), Values(256, -128), Values(64)});
    std::vector<int32_t> result(16);
    for (size_t i = 0; i < planes.size(); ++i)
      result[i % 16] |= static_cast<uint8_t>(planes[i]) << i / 16 * 8;
    return result;
  }

  void run_alone(std::vector<Instruction> instructions, int64_t buffer = 0) {
    Program program{.micro_ops = {{1, 2, 3}}};
    add(program, load(Uop, 0, 0, 1));
    for (const Instruction& instruction : instructions) add(program, instruction, buffer);
    if (instructions.back().opcode != Opcode::Finish) add(program, finish());
    run(program, {Values(1024)});
  }

  Config config;
  Board board;
  Accelerator device{board};
  double seconds = 0;
};

TEST_F(VtaSimulator, MultipliesOnEveryDesignInEveryOrder) {
  for (const char* model :
       {"sim_1x16_i8w8a32_15_15_18_17", "sim_2x16_i8w8a32_15_15_18_17", "sim_1x32_i8w8a32_15_15_18_17",
        "sim_4x8_i8w8a32_3_8_8_8", "sim_1x4_i8w8a32_8_8_8_8", "sim_1x128_i8w8a32_8_10_16_10"}) {
    config = config_of_model(model);
    const auto [buffers, expected] = factors(7, 3);
    for (uint32_t seed = 0; seed < 40; ++seed) {
      board.simulator.set_seed(seed);
      // Every other time, the larger tiles are not aligned.
      ASSERT_EQ(run(product(7, 3), buffers, seed % 2 * kGpuAlignment), expected)
          << model << ", seed " << seed;
    }
  }
}

TEST_F(VtaSimulator, TheSeedChoosesTheOrder) {
  // A load races with a store in DRAM, where nothing checks.
  Program program;
  add(program, load(Accumulator8, 0, 0, 1, kPushNext), 0);
  add(program, store(0, 1, 1, kPopPrev), 0);
  add(program, load(Accumulator8, 1, 1, 1, kPushNext), 0);
  add(program, store(1, 0, 1, kPopPrev | kPushPrev), 1);
  add(program, finish(kPopNext));
  Values before(32, 1);
  std::fill_n(before.begin(), 16, 2);
  std::set<int> outcomes;
  for (uint32_t seed = 0; seed < 20; ++seed) {
    board.simulator.set_seed(seed);
    const Values result = run(program, {before, Values(16)});
    EXPECT_EQ(run(program, {before, Values(16)}), result);
    outcomes.insert(result[0]);
  }
  EXPECT_EQ(outcomes, (std::set{1, 2}));
}

TEST_F(VtaSimulator, PadsStridesAndWidens) {
  Program program{.micro_ops = {{}}};
  add(program, load(Uop, 0, 0, 1));
  add(program, {.opcode = Opcode::Load, .transfer = {Accumulator8, 0, 1, 2, 3, 5, {1, 2}, {2, 0}}}, 0);
  add(program, alu({false, 0, 1, {5, 5}, {5, 1}, AluOp::ShiftRight, true, 4}, kPushNext));
  add(program, with({.opcode = Opcode::Store, .transfer = {Output, 0, 2, 5, 5, 6}}, kPopPrev | kPushPrev), 1);
  add(program, finish(kPopNext));
  const Values from = random_values(9L * 16, 3);
  Values expected(31L * 16, 99);
  for (int y = 0; y < 5; ++y) {
    for (int x = 0; x < 5; ++x) {
      const bool is_inside = y >= 1 && y < 3 && x >= 2;
      for (int lane = 0; lane < 16; ++lane) {
        expected[(2 + y * 6 + x) * 16 + lane] =
            static_cast<int8_t>(is_inside ? from[(1 + (y - 1) * 5 + x - 2) * 16 + lane] >> 4 : 0);
      }
    }
  }
  EXPECT_EQ(run(program, {from, Values(expected.size(), 99)}), expected);
}

TEST_F(VtaSimulator, ComputesInTheAlu) {
  const std::vector<int32_t> x{0,         1,     -1, 7,  -7,  1000, -1000, INT32_MAX,
                               INT32_MIN, 65536, 3,  -3, 255, 256,  -129,  12345};
  const std::vector<int32_t> y{0, -31, 31, 1, 1, -3, -3, 1, -1, 16, -30, 2, 4, -8, 7, -20};
  const auto reference = [](AluOp op, int64_t a, int64_t b) {
    const int64_t shifted = b < 0 ? a * (int64_t{1} << -b) : a >> b;
    return static_cast<int32_t>(
        std::array{std::min(a, b), std::max(a, b), a + b, shifted, a * b}[static_cast<size_t>(op)]);
  };
  std::vector<int32_t> both = x;
  both.insert(both.end(), y.begin(), y.end());
  for (const AluOp op : {AluOp::Min, AluOp::Max, AluOp::Add, AluOp::ShiftRight, AluOp::Mul}) {
    // The ALU ignores `reset`.
    const auto by_lane = first_sums(both, {alu({true, 0, 1, {1}, {1}, op})});
    const auto by_immediate = first_sums(both, {alu({false, 0, 1, {1}, {1}, op, true, -5})});
    for (size_t i = 0; i < x.size(); ++i) {
      EXPECT_EQ(by_lane[i], reference(op, x[i], y[i])) << static_cast<int>(op) << ", lane " << i;
      EXPECT_EQ(by_immediate[i], reference(op, x[i], -5)) << static_cast<int>(op) << ", lane " << i;
    }
  }
}

TEST_F(VtaSimulator, SumsWrapAt32Bits) {
  // Each of the six steps adds sixteen times -128 squared.
  const auto sums = first_sums(std::vector(16, INT32_MAX),
                               {load(Input, 1, 0, 1), load(Weight, 0, 0, 1), gemm({false, 0, 1, {2}, {3}})});
  EXPECT_THAT(sums, testing::Each(INT32_MIN + 6 * 16 * 16384 - 1));
}

TEST_F(VtaSimulator, BuffersStartWithJunkAndThenPersist) {
  Program peek, fill;
  add(peek, store(5, 0, 1, kPushPrev), 0);
  add(peek, finish(kPopNext));
  add(fill, load(Accumulator8, 5, 0, 1), 0);
  add(fill, finish());
  const Values junk = run(peek, {Values(16)});
  EXPECT_GT(std::set(junk.begin(), junk.end()).size(), 8);
  run(fill, {Values(16, 42)});
  EXPECT_EQ(run(peek, {Values(16)}), Values(16, 42));
}

TEST_F(VtaSimulator, FindsEveryRemovedTokenInEveryOrder) {
  const Program whole = product(5, 2);
  const auto [buffers, expected] = factors(5, 2);
  int removed = 0;
  for (size_t i = 0; i < whole.instructions.size(); ++i) {
    for (const auto flag :
         {&Instruction::pop_prev, &Instruction::pop_next, &Instruction::push_prev, &Instruction::push_next}) {
      Program program = whole;
      if (!std::exchange(program.instructions[i].*flag, false)) continue;
      ++removed;
      const bool is_pop = flag == &Instruction::pop_prev || flag == &Instruction::pop_next;
      for (uint32_t seed = 0; seed < 8; ++seed) {
        board.simulator.set_seed(seed);
        EXPECT_THAT([&] { run(program, factors(5, 2).first); }, fails_with(is_pop ? "hazard" : "deadlock"))
            << i;
      }
      debug_flags() = static_cast<uint32_t>(DebugFlag::ForceSerial);
      EXPECT_EQ(run(program, buffers), expected);
      debug_flags() = 0;
    }
  }
  EXPECT_EQ(removed, 2 * (5 + 5 + 3 + 4));
}

TEST_F(VtaSimulator, AHazardIsInTheElementsThatAreTouched) {
  // The product reads inputs 2, 4 and 6.
  const Instruction strided = gemm({false, 0, 1, {1}, {3, 0, 2, 0}});
  run_alone({load(Input, 3, 0, 1), load(Input, 5, 0, 1), load(Input, 7, 0, 9), strided});
  EXPECT_THAT([&] { run_alone({load(Input, 3, 0, 2), strided}); },
              fails_with("the VTA kernel 'kernel'", "hazard", "element 4 of INP",
                         "instruction 1 (LOAD INP sram=3", "instruction 2 (GEMM uops=0..1"));
  EXPECT_THAT([&] { run_alone({load(Weight, 3, 0, 1), strided}); }, fails_with("element 3 of WGT"));
  // The ALU writes sum 1 and reads sum 2.
  const Instruction add = alu({false, 0, 1, {1}, {1}, AluOp::Add});
  run_alone({add, store(2, 0, 1, kPushPrev), finish(kPopNext)});
  EXPECT_THAT([&] { run_alone({add, store(1, 0, 1, kPushPrev), finish(kPopNext)}); },
              fails_with("element 1 of ACC"));
  EXPECT_THAT([&] { run_alone({store(0, 0, 1)}); }, fails_with("instruction 1 (STORE", "makes FINISH wait"));
}

TEST_F(VtaSimulator, ADeadlockSaysWhoWaitsForWhom) {
  EXPECT_THAT(
      [&] { run_alone({load(Input, 0, 0, 0, kPopNext | kPushNext), finish(kPopPrev | kPushPrev)}); },
      fails_with("deadlock", "instruction 1 (NOP load pop_next push_next) waits for a token from the compute",
                 "instruction 2 (FINISH pop_prev push_prev) waits for a token from the load"));
}

TEST_F(VtaSimulator, RefusesWhatIsOutOfRangeOrIllegal) {
  Instruction padded = load(Input, 2046, 0, 2);
  run_alone({padded});
  padded.transfer.x_pad[1] = 1;
  Instruction padded_store = store(0, 0, 1);
  padded_store.transfer.y_pad[0] = 1;
  const std::vector<std::pair<Instruction, std::string>> cases{
      {padded, "2046 to 2048 of INP, which has 2048"},
      {load(Weight, 0, 3, 2), "3 to 4 of its buffer in DRAM, which has 4"},
      {store(2048, 0, 1), "2048 to 2048 of ACC"},
      {gemm({false, 8191, 8193, {1}, {1}}), "8191 to 8192 of UOP"},
      {gemm({true, 0, 1, {2, 2047}, {1}}), "1 to 2048 of ACC"},
      {gemm({false, 0, 1, {1}, {2, 0, 0, 1021}}), "3 to 1024 of WGT"},
      {alu({false, 0, 1, {1}, {2, 0, 2046}, AluOp::Add, true}), "2 to 2048 of ACC"},
      {load(Output, 0, 0, 1), "OUT cannot be loaded"},
      {padded_store, "without padding"},
      {load(Input, 0, 0, 1, kPopPrev), "the load module has no neighbour"},
      {store(0, 0, 1, kPushNext), "the store module has no neighbour"}};
  for (const auto& each : cases)
    EXPECT_THAT([&] { run_alone({each.first}); }, fails_with("instruction 1 (", each.second));
  EXPECT_THAT([&] { run_alone({finish(), finish()}); }, fails_with("instruction 1 (FINISH)", "and no other"));
  EXPECT_THAT([&] { run_alone({load(Input, 0, 0, 1)}, 1); }, fails_with("has no buffer 1"));
}

TEST_F(VtaSimulator, ChecksPhysicalAddressesItself) {
  const Allocation data(board, 64, 1);
  const auto run_from = [&](int64_t tile) {
    const Allocation bits(board, encode(std::vector{load(Input, 0, tile, 4), finish()}, config));
    board.run(config, bits.region().start, 2);
  };
  run_from(data.region().start / 16);
  for (const int64_t tile : {int64_t{0}, data.region().start / 16 + 1})
    EXPECT_THAT([&] { run_from(tile); }, fails_with("instruction 0 (LOAD INP", "no allocation of DRAM"));
}

TEST_F(VtaSimulator, CountsWithOrWithoutExecuting) {
  const auto [buffers, expected] = factors(4, 3);
  run(product(4, 3), buffers);
  const Counters totals = board.simulator.totals();
  EXPECT_EQ(totals, (Counters{192, 768, 0, 8, 64, 12, 0, totals.cycles, 12}));
  EXPECT_GT(totals.cycles, (192 + 768 + 64) / 8);
  EXPECT_DOUBLE_EQ(seconds, static_cast<double>(totals.cycles) / 100e6);

  board.simulator.clear_totals();
  board.simulator.set_counts_only(true);
  EXPECT_EQ(run(product(4, 3), buffers), buffers.back());
  EXPECT_EQ(board.simulator.totals(), totals);
}

TEST_F(VtaSimulator, DebugFlagsSkipBarriersAndDump) {
  const auto barriers_under = [&](DebugFlag flag) {
    debug_flags() = static_cast<uint32_t>(flag);
    board.flushes = board.invalidations = 0;
    testing::internal::CaptureStderr();
    run_alone({load(Input, 0, 0, 1)});
    return std::tuple(board.flushes, board.invalidations, testing::internal::GetCapturedStderr());
  };
  // The micro-ops, the buffer and the instructions are written, and the buffer is read.
  EXPECT_THAT(barriers_under(DebugFlag::SkipReadBarrier), testing::FieldsAre(0, 1, ""));
  EXPECT_THAT(barriers_under(DebugFlag::SkipWriteBarrier), testing::FieldsAre(3, 0, ""));
  EXPECT_THAT(barriers_under(DebugFlag::DumpMicroOps),
              testing::FieldsAre(3, 1, "     0  uop dst=1 src=2 wgt=3\n"));
  EXPECT_THAT(std::get<2>(barriers_under(DebugFlag::DumpInstructions)),
              testing::EndsWith("     2  FINISH\n"));
}

}  // namespace
}  // namespace tilery::runtime::vta
