// One design of the VTA accelerator. docs/vta.md gives the terms.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tilery::runtime::vta {

// The numbers are part of an instruction.
enum class Memory : uint8_t { Uop, Weight, Input, Accumulator, Output, Accumulator8 };

struct Board {
  std::string_view name;
  int64_t megahertz;
  int64_t bus_bits;
};

// Each number is a logarithm: of bits, of a tile's side, or of bytes.
struct Config {
  std::string board = "sim";
  std::string version = "0.0.2";
  int log_input_width = 3;
  int log_weight_width = 3;
  int log_accumulator_width = 5;
  int log_batch = 0;
  int log_block = 4;
  int log_uop_bytes = 15;
  int log_input_bytes = 15;
  int log_weight_bytes = 18;
  int log_accumulator_bytes = 17;

  int64_t batch() const { return int64_t{1} << log_batch; }
  int64_t block() const { return int64_t{1} << log_block; }
  // Of one tile, as it lies in DRAM.
  int64_t element_bytes(Memory memory) const;
  // How many tiles a buffer holds. Accumulator8 and Output have the accumulator's.
  int64_t depth(Memory memory) const;
  // Of an index into that buffer.
  int index_bits(Memory memory) const;
  // "1x16_i8w8a32_15_15_18_17"
  std::string bitstream() const;
  // "sim_1x16_i8w8a32_15_15_18_17"
  std::string model() const;

  bool operator==(const Config&) const = default;
};

// A number of a config file, and its range.
struct ConfigKey {
  const char* name;
  int Config::* field;
  int least;
  int most;
};
extern const std::array<ConfigKey, 9> kConfigKeys;

// Throws InvalidInput, listing those that there are.
const Board& board_of(const Config& config);

// Throws InvalidInput, naming the key of a config file, for a design that cannot be built or encoded.
void check(const Config& config);
// Throws Unsupported, naming the key, unless the widths are 8, 8 and 32 bits.
void check_widths(const Config& config);
// The inverse of Config::model, but for the version.
Config config_of_model(std::string_view model);

}  // namespace tilery::runtime::vta
