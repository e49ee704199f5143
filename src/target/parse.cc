#include "target/parse.h"

#include <charconv>
#include <set>

#include "support/error.h"
#include "support/json.h"
#include "support/suggest.h"
#include "support/text.h"
#include "target/complete.h"
#include "target/flags.h"
#include "target/portable.h"
#include "target/print.h"
#include "target/tags.h"

namespace tilery::target {
namespace {

using Json = nlohmann::json;
using Strings = std::vector<std::string>;

constexpr std::string_view kPortable = "portable";
constexpr size_t kLongestQuotation = 120;
// Tags can hold other targets, so a short spelling could otherwise stand for very many.
constexpr int kMostTargets = 1024;

const std::map<std::string, std::string, std::less<>> kAliases{{"cpu", "llvm -from_device=0"}};

std::string shortened(std::string_view text) {
  return text.size() <= kLongestQuotation ? std::string(text)
                                          : std::string(text.substr(0, kLongestQuotation)) + "...";
}

Error too_deep() { return invalid_input("targets nest at most {} deep", kDeepestNesting); }

Error wrong_type(const Option& option, std::string_view given) {
  return invalid_input("the option '{}' has the type {}, but was given {}", option.name, name_of(option.type),
                       shortened(given));
}

Json parse_options(std::string_view text) {
  std::vector<std::set<std::string>> seen;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 2 * kDeepestNesting + 2) throw too_deep();
    if (event == Json::parse_event_t::object_start) seen.emplace_back();
    if (event == Json::parse_event_t::object_end) seen.pop_back();
    if (event == Json::parse_event_t::key && !seen.back().insert(value.get<std::string>()).second)
      throw invalid_input("the option '{}' is given twice", value.get<std::string>());
    return true;
  };
  try {
    return Json::parse(text, check);
  } catch (const Json::exception& error) {
    throw invalid_input("it is not valid JSON: {}", reason_of(error));
  }
}

Value number_as(const Option& option, int64_t number) {
  return option.type == Type::Bool ? Value(number != 0) : Value(number);
}

void set(Target& target, std::string_view name, Value value) {
  if (name == "keys") {
    target.keys = std::get<Strings>(std::move(value));
  } else if (name == "tag") {
    target.tag = std::get<std::string>(std::move(value));
  } else {
    target.attributes.insert_or_assign(std::string(name), std::move(value));
  }
}

// A draft has just the fields that were spelled. Overrides go on a tag's draft, before anything is derived.
class Parser {
 public:
  explicit Parser(Warnings& warnings) : warnings_(warnings) {}

  Target draft(std::string_view spelling, int depth) {
    count(depth);
    spelling = trimmed(spelling);
    if (spelling.starts_with('{')) return draft(parse_options(spelling), depth);
    const FlagString words = split_flags(spelling);
    Target target = draft_named(words.head, depth);
    for (const auto& [name, value] : words.flags) {
      if (name == "host") {
        target.host = std::make_shared<Target>(nested(unquoted(value), depth));
      } else {
        set(target, name, flag_value(target.kind->option(name), value, depth));
      }
    }
    return target;
  }

 private:
  void count(int depth) {
    if (depth > kDeepestNesting) throw too_deep();
    if (++targets_ > kMostTargets) throw invalid_input("it holds more than {} targets", kMostTargets);
  }

  Target nested(const Json& json, int depth) {
    if (json.is_string())
      return complete(draft(std::string_view(json.get_ref<const std::string&>()), depth + 1), warnings_);
    if (!json.is_object()) throw invalid_input("{} is not a target", shortened(json.dump()));
    return complete(draft(json, depth + 1), warnings_);
  }

  Target draft_named(const std::string& name, int depth) {
    if (const Kind* kind = find_kind(name)) return {kind};
    if (const auto alias = kAliases.find(name); alias != kAliases.end())
      return draft(std::string_view(alias->second), depth);
    if (const std::optional<std::string> spelling = find_tag(name)) {
      Target target = draft(std::string_view(*spelling), depth + 1);
      target.tag = name;
      return target;
    }
    if (name == kPortable)
      throw invalid_input("'portable' stands for several targets; give it to compile as it is");
    Strings known{std::string(kPortable)};
    for (const Kind& kind : kinds()) known.emplace_back(kind.name);
    for (const auto& alias : kAliases) known.push_back(alias.first);
    for (std::string& tag : tag_names()) known.push_back(std::move(tag));
    const std::string near = suggestion(name, known);
    throw invalid_input("there is no kind or tag '{}'{}", shortened(name),
                        near.empty() ? "; `tilery target` lists them" : near);
  }

