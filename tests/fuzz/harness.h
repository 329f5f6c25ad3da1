// What every fuzzer needs. Any exception that leaves `try_input` is a finding.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/file.h"

namespace wherry::fuzz {

/// Each fuzzer defines this.
void try_input(std::string_view input);

/// Throws what no fuzzer takes for a refusal.
inline void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

/// A regular file that no disk holds.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : file_(memfd_create("input", MFD_CLOEXEC)) {
    expect(write(file_.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "no memory file");
  }

  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  detail::Descriptor file_;
};

}  // namespace wherry::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming): libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  wherry::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
