#include "io/tar_parser.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "tensor/check.h"

namespace wherry::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::int64_t kMaxExtensionBytes = 1 << 20;
/// How much memory a member gets on its header's word alone.
constexpr std::int64_t kTrustedBytes = 16 << 20;
constexpr std::int64_t kMaxSize = std::int64_t{1} << 62;

/// The place of a field in a header.
struct Slot {
  std::size_t start;
  std::size_t size;

  std::string_view in(std::string_view header) const { return header.substr(start, size); }
};
constexpr Slot kName = {0, 100};
constexpr Slot kSize = {124, 12};
constexpr Slot kChecksum = {148, 8};
constexpr Slot kMagic = {257, 6};
constexpr Slot kPrefix = {345, 155};
constexpr std::size_t kType = 156;
// Whether a block with more of a GNU sparse map follows a header, or such a block.
constexpr std::size_t kHeaderIsExtended = 482;
constexpr std::size_t kMapIsExtended = 504;

std::string_view before_null(std::string_view text) { return text.substr(0, text.find('\0')); }

bool is_zero(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

std::optional<std::int64_t> parse_digits(std::string_view digits, int base) {
  std::int64_t value = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
  if (error != std::errc() || stop != end || value < 0 || value > kMaxSize) return {};
  return value;
}

/// Octal between spaces, or base 256 behind a mark.
std::optional<std::int64_t> parse_number(std::string_view field) {
  if (field[0] == '\x80') {
    std::int64_t value = 0;
    for (const unsigned char byte : field.substr(1)) {
      if (value >= kMaxSize >> 8) return {};
      value = value << 8 | byte;
    }
    return value;
  }
  field = before_null(field);
  const std::size_t first = field.find_first_not_of(' ');
  if (first == std::string_view::npos) return 0;
  return parse_digits(field.substr(first, field.find_last_not_of(' ') + 1 - first), 8);
}

/// The checksum's own field counts as spaces.
template <class Byte>
int sum_of(std::string_view header) {
  int sum = 0;
  // A fixed count lets the loop be vectorised.
  for (int i = 0; i < 512; ++i) sum += static_cast<Byte>(header[i]);
  for (const char byte : kChecksum.in(header)) sum += ' ' - static_cast<Byte>(byte);
  return sum;
}

/// Some old programs summed signed bytes.
bool has_valid_checksum(std::string_view header) {
  const std::optional<std::int64_t> stated = parse_number(kChecksum.in(header));
  return stated == sum_of<unsigned char>(header) || stated == sum_of<signed char>(header);
}

std::string name_in(std::string_view header) {
  const std::string_view name = before_null(kName.in(header));
  // GNU's own format, whose magic ends in a space, keeps times where ustar has the prefix.
  const std::string_view prefix = before_null(kPrefix.in(header));
  if (prefix.empty() || kMagic.in(header) != "ustar\0"sv) return std::string(name);
  return std::string(prefix).append("/").append(name);
}

}  // namespace

void TarParser::require(bool is_sound, std::string_view problem) {
  if (is_sound) return;
  bad_header_ = header_offset_;
  fail(problem);
}

void TarParser::read(std::int64_t count, std::string* into, std::string_view place) {
  while (count > 0) {
    const std::string_view bytes = stream_.take(count);
    check(!bytes.empty(), "it is cut short inside ", place);
    if (into != nullptr) into->append(bytes);
    count -= std::ssize(bytes);
  }
}

/// False for a block of zeros.
bool TarParser::read_header() {
  read(std::exchange(unread_, 0) + std::exchange(padding_, 0), nullptr, place_);
  header_offset_ = stream_.offset();
  header_ = stream_.take(kBlockBytes);
  check(!header_.empty(),
        header_offset_ > 0 ? "it is cut short: it has no end mark" : "it is empty");
  read(kBlockBytes - std::ssize(header_), &header_,
       header_offset_ > 0 ? "a header" : "its first header, or is no tar file");
  if (is_zero(header_)) return false;
  require(has_valid_checksum(header_), header_offset_ > 0
                                           ? "a header is damaged"
                                           : "its first header is damaged, or it is no tar file");
  return true;
}

