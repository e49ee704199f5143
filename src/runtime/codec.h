// The binary form of plans, notes and messages: a magic word, a version, then variable-length integers. A
// record's fields are listed once, for writing and for reading, by an overload of `fields_of`.
#pragma once

#include <bit>
#include <concepts>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/bytecode.h"
#include "support/error.h"

namespace tilery::runtime {

struct BinaryFormat {
  std::string_view subject;  // for messages
  std::string_view magic;
  int64_t version;
};

template <class Given, class Record>
concept RecordOf = std::same_as<std::remove_const_t<Given>, Record>;

auto fields_of(RecordOf<Instruction> auto& instruction) {
  return std::tie(instruction.opcode, instruction.operands);
}

class Encoder {
 public:
  explicit Encoder(std::string& out) : out_(out) {}

  void write(int64_t value) {
    auto bits = static_cast<uint64_t>(value);
    for (; bits >= 0x80; bits >>= 7) out_.push_back(static_cast<char>(bits | 0x80));
    out_.push_back(static_cast<char>(bits));
  }
  void write(double value) { write(std::bit_cast<int64_t>(value)); }
  void write(bool value) { write(int64_t{value}); }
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
    std::apply([this](const auto&... fields) { (this->write(fields), ...); }, fields_of(record));
  }

 private:
  std::string& out_;
};

class Decoder {
 public:
  Decoder(std::string_view subject, std::string_view in) : subject_(subject), in_(in) {}

  void require(bool condition, std::string_view problem) const {
    if (!condition) throw invalid_model("{} is malformed: {}", subject_, problem);
  }
  void skip_header(std::string_view magic) {
    require(in_.starts_with(magic), "it has no header");
    in_.remove_prefix(magic.size());
  }
  bool at_end() const { return in_.empty(); }

  void read(int64_t& value) { value = static_cast<int64_t>(next_integer()); }
  void read(double& value) { value = std::bit_cast<double>(next_integer()); }
  void read(bool& value) { value = next_integer() != 0; }
  void read(Opcode& opcode) {
    const uint64_t number = next_integer();
    if (number >= kOpcodeCount)
      throw invalid_model("{} is malformed: there is no opcode {}", subject_, number);
    opcode = static_cast<Opcode>(number);
  }
  void read(std::string& text) {
    const size_t size = next_count();
    text = in_.substr(0, size);
    in_.remove_prefix(size);
  }
  template <class Item>
  void read(std::vector<Item>& items) {
    items.clear();
    for (size_t count = next_count(); count > 0; --count) read(items.emplace_back());
  }
  template <class Record>
  void read(Record& record) {
    std::apply([this](auto&... fields) { (this->read(fields), ...); }, fields_of(record));
  }

 private:
  uint64_t next_integer() {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && !in_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(in_.front());
      in_.remove_prefix(1);
      bits |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return bits;
    }
    throw invalid_model("{} is malformed: a number does not end", subject_);
  }
  // Every item takes a byte at least, which bounds what a wrong count can allocate.
  size_t next_count() {
    const uint64_t count = next_integer();
    require(count <= in_.size(), "it ends too soon");
    return count;
  }

  std::string_view subject_;
  std::string_view in_;
};

template <class Record>
std::string encode(const BinaryFormat& format, const Record& record) {
  std::string out(format.magic);
  Encoder encoder(out);
  encoder.write(format.version);
  encoder.write(record);
  return out;
}

template <class Record>
Record decode(const BinaryFormat& format, Bytes bytes) {
  Decoder decoder(format.subject, text_of(bytes));
  decoder.skip_header(format.magic);
  int64_t version = 0;
  decoder.read(version);
  if (version != format.version) {
    throw unsupported("{} has version {}, but this runtime reads version {}; compile the model again",
                      format.subject, version, format.version);
  }
  Record record;
  decoder.read(record);
  decoder.require(decoder.at_end(), "bytes follow its end");
  return record;
}

}  // namespace tilery::runtime
