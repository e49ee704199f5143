#include "target/flags.h"

#include <algorithm>

#include "support/error.h"

namespace tilery::target {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

// The parts that are not empty, between separators that are neither quoted nor escaped.
std::vector<std::string_view> split_outside_quotes(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  bool is_quoted = false;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (!is_quoted && separators.find(text[i]) != std::string_view::npos)) {
      if (i > start) parts.push_back(text.substr(start, i - start));
      start = i + 1;
    } else if (text[i] == '\\') {
      if (++i == text.size()) throw invalid_input("it ends with a backslash");
    } else if (text[i] == '\'') {
      is_quoted = !is_quoted;
    }
  }
  if (is_quoted) throw invalid_input("a quote is not closed");
  return parts;
}

}  // namespace

FlagString split_flags(std::string_view text) {
  const std::vector<std::string_view> words = split_outside_quotes(text, kSpace);
  if (words.empty()) throw invalid_input("it is empty");
  FlagString result{unquoted(words[0])};
  for (size_t i = 1; i < words.size(); ++i) {
    std::string_view word = words[i];
    if (!word.starts_with('-')) throw invalid_input("'{}' is not an option, which starts with a dash", word);
    word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
    const size_t equals = word.find('=');
    const std::string name(word.substr(0, equals));
    if (name.empty()) throw invalid_input("the option '{}' has no name", words[i]);
    std::string_view value = "1";
    if (equals != std::string_view::npos) {
      value = word.substr(equals + 1);
    } else if (i + 1 < words.size() && !words[i + 1].starts_with('-')) {
      value = words[++i];
    }
    if (value.empty()) throw invalid_input("the option '{}' has an empty value", name);
    if (std::ranges::any_of(result.flags, [&](const auto& flag) { return flag.first == name; }))
      throw invalid_input("the option '{}' is given twice", name);
    result.flags.emplace_back(name, value);
  }
  return result;
}

std::string unquoted(std::string_view value) {
  std::string text;
  for (size_t i = 0; i < value.size(); ++i) {
    if (value[i] == '\\' && i + 1 < value.size()) {
      text += value[++i];
    } else if (value[i] != '\'') {
      text += value[i];
    }
  }
  return text;
}

std::vector<std::string> unquoted_list(std::string_view value) {
  std::vector<std::string> items;
  for (const std::string_view item : split_outside_quotes(value, ",")) items.push_back(unquoted(item));
  return items;
}

std::string escaped(std::string_view value) {
  std::string text;
  for (const char c : value) {
    if (c == '\\' || c == '\'') text += '\\';
    text += c;
  }
  const bool needs_quotes = value.empty() || value.find_first_of(" \t\r\n,") != std::string_view::npos;
  return needs_quotes ? "'" + text + "'" : text;
}

}  // namespace tilery::target
