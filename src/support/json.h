#pragma once

#include <nlohmann/json.hpp>

#include "support/error.h"

namespace tilery {

// Too deep a text is an error of the kind given. The library's own exceptions pass through.
template <class Json>
Json parse_json(std::string_view text, int deepest, ErrorKind kind = ErrorKind::InvalidInput) {
  return Json::parse(text, [=](int depth, typename Json::parse_event_t, Json&) {
    if (depth > deepest) throw Error(kind, fmt::format("it nests deeper than {} levels", deepest));
    return true;
  });
}

// Its message, without the library's code for it.
inline std::string_view reason_of(const nlohmann::json::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find("] ") + 2);
}

// On one line, or indented with a line break at the end. Bytes that are not UTF-8 are replaced.
template <class Json>
std::string compact_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}
template <class Json>
std::string indented_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tilery
