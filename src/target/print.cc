#include "target/print.h"

#include "support/json.h"
#include "support/overloaded.h"
#include "target/features.h"
#include "target/flags.h"

namespace tilery::target {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson json_of(const Target& target);

OrderedJson json_of(const Value& value) {
  const auto list = [](const std::vector<Target>& targets) {
    OrderedJson json = OrderedJson::array();
    for (const Target& target : targets) json.push_back(json_of(target));
    return json;
  };
  return std::visit(Overloaded{list, [](const auto& plain) { return OrderedJson(plain); }}, value);
}

OrderedJson json_of(const Target& target) {
  OrderedJson json{{"kind", std::string(target.kind->name)}, {"tag", target.tag}, {"keys", target.keys}};
  for (const auto& [name, value] : target.attributes) json[name] = json_of(value);
  if (target.host) json["host"] = json_of(*target.host);
  return json;
}

}  // namespace

std::string to_string(const Value& value) {
  const auto list = [](const auto& items, auto text) {
    std::string joined;
    for (const auto& item : items) joined += (joined.empty() ? "" : ",") + escaped(text(item));
    return joined.empty() ? "," : joined;
  };
  return std::visit(
      Overloaded{[](int64_t number) { return std::to_string(number); },
                 [](bool truth) { return std::string(truth ? "true" : "false"); },
                 [](const std::string& text) { return escaped(text); },
                 [&](const std::vector<std::string>& items) { return list(items, std::identity()); },
                 [&](const std::vector<Target>& items) {
                   return list(items, [](const Target& item) { return to_string(item); });
                 }},
      value);
}

std::string to_string(const Target& target) {
  if (target.host || target.attributes.contains("devices")) return to_json(target);
  std::string text(target.kind->name);
  if (!target.keys.empty()) text += " -keys=" + to_string(Value(target.keys));
  for (const auto& [name, value] : target.attributes) {
    if (name.starts_with(kFeaturePrefix)) return to_json(target);
    text += " -" + name + "=" + to_string(value);
  }
  return target.tag.empty() ? text : text + " -tag=" + escaped(target.tag);
}

std::string to_json(const Target& target) { return compact_text(json_of(target)); }

std::string describe_as_json(const Target& target, Warnings warnings) {
  OrderedJson features = OrderedJson::object();
  for (const auto& [name, value] : features_of(target, warnings)) features[name] = json_of(value);
  return compact_text(OrderedJson{{"version", 1},
                                  {"target", json_of(target)},
                                  {"text", to_string(target)},
                                  {"device_type", target.device_type()},
                                  {"features", features},
                                  {"warnings", warnings}});
}

std::string describe_kinds_as_json() {
  OrderedJson all = OrderedJson::object();
  for (const Kind& kind : kinds()) {
    OrderedJson options{{"host", "target"}};
    for (const Option& option : kind.options)
      options[std::string(option.name)] = std::string(name_of(option.type));
    all[std::string(kind.name)] = {{"default_device_type", kind.device_type},
                                   {"default_keys", kind.default_keys},
                                   {"has_code_generator", kind.has_code_generator},
                                   {"options", options}};
  }
  return compact_text(all);
}

}  // namespace tilery::target
