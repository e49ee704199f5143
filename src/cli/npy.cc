#include "cli/npy.h"

#include <charconv>

#include "runtime/manifest.h"
#include "support/error.h"
#include "support/little_endian.h"

namespace tilery::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy saves the types of ml_dtypes, which it does not know, as opaque bytes.
std::string type_code(DType type) {
  if (is_storage_only(type)) return "V1";
  const char family = type == DType::Bool       ? 'b'
                      : type == DType::BFloat16 ? 'V'
                      : is_float(type)          ? 'f'
                      : is_signed_integer(type) ? 'i'
                                                : 'u';
  return family + std::to_string(size_in_bytes(type));
}

Error malformed() { return invalid_input("its header is malformed"); }

// The header is a Python dictionary, of a form simple enough to search.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t position = dictionary.find(fmt::format("'{}'", key));
  if (position == std::string_view::npos) throw malformed();
  const size_t start = dictionary.find_first_not_of(": ", position + key.size() + 2);
  if (start == std::string_view::npos) throw malformed();
  return dictionary.substr(start);
}

std::string_view enclosed(std::string_view text, char open, char close) {
  const size_t end = text.find(close, 1);
  if (!text.starts_with(open) || end == std::string_view::npos) throw malformed();
  return text.substr(1, end - 1);
}

void parse_type(std::string_view value, NpyHeader& header) {
  if (value.starts_with('[')) throw invalid_input("it is a structured array, which no model takes");
  const std::string_view code = enclosed(value, '\'', '\'');
  if (code == "<f1") {  // what ml_dtypes calls this one type, although NumPy cannot read it back
    header.dtype = DType::Float8E5M2;
    return;
  }
  for (int i = 0; i < static_cast<int>(DType::Index); ++i) {
    header.dtype = static_cast<DType>(i);
    header.big_endian = code.starts_with('>');
    if (!code.empty() && code.substr(1) == type_code(header.dtype)) return;
  }
  throw invalid_input("it has the type '{}', which no model takes", code);
}

std::vector<int64_t> parse_tuple(std::string_view sizes) {
  std::vector<int64_t> shape;
  for (size_t start = 0; (start = sizes.find_first_not_of(", ", start)) != std::string_view::npos;) {
    if (shape.size() == runtime::kMaxRank) throw invalid_input("it has more than {} axes", runtime::kMaxRank);
    const auto [end, error] =
        std::from_chars(&sizes[start], sizes.data() + sizes.size(), shape.emplace_back());
    if (error != std::errc()) throw malformed();
    start = end - sizes.data();
  }
  return shape;
}

}  // namespace

NpyHeader parse_npy_header(Bytes file) {
  if (file.size() < 12 || !text_of(file).starts_with(kMagic)) throw invalid_input("it is not a NumPy array");
  const auto version = static_cast<int>(file[6]);
  if (version < 1 || version > 3) throw unsupported("it has version {} of NumPy's format", version);
  const size_t start = version == 1 ? 10 : 12;
  const size_t length = version == 1 ? load_integer<uint16_t>(&file[8]) : load_integer<uint32_t>(&file[8]);
  if (length > file.size() - start) throw malformed();
  const std::string_view dictionary = text_of(file.subspan(start, length));

  NpyHeader header{.shape = parse_tuple(enclosed(value_of(dictionary, "shape"), '(', ')')),
                   .fortran_order = value_of(dictionary, "fortran_order").starts_with("True"),
                   .size = start + length};
  parse_type(value_of(dictionary, "descr"), header);
  return header;
}

std::string make_npy_header(DType dtype, std::span<const int64_t> shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{},", size);
  std::string dictionary =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", type_code(dtype), sizes);
  constexpr size_t kPrefixSize = 10;
  dictionary.resize(align_up(kPrefixSize + dictionary.size() + 1) - kPrefixSize, ' ');
  dictionary.back() = '\n';

  std::string header(kMagic);
  append_integer<uint16_t>(header, 1);  // version 1.0
  append_integer<uint16_t>(header, dictionary.size());
  return header + dictionary;
}

}  // namespace tilery::cli
