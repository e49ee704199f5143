#include "runtime/vta/config.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "runtime/vta/isa.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime::vta {

// In the order of a model's name.
constexpr std::array<ConfigKey, 9> kConfigKeys{
    {{"LOG_BATCH", &Config::log_batch, 0, 10},
     {"LOG_BLOCK", &Config::log_block, 0, 10},
     {"LOG_INP_WIDTH", &Config::log_input_width, 0, 6},
     {"LOG_WGT_WIDTH", &Config::log_weight_width, 0, 6},
     {"LOG_ACC_WIDTH", &Config::log_accumulator_width, 0, 6},
     {"LOG_UOP_BUFF_SIZE", &Config::log_uop_bytes, 2, 28},
     {"LOG_INP_BUFF_SIZE", &Config::log_input_bytes, 0, 28},
     {"LOG_WGT_BUFF_SIZE", &Config::log_weight_bytes, 0, 28},
     {"LOG_ACC_BUFF_SIZE", &Config::log_accumulator_bytes, 0, 28}}};

namespace {

constexpr size_t kFirstWidthKey = 2;
constexpr size_t kFirstSizeKey = 5;
constexpr int kLogByteBits = 3;
constexpr int kSramAddressBits = 16;
// In the order of their keys.
constexpr std::array kBuffers{Memory::Uop, Memory::Input, Memory::Weight, Memory::Accumulator};

constexpr std::array<Board, 7> kBoards{{{"sim", 100, 64},
                                        {"tsim", 100, 64},
                                        {"intelfocl", 100, 64},
                                        {"pynq", 100, 64},
                                        {"de10nano", 100, 64},
                                        {"ultra96", 333, 128},
                                        {"zcu104", 333, 128}}};

int log_element_bytes(const Config& config, Memory memory) {
  const int log_row_bytes = config.log_block - kLogByteBits;
  switch (memory) {
    case Memory::Uop: return 2;
    case Memory::Weight: return config.log_block + log_row_bytes + config.log_weight_width;
    case Memory::Accumulator: return config.log_batch + log_row_bytes + config.log_accumulator_width;
    case Memory::Accumulator8: return config.log_batch + log_row_bytes + kLogByteBits;
    case Memory::Input:
    case Memory::Output: break;
  }
  return config.log_batch + log_row_bytes + config.log_input_width;
}

void check_buffers(const Config& config) {
  for (size_t i = 0; i < kBuffers.size(); ++i) {
    const ConfigKey& key = kConfigKeys[kFirstSizeKey + i];
    const int least = log_element_bytes(config, kBuffers[i]);
    if (least < 0) throw invalid_input("'LOG_BLOCK' is {}, so a tile is less than a byte", config.log_block);
    if (config.*key.field < least || config.*key.field > least + kSramAddressBits) {
      throw invalid_input("'{}' is {}, but must be from {} to {}: a buffer holds from 1 to 65536 tiles",
                          key.name, config.*key.field, least, least + kSramAddressBits);
    }
  }
}

void check_fit(const Config& config, const char* subject, int needed, int most,
               std::initializer_list<Memory> indexed) {
  if (needed <= most) return;
  std::string keys;
  for (const Memory memory : indexed) {
    const ConfigKey& key =
        kConfigKeys[kFirstSizeKey + (std::ranges::find(kBuffers, memory) - kBuffers.begin())];
    keys += fmt::format("{}'{}' ({}, for indices of {} bits)", keys.empty() ? "" : " or ", key.name,
                        config.*key.field, config.index_bits(memory));
  }
  throw invalid_input("{} would need {} bits, and has {}; lower {}", subject, needed, most, keys);
}

}  // namespace

int64_t Config::element_bytes(Memory memory) const { return int64_t{1} << log_element_bytes(*this, memory); }

int Config::index_bits(Memory memory) const {
  switch (memory) {
    case Memory::Uop: return log_uop_bytes - log_element_bytes(*this, memory);
    case Memory::Weight: return log_weight_bytes - log_element_bytes(*this, memory);
    case Memory::Input: return log_input_bytes - log_element_bytes(*this, memory);
    default: return log_accumulator_bytes - log_element_bytes(*this, Memory::Accumulator);
  }
}

int64_t Config::depth(Memory memory) const { return int64_t{1} << index_bits(memory); }

std::string Config::bitstream() const {
  return fmt::format("{}x{}_i{}w{}a{}_{}_{}_{}_{}", batch(), block(), 1 << log_input_width,
                     1 << log_weight_width, 1 << log_accumulator_width, log_uop_bytes, log_input_bytes,
                     log_weight_bytes, log_accumulator_bytes);
}

std::string Config::model() const { return board + '_' + bitstream(); }

const Board& board_of(const Config& config) {
  const auto* board = std::ranges::find(kBoards, config.board, &Board::name);
  if (board != kBoards.end()) return *board;
  throw invalid_input("'TARGET' is '{}', but the boards are {}", config.board,
                      comma_list(kBoards, [](const Board& known) { return known.name; }));
}

void check(const Config& config) {
  using enum Memory;
  board_of(config);
  for (const ConfigKey& key : kConfigKeys) {
    if (config.*key.field < key.least || config.*key.field > key.most)
      throw invalid_input("'{}' is {}, but must be from {} to {}", key.name, config.*key.field, key.least,
                          key.most);
  }
  if (config.log_accumulator_width < config.log_input_width)
    throw invalid_input("'LOG_ACC_WIDTH' is less than 'LOG_INP_WIDTH', which is also the outputs' width");
  check_buffers(config);
  const int sums = config.index_bits(Accumulator);
  check_fit(config, "a micro-operation",
            sums + std::max(sums, config.index_bits(Input)) + config.index_bits(Weight), 32,
            {Input, Weight, Accumulator});
  check_fit(config, "a GEMM instruction", bits_needed(Opcode::Gemm, config), 128,
            {Uop, Input, Weight, Accumulator});
  check_fit(config, "an ALU instruction", bits_needed(Opcode::Alu, config), 128, {Uop, Accumulator});
}

void check_widths(const Config& config) {
  const Config usual;
  for (size_t i = kFirstWidthKey; i < kFirstSizeKey; ++i) {
    const ConfigKey& key = kConfigKeys[i];
    if (config.*key.field == usual.*key.field) continue;
    throw unsupported("'{}' is {}, but only {} is implemented: 8-bit inputs and weights, and 32-bit sums",
                      key.name, config.*key.field, usual.*key.field);
  }
}

Config config_of_model(std::string_view model) {
  const auto malformed = [&] {
    return invalid_input("'{}' is not a model of VTA, such as '{}'", model, Config().model());
  };
  Config config{.board = std::string(model.substr(0, model.find('_')))};
  std::string_view rest = model.substr(config.board.size());
  for (size_t i = 0; i < kConfigKeys.size(); ++i) {
    rest.remove_prefix(std::min(rest.find_first_of("0123456789"), rest.size()));
    uint16_t number = 0;
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
    if (error != std::errc()) throw malformed();
    rest.remove_prefix(end - rest.begin());
    config.*kConfigKeys[i].field = i < kFirstSizeKey ? std::countr_zero(number) : number;
  }
  if (config.model() != model) throw malformed();
  check(config);
  return config;
}

}  // namespace tilery::runtime::vta
