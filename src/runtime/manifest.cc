#include "runtime/manifest.h"

#include <charconv>

#include "support/error.h"
#include "support/json.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

using Json = nlohmann::json;

constexpr int kMaxNesting = 32;

template <class Item, class Write>
Json write_list(const std::vector<Item>& items, Write write) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(write(item));
  return list;
}

template <class Read>
auto read_list(const Json& list, Read read) {
  std::vector<decltype(read(list))> items;
  for (const Json& item : list.get_ref<const Json::array_t&>()) items.push_back(read(item));
  return items;
}

// A JSON string must be UTF-8, so any other text is written as {"hex": "..."}.
Json write_text(const std::string& text) {
  if (is_utf8(text)) return text;
  std::string hex;
  for (const char c : text) hex += fmt::format("{:02x}", static_cast<uint8_t>(c));
  return {{"hex", hex}};
}

std::string read_text(const Json& json) {
  if (json.is_string()) return json.get<std::string>();
  const auto hex = json.at("hex").get<std::string>();
  std::string text;
  for (size_t i = 0; i + 2 <= hex.size(); i += 2) {
    uint8_t byte = 0;
    std::from_chars(&hex[i], &hex[i + 2], byte, 16);
    text.push_back(static_cast<char>(byte));
  }
  return text;
}

int64_t read_size(const Json& json) {
  if (!json.is_number_integer() || json.get<int64_t>() < 0)
    throw invalid_model("a size is not a natural number");
  return json.get<int64_t>();
}

Json write_property(const Properties::value_type& property) {
  return Json::array({write_text(property.first), write_text(property.second)});
}

Properties::value_type read_property(const Json& json) {
  return {read_text(json.at(0)), read_text(json.at(1))};
}

Json write_dimension(const Dimension& dimension) {
  return {{"name", write_text(dimension.name)}, {"min", dimension.min}, {"max", dimension.max}};
}

Dimension read_dimension(const Json& json) {
  return {read_text(json.at("name")), read_size(json.at("min")), read_size(json.at("max"))};
}

Json write_extent(const Extent& extent) {
  if (extent.fixed) return *extent.fixed;
  if (extent.dimension) return {{"dimension", *extent.dimension}};
  return {{"formula", write_text(extent.text)}};
}

Extent read_extent(const Json& json, const std::vector<Dimension>& dimensions) {
  if (!json.is_object()) return {.fixed = read_size(json)};
  if (json.contains("formula")) return {.text = read_text(json.at("formula"))};
  const size_t index = read_size(json.at("dimension"));
  if (index >= dimensions.size()) throw invalid_model("there is no dimension {}", index);
  return {.dimension = index, .text = dimensions[index].name};
}

Json write_tensor(const TensorInfo& tensor) {
  return {{"name", write_text(tensor.name)},
          {"dtype", std::string(name_of(tensor.dtype))},
          {"shape", write_list(tensor.shape, write_extent)},
          {"role", std::string(kRoleNames[static_cast<size_t>(tensor.role)])}};
}

TensorInfo read_tensor(const Json& json, const std::vector<Dimension>& dimensions) {
  const std::string dtype = read_text(json.at("dtype"));
  if (!dtype_named(dtype)) throw invalid_model("there is no type '{}'", dtype);
  auto shape =
      read_list(json.at("shape"), [&](const Json& extent) { return read_extent(extent, dimensions); });
  if (shape.size() > kMaxRank) throw invalid_model("a tensor has more than {} axes", kMaxRank);
  const size_t role = position_of(kRoleNames, read_text(json.at("role")));
  if (role == kRoleNames.size()) throw invalid_model("a tensor has an unknown role");
  return {read_text(json.at("name")), *dtype_named(dtype), std::move(shape), static_cast<Role>(role)};
}

Json write_signature(const Signature& signature) {
  return {{"name", write_text(signature.name)},
          {"dimensions", write_list(signature.dimensions, write_dimension)},
          {"inputs", write_list(signature.inputs, write_tensor)},
          {"outputs", write_list(signature.outputs, write_tensor)}};
}

Signature read_signature(const Json& json) {
  const auto dimensions = read_list(json.at("dimensions"), read_dimension);
  const auto tensor = [&](const Json& item) { return read_tensor(item, dimensions); };
  return {read_text(json.at("name")), dimensions, read_list(json.at("inputs"), tensor),
          read_list(json.at("outputs"), tensor)};
}

Json write_variant(const Variant& variant) {
  return {{"name", write_text(variant.name)},
          {"architecture", variant.needs.architecture},
          {"features", write_list(variant.needs.features, write_text)},
          {"vector_bits", variant.needs.vector_bits}};
}

Variant read_variant(const Json& json) {
  InstructionSet needs;
  needs.architecture = read_text(json.at("architecture"));
  needs.features = read_list(json.at("features"), read_text);
  needs.vector_bits = read_size(json.at("vector_bits"));
  return {read_text(json.at("name")), std::move(needs)};
}

Json write_late_weight(const LateWeight& weight) {
  return {{"index", weight.index}, {"size", weight.size}, {"crc32", weight.crc}};
}

LateWeight read_late_weight(const Json& json) {
  return {static_cast<size_t>(read_size(json.at("index"))), static_cast<size_t>(read_size(json.at("size"))),
          static_cast<uint32_t>(read_size(json.at("crc32")))};
}

Manifest read_manifest(const Json& json) {
  if (json.at("format") != "tilery") throw invalid_model("it describes another format");
  if (const int64_t version = read_size(json.at("version")); version != kArtifactVersion) {
    throw unsupported(
        "the artifact has format version {}, but this runtime reads version {}; compile the model again",
        version, kArtifactVersion);
  }
  Manifest manifest{read_text(json.at("producer")),
                    read_list(json.at("metadata"), read_property),
                    read_list(json.at("options"), read_property),
                    read_list(json.at("entries"), read_signature),
                    read_list(json.at("variants"), read_variant),
                    static_cast<size_t>(read_size(json.at("weight_count"))),
                    read_list(json.at("late_weights"), read_late_weight),
                    read_list(json.value("libraries", Json::array()), read_text)};
  if (manifest.entries.empty() || manifest.variants.empty())
    throw invalid_model("it lacks an entry or a variant");
  return manifest;
}

}  // namespace

std::string serialize(const Manifest& manifest) {
  const Json json{{"format", "tilery"},
                  {"version", kArtifactVersion},
                  {"producer", manifest.producer},
                  {"metadata", write_list(manifest.metadata, write_property)},
                  {"options", write_list(manifest.options, write_property)},
                  {"entries", write_list(manifest.entries, write_signature)},
                  {"variants", write_list(manifest.variants, write_variant)},
                  {"weight_count", manifest.weight_count},
                  {"late_weights", write_list(manifest.late_weights, write_late_weight)},
                  {"libraries", write_list(manifest.libraries, write_text)}};
  return json.dump(1) + "\n";
}

Manifest parse_manifest(std::string_view json) {
  try {
    return read_manifest(parse_json<Json>(json, kMaxNesting, ErrorKind::InvalidModel));
  } catch (const Json::exception& error) {
    throw invalid_model("the manifest is malformed: {}", error.what());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::InvalidModel) throw error.within("the manifest is malformed");
    throw;
  }
}

std::string to_string(const std::vector<Extent>& shape) {
  const auto text = [](const Extent& extent) {
    return extent.fixed ? std::to_string(*extent.fixed) : extent.text;
  };
  return fmt::format("[{}]", comma_list(shape, text));
}

}  // namespace tilery::runtime
