// Reading the text with which a custom op is defined.
#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "autograd/custom_op.h"
#include "tensor/check.h"

namespace wherry::detail {
namespace {

constexpr std::size_t kMaxParameters = 32;

template <class... Pieces>
void require(bool condition, const Pieces&... pieces) {
  if (!condition) throw ValueError(join({pieces...}));
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

bool is_identifier(std::string_view word) {
  const auto is_allowed = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  return !word.empty() && !absl::ascii_isdigit(word[0]) && std::ranges::all_of(word, is_allowed);
}

/// Splits at the commas that are outside quotes.
std::vector<std::string_view> items_in(std::string_view list) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  bool is_quoted = false;
  for (std::size_t at = 0; at < list.size(); ++at) {
    is_quoted ^= list[at] == '\'';
    if (list[at] != ',' || is_quoted) continue;
    items.push_back(trimmed(list.substr(start, at - start)));
    start = at + 1;
  }
  const std::string_view last = trimmed(list.substr(start));
  if (!last.empty()) items.push_back(last);
  return items;
}

/// Absent unless the text is a value of that kind.
Value literal(const std::string& text, Kind kind) {
  const bool is_scalar = kind == Kind::kScalar;
  std::int64_t integer = 0;
  double real = 0;
  if ((kind == Kind::kBool || is_scalar) && (text == "True" || text == "False")) {
    return text == "True";
  }
  if (absl::SimpleAtoi(text, &integer)) {
    if (kind == Kind::kInteger || is_scalar) return integer;
    if (kind == Kind::kShape) return Shape(integer);
  }
  if ((kind == Kind::kReal || is_scalar) && absl::SimpleAtod(text, &real)) return real;
  const bool is_quoted = text.starts_with('\'') && text.find('\'', 1) == text.size() - 1;
  if (kind == Kind::kString && is_quoted) return text.substr(1, text.size() - 2);
  return {};
}

CustomParameter parse_parameter(std::string_view text, CustomType type, Kind kind) {
  const std::size_t equals = text.find('=');
  CustomParameter parameter{.name = std::string(trimmed(text.substr(0, equals))),
                            .takes_none = type.is_optional};
  require(is_identifier(parameter.name), "'", parameter.name, "' is no name for a parameter");
  if (equals == std::string_view::npos) return parameter;
  parameter.default_text = trimmed(text.substr(equals + 1));
  if (parameter.default_text == "None") {
    require(type.is_optional || kind == Kind::kTensor, "'", parameter.name,
            "' can default to None only as a Tensor or a std::optional");
    parameter.takes_none = true;
  } else {
    parameter.default_value = literal(parameter.default_text, kind);
    require(parameter.default_value.index() != 0, "the default of '", parameter.name,
            "' is not of its type. A default is None, True, False, a number or a 'string'");
  }
  return parameter;
}

}  // namespace

CustomSignature parse_signature(std::string_view text, std::span<const CustomType> types,
                                std::span<const Kind> kinds) {
  text = trimmed(text);
  const std::size_t open = text.find('(');
  const std::string_view name = trimmed(text.substr(0, open));
  const std::size_t colons = name.find("::");
  require(colons != std::string_view::npos && is_identifier(name.substr(0, colons)) &&
              is_identifier(name.substr(colons + 2)),
          "its name must have a namespace, as in my_ops::snake");
  require(types.size() <= kMaxParameters, "it has more than ", kMaxParameters, " parameters");

  std::vector<std::string> items;
  if (open == std::string_view::npos) {
    while (items.size() < types.size()) items.push_back(join({"arg", items.size()}));
  } else {
    require(text.ends_with(')'), "its parameters do not end with ')'");
    const auto listed = items_in(text.substr(open + 1, text.size() - open - 2));
    items.assign(listed.begin(), listed.end());
  }
  const auto star = std::ranges::find(items, "*");
  CustomSignature signature{.name = std::string(name),
                            .positional_count = static_cast<int>(star - items.begin())};
  if (star != items.end()) items.erase(star);
  require(items.size() == types.size(), "it names ", items.size(),
          " parameters, but its function takes ", types.size());

  std::set<std::string> names;
  for (std::size_t at = 0; at < items.size(); ++at) {
    const CustomParameter& parameter =
        signature.parameters.emplace_back(parse_parameter(items[at], types[at], kinds[at]));
    require(names.insert(parameter.name).second, "it has two parameters '", parameter.name, "'");
  }
  return signature;
}

}  // namespace wherry::detail
