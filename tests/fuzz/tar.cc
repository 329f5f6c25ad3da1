// Shards: their compression, their headers, and the grouping of their members.
#include <numeric>

#include "absl/strings/str_format.h"
#include "tests/fuzz/harness.h"
#include "wherry/shard_reader.h"

namespace wherry::fuzz {
namespace {

constexpr std::size_t kBlockBytes = 512;
constexpr std::size_t kChecksumOffset = 148;
constexpr std::size_t kChecksumBytes = 8;

/// Mends each block whose checksum still ends as writers end it, in a null byte and a space.
std::string with_checksums(std::string tar) {
  for (std::size_t at = 0; at + kBlockBytes <= tar.size(); at += kBlockBytes) {
    const std::size_t field = at + kChecksumOffset;
    if (tar[field + 6] != '\0' || tar[field + 7] != ' ') continue;
    tar.replace(field, kChecksumBytes, kChecksumBytes, ' ');
    const auto* const block = reinterpret_cast<const unsigned char*>(&tar[at]);
    const int sum = std::accumulate(block, block + kBlockBytes, 0);
    tar.replace(field, 7, absl::StrFormat("%06o%c", sum, '\0'));
  }
  return tar;
}

}  // namespace

void try_input(std::string_view input) {
  const std::size_t choice = input.size() / kBlockBytes % 4;
  const MemoryFile file(with_checksums(std::string(input)));
  shards::ReaderOptions options = {.group = choice != 1};
  if (choice == 2) options = {.max_member_bytes = 8, .prefetch_bytes = 1};
  shards::Reader reader(file.path(), options);
  for (bool has_ended = false; !has_ended;) {
    try {
      has_ended = !reader.next();
    } catch (const shards::ShardError& error) {
      expect(error.offset() >= 0, "a fault has no place");
    }
  }
}

}  // namespace wherry::fuzz
