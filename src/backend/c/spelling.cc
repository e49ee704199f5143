#include "backend/c/spelling.h"

#include <fmt/core.h>

#include <cmath>

#include "expr/scalar.h"
#include "support/text.h"

namespace tilery::c {
namespace {

constexpr size_t kLongestWords = 40;
constexpr size_t kLongestLiteral = 1000;
constexpr size_t kLongestComment = 200;
constexpr size_t kLineWidth = 110;

DType held_as(DType type) {
  if (type == DType::Float16 || type == DType::BFloat16) return DType::UInt16;
  return type == DType::Bool || is_storage_only(type) ? DType::UInt8 : type;
}

std::string number_text(const expr::Scalar& x) {
  if (x.dtype == DType::UInt64) return fmt::format("{}u", static_cast<uint64_t>(x.integer));
  if (!is_float(x.dtype)) return x.integer == INT64_MIN ? "INT64_MIN" : std::to_string(x.integer);
  if (std::isnan(x.real)) return "NAN";
  if (std::isinf(x.real)) return x.real < 0 ? "-INFINITY" : "INFINITY";
  const bool is_single = x.dtype == DType::Float32;
  const std::string digits =
      is_single ? fmt::format("{}", static_cast<float>(x.real)) : fmt::format("{}", x.real);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + (is_single ? "f" : "");
}

}  // namespace

std::string words_of(std::string_view name) {
  std::string words;
  for (const char c : lower_case(name.substr(0, kLongestWords))) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (is_plain || (!words.empty() && words.back() != '_')) words += is_plain ? c : '_';
  }
  if (words.ends_with('_')) words.pop_back();
  return words;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text.substr(0, kLongestLiteral)) {
    // A question mark may start a trigraph.
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    literal += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return literal + (text.size() > kLongestLiteral ? "...\"" : "\"");
}

std::string comment(std::string_view text) {
  std::string safe(text.substr(0, kLongestComment));
  for (char& c : safe) {
    if (c < ' ' || c > '~' || c == '*' || c == '\\' || c == '?') c = '_';
  }
  return fmt::format("/* {}{} */", safe, text.size() > kLongestComment ? "..." : "");
}

std::string_view type_name(DType type) {
  switch (held_as(type)) {
    case DType::Int8: return "int8_t";
    case DType::Int16: return "int16_t";
    case DType::Int32: return "int32_t";
    case DType::UInt8: return "uint8_t";
    case DType::UInt16: return "uint16_t";
    case DType::UInt32: return "uint32_t";
    case DType::UInt64: return "uint64_t";
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    default: return "int64_t";
  }
}

std::string initializer(DType type, Bytes elements) {
  if (elements.empty()) return "{0}";
  std::string text = "{";
  size_t column = kLineWidth;
  for (size_t offset = 0; offset < elements.size(); offset += size_in_bytes(type)) {
    const std::string number = " " + number_text(expr::read_scalar(held_as(type), &elements[offset])) + ",";
    column += number.size();
    if (column > kLineWidth) {
      text += "\n ";
      column = 1 + number.size();
    }
    text += number;
  }
  return text + "\n}";
}

}  // namespace tilery::c
