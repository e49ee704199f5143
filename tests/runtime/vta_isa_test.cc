// VTA's designs, its bits, its stored programs and its cycle model.

#include <random>

#include "runtime/vta/config_file.h"
#include "runtime/vta/cycles.h"
#include "runtime/vta/queues.h"
#include "runtime/vta/text.h"
#include "vta_programs.h"

namespace tilery::runtime::vta {
namespace {

using enum Memory;

const Config kStock;

TEST(VtaConfig, DerivesTheStockBuffers) {
  const auto shape = [](Memory memory) {
    return std::pair(kStock.element_bytes(memory), kStock.depth(memory));
  };
  EXPECT_THAT(shape(Uop), testing::Pair(4, 8192));
  EXPECT_THAT(shape(Input), testing::Pair(16, 2048));
  EXPECT_THAT(shape(Weight), testing::Pair(256, 1024));
  EXPECT_THAT(shape(Accumulator), testing::Pair(64, 2048));
  EXPECT_THAT(shape(Output), testing::Pair(16, 2048));
  EXPECT_THAT(shape(Accumulator8), testing::Pair(16, 2048));
  EXPECT_EQ(kStock.model(), "sim_1x16_i8w8a32_15_15_18_17");
}

TEST(VtaConfig, ReadsOnlyAModelThatItWouldPrint) {
  const Config config{.board = "ultra96", .log_batch = 1, .log_block = 5, .log_uop_bytes = 12};
  EXPECT_EQ(config_of_model("ultra96_2x32_i8w8a32_12_15_18_17"), config);
  for (const char* model : {"", "sim", "sim_1x16_i8w8a32_15_15_18", "sim_1x16_i8w8a32_15_15_18_17_1",
                            "sim_3x16_i8w8a32_15_15_18_17", "sim_0x16_i8w8a32_15_15_18_17",
                            "sim_1x16_w8i8a32_15_15_18_17", "sim_1x99999999999_i8w8a32_15_15_18_17"}) {
    EXPECT_THAT([&] { config_of_model(model); }, fails_with("is not a model of VTA")) << model;
  }
  EXPECT_THAT([] { config_of_model("sim_1x16_i8w8a32_15_15_18_999"); },
              fails_with("'LOG_ACC_BUFF_SIZE' is 999"));
}

TEST(VtaConfig, NamesTheKeyThatIsWrong) {
  EXPECT_THAT([] { check({.log_uop_bytes = 16}); },
              fails_with("GEMM", "142 bits", "'LOG_UOP_BUFF_SIZE' (16"));
  EXPECT_THAT([] { check({.log_weight_bytes = 19}); },
              fails_with("micro-op", "33 bits", "'LOG_WGT_BUFF_SIZE' (19"));
  EXPECT_THAT([] { check({.log_input_bytes = 8, .log_weight_bytes = 10, .log_accumulator_bytes = 18}); },
              fails_with("ALU", "132 bits", "'LOG_ACC_BUFF_SIZE' (18"));
  EXPECT_THAT([] { check({.log_weight_bytes = 7}); }, fails_with("'LOG_WGT_BUFF_SIZE' is 7"));
  EXPECT_THAT([] { check({.board = "arty"}); }, fails_with("'TARGET' is 'arty'", "pynq"));
  EXPECT_THAT([] { check_widths({.log_weight_width = 2}); }, fails_with("'LOG_WGT_WIDTH' is 2"));
  EXPECT_THAT([] { parse_config(R"({"TARGET": "sim"})"); }, fails_with("'HW_VER' is missing"));
}

TEST(VtaIsa, EncodesTheKnownInstructions) {
  const Instruction padded{
      .opcode = Opcode::Load, .push_next = true, .transfer = {Input, 0, 256, 2, 3, 8, {1, 1}, {1, 1}}};
  const std::vector<std::pair<Instruction, Bits>> known{
      {padded, {0x0000000400000140, 0x1111000800030002}},
      {gemm({false, 0, 1, {2, 1, 3, 5}, {3, 2, 4, 6}}, kPopPrev), {0x000600100020000a, 0x0180500800c01001}},
      {alu({false, 0, 1, {1}, {1}, AluOp::ShiftRight, true, -2}), {0x0002000800200004, 0xfffeb00000000000}}};
  for (const auto& [instruction, bits] : known) {
    EXPECT_EQ(encode(instruction, kStock), bits) << to_string(instruction);
    EXPECT_EQ(decode(bits, kStock), instruction) << to_string(instruction);
  }
  EXPECT_EQ(encode(MicroOp{1, 2, 3}, kStock), 1 | 2 << 11 | 3 << 22);
}

TEST(VtaIsa, MovesAFieldThatWouldCrossBit64) {
  // With 9 bits each of micro-ops and sums, the first factor just fits the first word.
  const Config small{.log_uop_bytes = 11, .log_accumulator_bytes = 15};
  EXPECT_EQ(encode(gemm({.outer = {.dst = 511}, .inner = {.dst = 1}}), small),
            (Bits{2 | uint64_t{511} << 55, 1}));
  // With 14 bits of micro-ops, the inner extent does not.
  const Config deep{
      .log_uop_bytes = 16, .log_input_bytes = 11, .log_weight_bytes = 15, .log_accumulator_bytes = 13};
  EXPECT_EQ(encode(gemm({.outer = {1, 1}, .inner = {5}}), deep), (Bits{2 | uint64_t{1} << 37, 5 | 1 << 14}));
}

TEST(VtaIsa, DecodesWhatItEncodesOnEveryDesign) {
  std::mt19937 random(1);
  const auto below = [&](int64_t count) {
    return static_cast<int64_t>(random() % static_cast<uint64_t>(count));
  };
  const auto between = [&](int least, int most) { return least + static_cast<int>(below(most - least + 1)); };
  int designs = 0;
  for (int attempt = 0; attempt < 2000; ++attempt) {
    const Config config{.log_batch = between(0, 2),
                        .log_block = between(2, 5),
                        .log_uop_bytes = between(2, 18),
                        .log_input_bytes = between(4, 18),
                        .log_weight_bytes = between(6, 20),
                        .log_accumulator_bytes = between(6, 18)};
    try {
      check(config);
    } catch (const Error&) {
      continue;
    }
    ++designs;
    const auto index = [&](Memory memory) { return below(config.depth(memory)); };
    const auto loop = [&](Memory source) {
      return Loop{below(kMostIterations + 1), index(Accumulator), index(source),
                  source == Input ? index(Weight) : 0};
    };
    const Transfer transfer{static_cast<Memory>(below(6)),
                            below(65536),
                            below(int64_t{1} << 32),
                            below(65536),
                            below(65536),
                            below(65536),
                            {below(16), below(16)},
                            {below(16), below(16)}};
    for (const Instruction& instruction :
         {with({.opcode = Opcode::Load, .transfer = transfer}, between(0, 15)), finish(between(0, 15)),
          gemm({below(2) == 0, index(Uop), config.depth(Uop), loop(Input), loop(Input)}, between(0, 15)),
          alu({false, index(Uop), index(Uop), loop(Accumulator), loop(Accumulator),
               static_cast<AluOp>(below(5)), below(2) == 0, below(65536) - 32768})}) {
      ASSERT_EQ(decode(encode(instruction, config), config), instruction) << config.model();
    }
    const MicroOp op{index(Accumulator), index(below(2) == 0 ? Input : Accumulator), index(Weight)};
    ASSERT_EQ(decode(encode(op, config), config), op) << config.model();
  }
  EXPECT_GT(designs, 500);
}

TEST(VtaIsa, RefusesWhatHasNoBits) {
  EXPECT_THAT([] { encode(load(Input, 0, 0, 65536), kStock); }, fails_with("'x_size' is 65536"));
  EXPECT_THAT([] { encode(load(Input, 0, -1, 1), kStock); }, fails_with("'dram_base' is -1"));
  EXPECT_THAT([] { encode(alu({.immediate = 32768}), kStock); }, fails_with("'imm' is 32768"));
  EXPECT_THAT([] { encode(MicroOp{.weight = 1024}, kStock); }, fails_with("'wgt_idx' is 1024"));
  EXPECT_THAT([] { decode(Bits{5, 0}, kStock); }, fails_with("no opcode 5"));
  EXPECT_THAT([] { decode(Bits{6 << 7, 0}, kStock); }, fails_with("no memory_type 6"));
}

TEST(VtaProgram, IsStoredAndListed) {
  const Config config{.log_batch = 1};
  const Program program = product(1, 3);
  const std::string stored = serialize(program, config);
  const Image image = parse_image(bytes_of(stored));
  EXPECT_EQ(image.config, config);
  EXPECT_EQ(image.program.instructions, program.instructions);
  EXPECT_EQ(disassemble(image.program),
            "     0  LOAD UOP sram=0 dram=0 y_size=1 x_size=2 x_stride=2\n"
            "     1  LOAD WGT sram=0 dram=0 y_size=1 x_size=3 x_stride=3  ; buffer 1\n"
            "     2  LOAD INP sram=0 dram=0 y_size=1 x_size=3 x_stride=3 push_next  ; buffer 0\n"
            "     3  GEMM reset uops=0..1 iter=1,1 dst=0,0 src=0,0 wgt=0,0\n"
            "     4  GEMM uops=0..1 iter=1,3 dst=0,0 src=0,1 wgt=0,1 pop_prev push_next\n"
            "     5  STORE OUT sram=0 dram=0 y_size=1 x_size=1 x_stride=1 pop_prev push_prev  ; buffer 2\n"
            "     6  FINISH pop_next\n"
            "     0  uop dst=0 src=0 wgt=0\n"
            "     1  uop dst=1 src=3 wgt=0\n");

  for (size_t size = 0; size < stored.size(); ++size)
    EXPECT_THAT([&] { parse_image(bytes_of(stored).first(size)); }, fails_with("malformed"));
  std::string newer = stored;
  newer[4] = 2;
  EXPECT_THAT([&] { parse_image(bytes_of(newer)); }, fails_with("version 2"));
  EXPECT_THAT([] { parse_image(bytes_of(serialize({}, kStock))); }, fails_with("does not end with FINISH"));
}

TEST(VtaCycles, FollowTheRates) {
  const Instruction padded{.opcode = Opcode::Load, .transfer = {Input, 0, 0, 2, 3, 8, {1, 0}, {1, 1}}};
  EXPECT_EQ(cycles_of(padded, kStock), 2 * (kCyclesPerRow + 6) + 9);
  EXPECT_EQ(cycles_of(load(Weight, 0, 0, 2), kStock), kCyclesPerRow + 64);
  EXPECT_EQ(cycles_of(load(Weight, 0, 0, 2), {.board = "ultra96"}), kCyclesPerRow + 32);
  EXPECT_EQ(cycles_of(gemm({false, 1, 3, {5}, {7}}), kStock), kCyclesToStart + 70);
  EXPECT_EQ(cycles_of(alu({false, 1, 3, {5}, {7}, AluOp::Add, true}), kStock), kCyclesToStart + 70);
  EXPECT_EQ(cycles_of(alu({false, 1, 3, {5}, {7}, AluOp::Add}), kStock), kCyclesToStart + 140);
  EXPECT_DOUBLE_EQ(seconds_of(333, {.board = "ultra96"}), 1e-6);
}

TEST(VtaCycles, WaitForTheModuleTheTokensAndTheBus) {
  const std::vector instructions{load(Input, 0, 0, 6, kPushNext),
                                 load(Weight, 0, 0, 3),
                                 gemm({false, 0, 1, {4}, {6}}, kPopPrev | kPushNext),
                                 store(0, 0, 1, kPopPrev | kPushPrev),
                                 load(Accumulator8, 8, 0, 2),
                                 alu({false, 0, 1, {1}, {2}}),
                                 finish(kPopNext)};
  std::vector<std::pair<int64_t, int64_t>> found;
  for (const auto& [start, end] : timeline_of(instructions, kStock)) found.emplace_back(start, end);
  // The product overlaps the second load, and the two transfers after it wait for that load's bus.
  EXPECT_EQ(found,
            (decltype(found){{0, 20}, {20, 124}, {20, 50}, {136, 146}, {124, 136}, {136, 146}, {146, 147}}));
  EXPECT_EQ(counters_of(instructions, kStock), (Counters{96, 768, 128, 0, 16, 24, 2, 147, 24}));
}

TEST(VtaCycles, DoNotOverlapInASerialProgram) {
  const std::vector<Instruction> overlapped = product(6, 40).instructions;
  const std::vector<Instruction> serial = made_serial(overlapped);
  int64_t now = 0;
  for (const auto& [start, end] : timeline_of(serial, kStock)) EXPECT_EQ(start, std::exchange(now, end));
  EXPECT_LT(counters_of(overlapped, kStock).cycles, now);
  EXPECT_EQ(counters_of(serial, kStock).gemm_steps, 6 * 40);  // without the resets
}

}  // namespace
}  // namespace tilery::runtime::vta
