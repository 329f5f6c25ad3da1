#include "tests/fuzz/headers.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <nlohmann/json.hpp>
#include <random>
#include <vector>

#include "absl/strings/str_format.h"
#include "autograd/gate.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's own mutations, of bytes.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace wherry::fuzz {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kOpening = R"({"__metadata__":{"wherry.checksum":")";
constexpr std::size_t kChecksumOffset = 8 + kOpening.size();
constexpr std::size_t kChecksumDigits = 16;

/// The edges of the ranges that a count passes through, and values of the other kinds.
constexpr std::string_view kAwkwardValues = R"([
    -1, -1, 0, 0, 1, 1, 2, 3, 5, -2, -7, 63, 64, 65, 256, 2147483647, 2147483648, -2147483649,
    4294967296, 288230376151711744, 4611686018427387904, 9223372036854775807, -9223372036854775808,
    0.0, 0.5, -1.5, 1e300, {"real": "nan"}, {"real": "inf"}, true, false, null, "", [], [0], [1, 1],
    "bool", "uint8", "int64", "float16", "float64", "complex64"])";

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  bool one_in(std::size_t count) { return below(count) == 0; }

  /// Changes one value, which is mostly in the structure if the header has one.
  void change_header(Json& header) {
    const Json::json_pointer place("/__metadata__/wherry.structure");
    if (one_in(8) || !header.contains(place) || !header[place].is_string()) return change(header);
    Json structure = Json::parse(header[place].get<std::string>(), nullptr, false);
    if (structure.is_discarded()) return change(header);
    do {
      change(structure);
    } while (one_in(3));
    header[place] = structure.dump();
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }

  template <class List>
  const auto& any_of(const List& list) {
    return list[below(list.size())];
  }

  /// Leaves out the keys of the structure's dicts, whose loss is always the same fault.
  static void gather(Json& value, std::vector<Json*>& all, std::vector<Json*>& literals,
                     bool is_literal) {
    all.push_back(&value);
    if (is_literal && !value.is_null()) literals.push_back(&value);
    if (!value.is_structured()) return;
    if (!value.contains("dict") || !value["dict"].is_array()) {
      for (Json& item : value) gather(item, all, literals, is_literal);
      return;
    }
    all.push_back(&value["dict"]);
    for (Json& entry : value["dict"]) {
      if (!entry.is_array() || entry.size() != 2) continue;
      const bool has_literals =
          entry[0].is_string() && entry[0].get_ref<const std::string&>() == "literals";
      gather(entry[1], all, literals, is_literal || has_literals);
    }
  }

  void change(Json& root) {
    static const Json kAwkward = Json::parse(kAwkwardValues);
    static const std::vector<const detail::Op*> kOps = detail::all_ops();
    std::vector<Json*> all;
    std::vector<Json*> literals;
    gather(root, all, literals, false);
    Json& value = *any_of(!literals.empty() && one_in(3) ? literals : all);
    if (value.is_array() && !one_in(8)) {
      const auto at = static_cast<std::ptrdiff_t>(below(value.size() + 1));
      if (at < std::ssize(value) && one_in(2)) {
        value.erase(value.begin() + at);
      } else {
        value.insert(value.begin() + at, Json(any_of(value.empty() ? kAwkward : value)));
      }
    } else if (value.is_number_integer() && one_in(3)) {
      value = static_cast<std::int64_t>(value.get<std::uint64_t>() + below(5) - 2);
    } else if (value.is_string() && one_in(3)) {
      value = any_of(kOps)->name;
    } else if (one_in(2)) {
      value = any_of(kAwkward);
    } else {
      const Json* other = any_of(all);
      while (other->type() != value.type() && !one_in(8)) other = any_of(all);
      value = Json(*other);
    }
  }

  std::minstd_rand random_;
};

}  // namespace

std::string file_of(std::string_view input) {
  const std::uint64_t length = input.find('\0');
  if (!input.starts_with('{') || length == std::string_view::npos) return std::string(input);
  std::string file(reinterpret_cast<const char*>(&length), sizeof(length));
  file.append(input.substr(0, length)).append(input.substr(length + 1));
  if (input.starts_with(kOpening) && file.size() >= kChecksumOffset + kChecksumDigits) {
    file.replace(kChecksumOffset, kChecksumDigits, kChecksumDigits, '0');
    file.replace(kChecksumOffset, kChecksumDigits,
                 absl::StrFormat("%016x", XXH3_64bits(file.data(), file.size())));
  }
  return file;
}

}  // namespace wherry::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  using namespace wherry::fuzz;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view text = input.substr(0, input.find('\0'));
  Mutator mutator(seed);
  Json header = mutator.one_in(4) ? Json() : Json::parse(text, nullptr, false);
  if (header.is_object()) {
    mutator.change_header(header);
    const std::string changed = header.dump().append(input.substr(text.size()));
    if (changed.size() <= room) return changed.copy(reinterpret_cast<char*>(data), room);
  }
  return LLVMFuzzerMutate(data, size, room);
}
