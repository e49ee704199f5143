#include "target/tags.h"

#include <map>
#include <mutex>

#include "support/error.h"
#include "support/text.h"

namespace tilery::target {
namespace {

constexpr std::string_view kBuiltIn =
#include "tags.txt.inc"
    ;

struct Registry {
  Registry() {
    for (std::string_view line : split(kBuiltIn, "\n")) {
      line = trimmed(line);
      if (line.empty() || line.starts_with('#')) continue;
      const size_t space = line.find(' ');
      spellings.emplace(line.substr(0, space), trimmed(line.substr(space)));
    }
  }

  std::mutex mutex;
  std::map<std::string, std::string, std::less<>> spellings;
};

Registry& registry() {
  static Registry& only = *new Registry;  // outlives daemon threads
  return only;
}

template <class Use>
auto with_tags(Use use) {
  const std::scoped_lock lock(registry().mutex);
  return use(registry().spellings);
}

}  // namespace

std::vector<std::string> tag_names() {
  return with_tags([](const auto& tags) {
    std::vector<std::string> names;
    for (const auto& tag : tags) names.push_back(tag.first);
    return names;
  });
}

std::optional<std::string> find_tag(std::string_view name) {
  return with_tags([&](const auto& tags) {
    const auto found = tags.find(name);
    return found == tags.end() ? std::nullopt : std::optional(found->second);
  });
}

void add_tag(const std::string& name, std::string spelling, bool may_replace) {
  with_tags([&](auto& tags) {
    if (!may_replace && tags.contains(name)) throw invalid_input("there is already a tag '{}'", name);
    tags[name] = std::move(spelling);
  });
}

}  // namespace tilery::target
