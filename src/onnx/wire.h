// Protocol Buffers' wire format, with every mistake in it turned into InvalidModel.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <protozero/pbf_reader.hpp>

namespace tilery::onnx {

// Steps through the fields of one message. After `next`, read the field with one of the other members.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  // Skips the current field if it was not read.
  bool next();
  uint32_t number() const { return reader_.tag(); }

  int64_t integer();
  float real();
  std::string_view bytes();
  std::string_view text();  // valid UTF-8

  // A repeated field, packed or not.
  void append_integers(std::vector<int64_t>& list);
  // The bytes of a repeated field of 4- or 8-byte numbers, packed or not.
  std::string_view fixed_width_bytes(size_t width);

 private:
  void take(protozero::pbf_wire_type expected);

  protozero::pbf_reader reader_;
  bool is_unread_ = false;
};

// Returns its argument, or throws if that is not UTF-8. Names reach messages, JSON and Python as they are.
std::string_view checked_text(std::string_view bytes);

}  // namespace tilery::onnx
