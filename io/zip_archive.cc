#include "io/zip_archive.h"

#include <array>

#include "io/cursor.h"

namespace wherry::detail {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

constexpr std::string_view kMemberMark = "PK\x01\x02";
constexpr std::string_view kEndMark = "PK\x05\x06";
constexpr std::string_view kZip64LocatorMark = "PK\x06\x07";
constexpr std::size_t kZip64LocatorBytes = 20;
constexpr uint16_t kZip64Field = 1;

/// Table n holds the CRC of each byte when n zeros follow it, so that eight bytes go in one step.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables = {};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320);
      table[byte] = crc;
    }
  }
  return tables;
}();

uint32_t crc32(std::string_view bytes) {
  uint32_t crc = UINT32_MAX;
  Cursor cursor(bytes);
  for (std::size_t words = bytes.size() / 8; words > 0; --words) {
    const uint64_t word = cursor.take<uint64_t>() ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (int at = 0; at < 8; ++at) crc ^= kCrcTables[7 - at][(word >> (8 * at)) & 0xff];
  }
  while (!cursor.is_at_end()) {
    crc = (crc >> 8) ^ kCrcTables[0][(crc ^ cursor.take<std::uint8_t>()) & 0xff];
  }
  return ~crc;
}

/// The list of members, which the records at the end of the archive point to.
std::string_view directory_of(std::string_view bytes) {
  const std::size_t end = bytes.rfind(kEndMark);
  check(end != std::string_view::npos && end >= kZip64LocatorBytes,
        "it is a zip archive that is cut short");
  Cursor locator(bytes, end - kZip64LocatorBytes);
  if (locator.take(4) == kZip64LocatorMark) {
    locator.take(4);  // The disk.
    Cursor record(bytes, locator.take<uint64_t>());
    record.take(40);  // The mark, the record's size, versions, disks and counts.
    const auto size = record.take<uint64_t>();
    return Cursor(bytes, record.take<uint64_t>()).take(size);
  }
  Cursor record(bytes, end + 12);  // After the mark, disks and counts.
  const auto size = record.take<uint32_t>();
  return Cursor(bytes, record.take<uint32_t>()).take(size);
}

/// The extra field that holds the numbers too large for their usual places.
std::string_view wide_numbers(std::string_view extra) {
  for (Cursor fields(extra); !fields.is_at_end();) {
    const auto kind = fields.take<uint16_t>();
    const std::string_view field = fields.take(fields.take<uint16_t>());
    if (kind == kZip64Field) return field;
  }
  return {};
}

}  // namespace

ZipArchive::ZipArchive(std::string_view bytes) : bytes_(bytes) {
  uint64_t unclaimed = bytes.size();
  for (Cursor entry(directory_of(bytes)); !entry.is_at_end();) {
    check(entry.take(4) == kMemberMark, "its zip directory is damaged");
    entry.take(6);  // Versions and flags.
    const auto method = entry.take<uint16_t>();
    entry.take(4);  // The time.
    const auto checksum = entry.take<uint32_t>();
    uint64_t stored_size = entry.take<uint32_t>();
    uint64_t size = entry.take<uint32_t>();
    const auto name_size = entry.take<uint16_t>();
    const auto extra_size = entry.take<uint16_t>();
    const auto comment_size = entry.take<uint16_t>();
    entry.take(8);  // The disk and attributes.
    uint64_t offset = entry.take<uint32_t>();
    const std::string_view name = entry.take(name_size);
    Cursor wide(wide_numbers(entry.take(extra_size)));
    entry.take(comment_size);
    for (uint64_t* const number : {&size, &stored_size, &offset}) {
      if (*number == UINT32_MAX) *number = wide.take<uint64_t>();
    }
    // Members that overlap would each be copied out of the same bytes.
    check(!__builtin_sub_overflow(unclaimed, method != 0 ? stored_size : size, &unclaimed),
          "it is damaged: its members claim more bytes than it has");
    members_[name.substr(name.find('/') + 1)] = {method != 0, checksum, size, offset};
  }
}

std::string_view ZipArchive::read(std::string_view name) const {
  const auto found = members_.find(name);
  check(found != members_.end(), "it is a zip archive with no '", name, "'");
  const Member& member = found->second;
  check(!member.is_compressed, "it is a compressed zip archive, which only Python's `load` reads");
  Cursor header(bytes_, member.header_offset);
  check(starts_zip(header.take(26)), "it is damaged: '", name, "' is not where it should be");
  const uint64_t name_size = header.take<uint16_t>();
  header.take(name_size + header.take<uint16_t>());
  const std::string_view contents = header.take(member.size);
  // PyTorch can be told to skip the checksums, and then writes zeros.
  check(member.checksum == 0 || member.checksum == crc32(contents),
        "it is damaged: the checksum of '", name, "' does not match");
  return contents;
}

}  // namespace wherry::detail
