#include "runtime/vta/program.h"

#include "runtime/codec.h"
#include "runtime/vta/text.h"
#include "support/little_endian.h"

namespace tilery::runtime::vta {
namespace {

constexpr BinaryFormat kFormat{"the VTA program", "TLYV", 1};

struct Stored {
  std::string model;
  std::string instructions;
  std::vector<int64_t> buffers;
  std::string micro_ops;
};

auto fields_of(RecordOf<Stored> auto& stored) {
  return std::tie(stored.model, stored.instructions, stored.buffers, stored.micro_ops);
}

Image image_of(const Stored& stored) {
  Image image{config_of_model(stored.model), {.buffers = stored.buffers}};
  if (stored.instructions.size() != stored.buffers.size() * sizeof(Bits) ||
      stored.micro_ops.size() % sizeof(uint32_t) != 0) {
    throw invalid_model("the sizes of its parts disagree");
  }
  Program& program = image.program;
  program.instructions = decode_instructions(bytes_of(stored.instructions), image.config);
  const Bytes words = bytes_of(stored.micro_ops);
  for (size_t i = 0; i < words.size(); i += sizeof(uint32_t))
    program.micro_ops.push_back(vta::decode(load_integer<uint32_t>(&words[i]), image.config));
  if (program.instructions.empty() || program.instructions.back().opcode != Opcode::Finish)
    throw invalid_model("it does not end with FINISH");
  return image;
}

}  // namespace

std::string encode(std::span<const Instruction> instructions, const Config& config) {
  std::string bits;
  for (size_t i = 0; i < instructions.size(); ++i) {
    try {
      append_integer<Bits>(bits, vta::encode(instructions[i], config));
    } catch (const Error& error) {
      throw error.within(cited(instructions, i));
    }
  }
  return bits;
}

std::string encode(std::span<const MicroOp> micro_ops, const Config& config) {
  std::string bits;
  for (const MicroOp& op : micro_ops) append_integer<uint32_t>(bits, vta::encode(op, config));
  return bits;
}

std::vector<Instruction> decode_instructions(Bytes bits, const Config& config) {
  std::vector<Instruction> instructions(bits.size() / sizeof(Bits));
  for (size_t i = 0; i < instructions.size(); ++i) {
    try {
      instructions[i] = vta::decode(load_integer<Bits>(&bits[i * sizeof(Bits)]), config);
    } catch (const Error& error) {
      throw error.within(fmt::format("instruction {}", i));
    }
  }
  return instructions;
}

std::string serialize(const Program& program, const Config& config) {
  TILERY_ASSERT(program.buffers.size() == program.instructions.size());
  return runtime::encode(kFormat, Stored{config.model(), vta::encode(program.instructions, config),
                                         program.buffers, vta::encode(program.micro_ops, config)});
}

Image parse_image(Bytes bytes) {
  const auto stored = runtime::decode<Stored>(kFormat, bytes);
  try {
    return image_of(stored);
  } catch (const Error& error) {
    throw invalid_model("{} is malformed: {}", kFormat.subject, error.what());
  }
}

std::string disassemble(const Program& program) {
  return listing_of(program.instructions, program.buffers) + listing_of(program.micro_ops);
}

}  // namespace tilery::runtime::vta
