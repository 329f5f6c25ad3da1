// Reading JSON that nobody has vouched for.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string_view>

#include "tensor/check.h"

namespace wherry::detail {

using Json = nlohmann::json;

/// Throws for deep nesting before it has spent any memory on it.
inline Json parse_json(std::string_view text, int max_depth, const char* role) {
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char symbol = text[at];
    if (symbol == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      at += static_cast<int>(symbol == '\\');
    } else if (symbol == '[' || symbol == '{') {
      check(++depth <= max_depth, "its ", role, " nests too deeply");
    } else if (symbol == ']' || symbol == '}') {
      --depth;
    }
  }
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  check(!json.is_discarded(), "its ", role, " is not valid JSON");
  return json;
}

/// Whether the value is an integer from 0 that int64 can hold.
inline bool is_count(const Json& json) {
  return json.is_number_unsigned() && json.get<std::uint64_t>() <= INT64_MAX;
}

/// Null if `json` is no object, or lacks the key.
inline const Json& member(const Json& json, const char* key) {
  static const Json kNull;
  const auto found = json.find(key);
  return found != json.end() ? *found : kNull;
}

}  // namespace wherry::detail