  Target draft(const Json& json, int depth) {
    count(depth);
    const char* head = json.contains("kind") ? "kind" : "tag";
    if (!json.contains(head)) throw invalid_input("it has neither a 'kind' nor a 'tag'");
    if (!json[head].is_string()) throw wrong_type({head, Type::String}, json[head].dump());
    Target target = draft_named(json[head].get<std::string>(), depth);
    for (const auto& [name, value] : json.items()) {
      if (name == head) continue;
      if (name == "host") {
        target.host = value.is_null() ? nullptr : std::make_shared<Target>(nested(value, depth));
      } else if (name.starts_with(kFeaturePrefix)) {
        const Type type = value.is_string() ? Type::String : value.is_boolean() ? Type::Bool : Type::Int;
        set(target, name, json_value({name, type}, value, depth));
      } else {
        set(target, name, json_value(target.kind->option(name), value, depth));
      }
    }
    return target;
  }

  Value flag_value(const Option& option, std::string_view value, int depth) {
    if (option.type == Type::String) return unquoted(value);
    if (option.type == Type::StringList) return unquoted_list(value);
    if (option.type == Type::TargetList) return json_value(option, unquoted_list(value), depth);
    const std::string text = lower_case(unquoted(value));
    if (text == "true" || text == "false") return number_as(option, text == "true" ? 1 : 0);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size())
      throw wrong_type(option, in_quotes(unquoted(value)));
    return number_as(option, number);
  }

  Value json_value(const Option& option, const Json& json, int depth) {
    const auto is_string = [](const Json& item) { return item.is_string(); };
    switch (option.type) {
      case Type::Int:
      case Type::Bool:
        if (json.is_boolean()) return number_as(option, json.get<bool>() ? 1 : 0);
        if (json.is_number_integer() && (!json.is_number_unsigned() || json.get<uint64_t>() <= INT64_MAX))
          return number_as(option, json.get<int64_t>());
        break;
      case Type::String:
        if (json.is_string()) return json.get<std::string>();
        break;
      case Type::StringList:
        if (json.is_array() && std::all_of(json.begin(), json.end(), is_string)) return json.get<Strings>();
        break;
      case Type::TargetList:
        if (json.is_array()) {
          std::vector<Target> targets;
          for (const Json& item : json) targets.push_back(nested(item, depth));
          return targets;
        }
    }
    throw wrong_type(option, json.dump());
  }

  Warnings& warnings_;
  int targets_ = 0;
};

// Completes the drafts that `expand` makes of the one spelled. Errors quote what the user wrote.
template <class Expand>
std::vector<Target> read(std::string_view spelling, std::string_view written, Warnings* warnings,
                         Expand expand) {
  Warnings ignored;
  Warnings& noted = warnings ? *warnings : ignored;
  try {
    if (spelling.size() > kLongestSpelling)
      throw invalid_input("it is longer than {}", size_text(kLongestSpelling));
    if (!is_utf8(spelling)) throw invalid_input("it is not UTF-8");
    std::vector<Target> targets = expand(Parser(noted).draft(spelling, 0));
    for (Target& target : targets) target = complete(std::move(target), noted);
    return targets;
  } catch (const Error& error) {
    throw error.within(fmt::format("the target '{}'", shortened(trimmed(written))));
  }
}

}  // namespace

Target parse(std::string_view spelling, Warnings* warnings) {
  return read(spelling, spelling, warnings, [](const Target& draft) { return std::vector{draft}; }).front();
}

std::vector<Target> parse_variants(std::string_view spelling, Warnings* warnings) {
  const std::string_view text = trimmed(spelling);
  if (text.substr(0, text.find_first_of(" \t\r\n")) != kPortable) return {parse(spelling, warnings)};
  return read("llvm" + std::string(text.substr(kPortable.size())), spelling, warnings, portable_levels);
}

void register_tag(const std::string& name, std::string_view spelling, bool may_replace) {
  const bool is_one_word = is_utf8(name) && escaped(name) == name && !name.starts_with('{');
  if (!is_one_word) throw invalid_input("a tag is one word, with no quotes or commas, and '{}' is not", name);
  if (find_kind(name) || kAliases.contains(name) || name == kPortable)
    throw invalid_input("'{}' is a kind, so it cannot be a tag", name);
  parse(spelling);
  // With the tags in it spelled out, it cannot come to name itself.
  Warnings ignored;
  add_tag(name, to_json(Parser(ignored).draft(spelling, 0)), may_replace);
}

}  // namespace tilery::target
