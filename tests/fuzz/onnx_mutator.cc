// Changes one field of an ONNX model and mends the lengths around it. Changes to raw bytes, which are
// kept for a share of the inputs, seldom get past the wire format.
#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <random>
#include <span>
#include <string>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using protozero::pbf_wire_type;
using Random = std::minstd_rand;

struct Field {
  uint32_t tag;
  pbf_wire_type type;
  std::string value;  // as encoded, less any length
};

std::string varint(uint64_t number) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, number);
  return bytes;
}

// Empty if the bytes are no message.
std::vector<Field> fields_of(const std::string& bytes) {
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
      if (field.type == pbf_wire_type::length_delimited) {
        field.value = reader.get_bytes();
      } else {
        const char* start = reader.data().data();
        reader.skip();
        field.value.assign(start, reader.data().data());
      }
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

int64_t awkward_number(Random& random) {
  constexpr std::array<int64_t, 8> kLimits{INT64_MAX, INT64_MIN,        INT64_MAX / 2 + 1, INT32_MAX,
                                           INT32_MIN, int64_t{1} << 32, 1 << 16,           1000};
  return random() % 3 == 0 ? kLimits[random() % kLimits.size()] : static_cast<int64_t>(random() % 12) - 3;
}

void mutate_value(Field& field, Random& random) {
  std::string& value = field.value;
  const size_t size = value.size();
  if (field.type == pbf_wire_type::varint) {
    value = varint(awkward_number(random));
  } else if (size >= sizeof(int64_t) && size % sizeof(int64_t) == 0 && random() % 4 != 0) {
    const int64_t number = awkward_number(random);  // perhaps an element of a shape or of indices
    value.replace(random() % size / sizeof number * sizeof number, sizeof number,
                  reinterpret_cast<const char*>(&number), sizeof number);
  } else {
    const bool may_grow = field.type == pbf_wire_type::length_delimited;
    value.resize(may_grow ? size + 8 : size);
    value.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(value.data()), size, value.size()));
    if (!may_grow) value.resize(size);
  }
}

std::string encoded(const std::vector<Field>& fields) {
  std::string bytes;
  for (const auto& [tag, type, value] : fields) {
    bytes += varint(uint64_t{tag} << 3U | static_cast<uint32_t>(type));
    if (type == pbf_wire_type::length_delimited) bytes += varint(value.size());
    bytes += value;
  }
  return bytes;
}

// Follows the field numbers of `path`, and then any. Gives nothing if the message has no such field.
std::optional<std::string> mutated(std::vector<Field> fields, std::span<const uint32_t> path,
                                   Random& random) {
  std::vector<size_t> places;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (path.empty() || fields[i].tag == path[0]) places.push_back(i);
  }
  if (places.empty()) return std::nullopt;
  const auto field = fields.begin() + static_cast<ptrdiff_t>(places[random() % places.size()]);
  const bool may_nest = field->type == pbf_wire_type::length_delimited && path.size() != 1;
  if (const auto choice = path.size() > 1 ? 2 : random() % 16; choice == 0) {
    fields.erase(field);
  } else if (choice == 1) {
    fields.insert(field, Field(*field));
  } else if (auto inner = fields_of(may_nest ? field->value : ""); !inner.empty() || path.size() > 1) {
    const auto value = mutated(std::move(inner), path.subspan(path.empty() ? 0 : 1), random);
    if (!value) return std::nullopt;
    field->value = *value;
  } else {
    mutate_value(*field, random);
  }
  return encoded(fields);
}

// By the field numbers of onnx.proto. Shape rules compute with these, whereas a changed name only dangles.
const std::vector<std::vector<uint32_t>> kPaths{
    {7, 1, 5, 3},            // an attribute's integer
    {7, 1, 5, 8},            // one of its list
    {7, 1, 5, 5, 9},         // its tensor's elements
    {7, 5, 9},               // an initializer's elements
    {7, 11, 2, 1, 2, 1, 1},  // an input's size
    {},
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Random random(seed);
  const std::vector<Field> fields = fields_of({data, data + size});
  if (fields.empty() || random() % 16 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::optional<std::string> bytes;
  while (!bytes) bytes = mutated(fields, kPaths[random() % kPaths.size()], random);
  if (bytes->size() > max_size) return size;
  std::ranges::copy(*bytes, data);
  return bytes->size();
}