/// Reading to the very end also makes the inflater compare its checksum.
void TarParser::read_end() {
  for (std::string_view bytes; !(bytes = stream_.take(kMaxSize)).empty();) {
    require(is_zero(bytes), "data follows an end mark: a header is zeroed, or shards were joined");
  }
  const std::int64_t length = stream_.offset() - header_offset_;
  check(length >= 2 * kBlockBytes && length % kBlockBytes == 0,
        "it is cut short inside its end mark");
}

void TarParser::begin_contents(std::int64_t size) {
  unread_ = size;
  padding_ = -size & (kBlockBytes - 1);
}

std::string TarParser::contents() {
  std::string bytes;
  while (unread_ > 0) {
    // Growing eightfold copies little, and ends with no room to spare.
    std::int64_t room = std::ssize(bytes) + unread_;
    while (room > std::max(kTrustedBytes, 8 * std::ssize(bytes))) room = (room + 7) / 8;
    const std::int64_t count = room - std::ssize(bytes);
    bytes.reserve(room);
    unread_ -= count;
    read(count, &bytes, place_);
  }
  return bytes;
}

/// Each record is "LENGTH KEY=VALUE\n", whose length counts all of it.
void TarParser::apply_pax(std::string_view records, TarMember& member,
                          std::optional<std::int64_t>& size) {
  constexpr std::string_view kProblem = "a PAX header is damaged";
  while (!is_zero(records)) {
    const std::size_t space = records.find(' ');
    const std::size_t equals = records.find('=', space);
    const std::size_t length = parse_digits(records.substr(0, space), 10).value_or(0);
    require(equals < length && length <= records.size() && records[length - 1] == '\n', kProblem);
    const std::string_view key = records.substr(space + 1, equals - space - 1);
    const std::string_view value = records.substr(equals + 1, length - equals - 2);
    if (key == "GNU.sparse.name" || (key == "path" && !member.is_sparse)) member.name = value;
    if (key.starts_with("GNU.sparse.")) member.is_sparse = true;
    if (key == "size") {
      size = parse_digits(value, 10);
      require(size.has_value(), kProblem);
    }
    records.remove_prefix(length);
  }
}

std::optional<TarMember> TarParser::next() {
  if (stream_.offset() == 0) {
    // A member's name may begin with the magic bytes of a compressed format.
    const std::string_view start = stream_.peek_stored(kBlockBytes);
    if (std::ssize(start) < kBlockBytes || !has_valid_checksum(start)) stream_.detect_compression();
  }
  TarMember member;
  std::optional<std::int64_t> extended_size;
  bool is_extended = false;
  while (read_header()) {
    if (!is_extended) member.offset = header_offset_;
    const char type = header_[kType];
    const std::int64_t size = parse_number(kSize.in(header_)).value_or(-1);
    require(size >= 0, "a header has no valid size");
    if ("xXgLK"sv.find(type) != std::string_view::npos) {
      require(size <= kMaxExtensionBytes, "an extended header is larger than 1 MiB");
      place_ = "an extended header";
      begin_contents(size);
      const std::string extension = contents();
      if (type == 'x' || type == 'X') apply_pax(extension, member, extended_size);
      if (type == 'L') member.name = before_null(extension);
      is_extended |= type != 'g';
      continue;
    }
    if (member.name.empty()) member.name = name_in(header_);
    place_ = member.name;
    if (type == 'S') {
      member.is_sparse = true;
      for (char more = header_[kHeaderIsExtended]; more != 0; more = header_[kMapIsExtended]) {
        header_.clear();
        read(kBlockBytes, &header_, place_);
      }
    }
    // Links, devices, folders and pipes have no contents, whatever size they state.
    member.size = type >= '1' && type <= '6' ? 0 : extended_size.value_or(size);
    begin_contents(member.size);
    const bool is_regular = "07S\0"sv.find(type) != std::string_view::npos;
    if (is_regular && !member.name.ends_with('/')) return member;
    member = {};
    extended_size.reset();
    is_extended = false;
  }
  require(!is_extended, "an extended header is followed by no member");
  read_end();
  return {};
}

}  // namespace wherry::detail
