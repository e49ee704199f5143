#include "runtime/vta/config_file.h"

#include "support/error.h"
#include "support/file.h"
#include "support/json.h"
#include "support/text.h"

namespace tilery::runtime::vta {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kLargestFile = 1 << 20;
constexpr int kDeepestNesting = 16;

Json parse_object(std::string_view text) {
  try {
    Json json = parse_json<Json>(trimmed(text), kDeepestNesting);
    if (!json.is_object()) throw invalid_input("it is not a JSON object");
    return json;
  } catch (const Json::exception& error) {
    throw invalid_input("it is not valid JSON: {}", reason_of(error));
  }
}

const Json& value_of(const Json& json, const char* key) {
  if (!json.contains(key)) throw invalid_input("the key '{}' is missing", key);
  return json[key];
}

std::string text_at(const Json& json, const char* key) {
  const Json& value = value_of(json, key);
  if (!value.is_string()) throw invalid_input("'{}' must be a string, not {:.40}", key, value.dump());
  return value.get<std::string>();
}

int number_at(const Json& json, const ConfigKey& key) {
  const Json& value = value_of(json, key.name);
  if (!value.is_number_integer())
    throw invalid_input("'{}' must be an integer, not {:.40}", key.name, value.dump());
  if (value < key.least || value > key.most)
    throw invalid_input("'{}' is {}, but must be from {} to {}", key.name, value.dump(), key.least, key.most);
  return value.get<int>();
}

}  // namespace

Config parse_config(std::string_view json) {
  const Json object = parse_object(json);
  Config config{.board = text_at(object, "TARGET"), .version = text_at(object, "HW_VER")};
  for (const ConfigKey& key : kConfigKeys) config.*key.field = number_at(object, key);
  check(config);
  return config;
}

Config read_config(const std::filesystem::path& path) {
  const File file = File::open(path);
  try {
    if (file.size() > kLargestFile) throw invalid_input("it is larger than {}", size_text(kLargestFile));
    return parse_config(file.contents());
  } catch (const Error& error) {
    throw error.within(fmt::format("the VTA configuration '{}'", path.native()));
  }
}

}  // namespace tilery::runtime::vta
