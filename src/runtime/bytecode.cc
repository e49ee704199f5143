// The instruction set, and the plan's binary form: a magic word, then variable-length integers.
#include "runtime/bytecode.h"

#include <iterator>

#include "support/error.h"

namespace tilery::runtime {
namespace {

constexpr std::string_view kMagic = "TLYP";

// In the order of the enumeration.
constexpr OpcodeInfo kOpcodes[] = {
    {"add", "Rrr"},        {"sub", "Rrr"},   {"mul", "Rrr"},    {"floor_div", "Rrr"}, {"floor_mod", "Rrr"},
    {"min", "Rrr"},        {"max", "Rrr"},   {"equal", "Rrr"},  {"less", "Rrr"},      {"less_equal", "Rrr"},
    {"and", "Rrr"},        {"or", "Rrr"},    {"xor", "Rrr"},    {"constant", "Rn"},   {"select", "Rrrr"},
    {"input_size", "Rin"}, {"assert", "rm"}, {"reserve", "pr"}, {"place", "Bpr"},     {"input", "Bi"},
    {"weight", "Bw"},      {"output", "Bo"}, {"copy", "bbr"},   {"call", "sr"},       {"load", "Rbn"},
    {"move", "Rr"},        {"bind", "Bb"},   {"extend", "pr"},  {"jump", "l"},        {"jump_unless", "rl"},
};
static_assert(std::size(kOpcodes) == static_cast<size_t>(Opcode::JumpUnless) + 1);

// Each record's fields are listed once, for writing and for reading.
template <class Codec, class Record>
void visit_fields(Codec& codec, Record& record) {
  using Type = std::remove_const_t<Record>;
  if constexpr (std::is_same_v<Type, Plan>) {
    codec.fields(record.kernels, record.functions);
  } else if constexpr (std::is_same_v<Type, Kernel>) {
    codec.fields(record.symbol, record.backend);
  } else if constexpr (std::is_same_v<Type, Function>) {
    codec.fields(record.register_count, record.buffer_count, record.pool_count, record.messages, record.sites,
                 record.code);
  } else if constexpr (std::is_same_v<Type, CallSite>) {
    codec.fields(record.kernel, record.buffer_count, record.checks, record.nodes, record.results);
  } else if constexpr (std::is_same_v<Type, CallResult>) {
    codec.fields(record.buffer, record.dtype, record.bytes);
  } else {
    codec.fields(record.opcode, record.operands);
  }
}

class Encoder {
 public:
  template <class... Fields>
  void fields(const Fields&... values) {
    (write(values), ...);
  }
  std::string take() { return std::move(out_); }

 private:
  void write(int64_t value) {
    auto bits = static_cast<uint64_t>(value);
    for (; bits >= 0x80; bits >>= 7) out_.push_back(static_cast<char>(bits | 0x80));
    out_.push_back(static_cast<char>(bits));
  }
  void write(Opcode opcode) { write(static_cast<int64_t>(opcode)); }
  void write(const std::string& text) {
    write(static_cast<int64_t>(text.size()));
    out_ += text;
  }
  template <class Item>
  void write(const std::vector<Item>& items) {
    write(static_cast<int64_t>(items.size()));
    for (const Item& item : items) write(item);
  }
  template <class Record>
  void write(const Record& record) {
    visit_fields(*this, record);
  }

  std::string out_{kMagic};
};

class Decoder {
 public:
  explicit Decoder(std::string_view in) : in_(in) {}

  template <class... Fields>
  void fields(Fields&... values) {
    (read(values), ...);
  }
  bool at_end() const { return in_.empty(); }

 private:
  uint64_t next_integer() {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && !in_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(in_.front());
      in_.remove_prefix(1);
      bits |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return bits;
    }
    throw invalid_model("the plan is malformed: a number does not end");
  }
  // Every item takes a byte at least, which bounds what a wrong count can allocate.
  size_t next_count() {
    const uint64_t count = next_integer();
    if (count > in_.size()) throw invalid_model("the plan is malformed: it ends too soon");
    return count;
  }

  void read(int64_t& value) { value = static_cast<int64_t>(next_integer()); }
  void read(Opcode& opcode) {
    const uint64_t number = next_integer();
    if (number >= std::size(kOpcodes))
      throw invalid_model("the plan is malformed: there is no opcode {}", number);
    opcode = static_cast<Opcode>(number);
  }
  void read(std::string& text) {
    const size_t size = next_count();
    text = in_.substr(0, size);
    in_.remove_prefix(size);
  }
  template <class Item>
  void read(std::vector<Item>& items) {
    for (size_t count = next_count(); count > 0; --count) read(items.emplace_back());
  }
  template <class Record>
  void read(Record& record) {
    visit_fields(*this, record);
  }

  std::string_view in_;
};

}  // namespace

const OpcodeInfo& info_of(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }

char operand_kind(const Function& function, const Instruction& instruction, size_t position) {
  const std::string_view fixed = info_of(instruction.opcode).operands;
  if (position < fixed.size()) return fixed[position];
  const bool is_argument = instruction.opcode == Opcode::Call &&
                           position - fixed.size() < function.sites[instruction.operands[0]].buffer_count;
  return is_argument ? 'b' : 'r';
}

std::string serialize(const Plan& plan) {
  Encoder encoder;
  encoder.fields(int64_t{kPlanVersion}, plan);
  return encoder.take();
}

Plan parse_plan(Bytes bytes) {
  if (!text_of(bytes).starts_with(kMagic)) throw invalid_model("the plan is malformed: it has no header");
  Decoder decoder(text_of(bytes).substr(kMagic.size()));
  int64_t version = 0;
  decoder.fields(version);
  if (version != kPlanVersion) {
    throw unsupported("the plan has version {}, but this runtime reads version {}; compile the model again",
                      version, kPlanVersion);
  }
  Plan plan;
  decoder.fields(plan);
  if (!decoder.at_end()) throw invalid_model("the plan is malformed: bytes follow its end");
  return plan;
}

}  // namespace tilery::runtime
