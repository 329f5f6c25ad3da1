// The zip archive and the pickle of PyTorch's files, as C++ reads them. An input is an archive, or
// else a pickle and its storages with `kSeparator` between them.
#include "io/pytorch_archive.h"

#include <vector>

#include "absl/strings/str_split.h"
#include "tests/fuzz/harness.h"
#include "wherry/errors.h"

namespace wherry::fuzz {
namespace {

using namespace detail;

constexpr const char* kSeparator = "\n-storage-\n";
constexpr const char* kMemberMark = "PK\x01\x02";

template <class Field>
std::string field(std::size_t number) {
  return {reinterpret_cast<const char*>(&number), sizeof(Field)};
}

std::string zeros(std::size_t count) { return std::string(count, '\0'); }

std::string zipped(std::string_view input) {
  std::string members;
  std::string directory;
  int key = -1;
  const std::vector<std::string> parts = absl::StrSplit(std::string(input), kSeparator);
  for (const std::string& part : parts) {
    const std::string name = key < 0 ? "a/data.pkl" : "a/data/" + std::to_string(key);
    const std::string size = field<std::uint32_t>(part.size());
    const std::string sizes = size + size + field<std::uint32_t>(name.size());
    directory += kMemberMark + zeros(16) + sizes + zeros(10);
    directory += field<std::uint32_t>(members.size()) + name;
    members += "PK\x03\x04" + zeros(14) + sizes;
    members += name + part;
    ++key;
  }
  return members + directory + "PK\x05\x06" + zeros(8) + field<std::uint32_t>(directory.size()) +
         field<std::uint32_t>(members.size()) + zeros(2);
}

/// A checksum of 0 is not checked.
std::string without_checksums(std::string zip) {
  for (std::size_t at = zip.find(kMemberMark); at != std::string::npos && at + 20 <= zip.size();
       at = zip.find(kMemberMark, at + 1)) {
    zip.replace(at + 16, 4, zeros(4));
  }
  return zip;
}

void read(std::string_view zip) {
  const std::vector<char> exact(zip.begin(), zip.end());  // So that any overrun is seen.
  try {
    read_pytorch_archive(
        ZipArchive({exact.data(), exact.size()}),
        [](const Tensor& tensor, const std::string& /*device*/) { return tensor; });
  } catch (const OutOfMemoryError&) {
    throw;
  } catch (const Error&) {
    return;
  }
}

}  // namespace

void try_input(std::string_view input) {
  if (!starts_zip(input)) return read(zipped(input));
  read(input);
  read(without_checksums(std::string(input)));
}

}  // namespace wherry::fuzz
