#include "onnx/wire.h"

#include "support/error.h"
#include "support/text.h"

namespace tilery::onnx {
namespace {

using protozero::pbf_wire_type;

Error malformed(std::string_view why) {
  return invalid_model("not an ONNX model, or a damaged one: {}", why);
}

template <class Read>
auto guarded(const Read& read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    throw malformed("it ends in the middle of a field");
  } catch (const protozero::exception&) {
    throw malformed("it is not in the Protocol Buffers format");
  }
}

}  // namespace

bool Fields::next() {
  return guarded([&] {
    if (is_unread_) reader_.skip();
    is_unread_ = reader_.next();
    return is_unread_;
  });
}

void Fields::take(pbf_wire_type expected) {
  if (reader_.wire_type() != expected)
    throw malformed(fmt::format("field {} has the wrong encoding", number()));
  is_unread_ = false;
}

int64_t Fields::integer() {
  take(pbf_wire_type::varint);
  return guarded([&] { return reader_.get_int64(); });
}

float Fields::real() {
  take(pbf_wire_type::fixed32);
  return guarded([&] { return reader_.get_float(); });
}

std::string_view Fields::bytes() {
  take(pbf_wire_type::length_delimited);
  protozero::data_view view = guarded([&] { return reader_.get_view(); });
  return {view.data(), view.size()};
}

std::string_view Fields::text() { return checked_text(bytes()); }

void Fields::append_integers(std::vector<int64_t>& list) {
  if (reader_.wire_type() == pbf_wire_type::varint) return list.push_back(integer());
  take(pbf_wire_type::length_delimited);
  guarded([&] {
    for (int64_t value : reader_.get_packed_int64()) list.push_back(value);
  });
}

std::string_view Fields::fixed_width_bytes(size_t width) {
  if (reader_.wire_type() == pbf_wire_type::length_delimited) {
    std::string_view packed = bytes();
    if (packed.size() % width != 0) throw malformed("a list of numbers is cut short");
    return packed;
  }
  take(width == 4 ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64);
  const char* start = reader_.data().data();
  guarded([&] { reader_.skip(); });
  return {start, width};
}

std::string_view checked_text(std::string_view bytes) {
  if (!is_utf8(bytes)) throw malformed("it has a name that is not UTF-8");
  return bytes;
}

}  // namespace tilery::onnx
