// Loading a library of custom ops.
#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <cstring>
#include <set>

#include "autograd/custom_op.h"
#include "io/file.h"
#include "tensor/check.h"

namespace wherry {
namespace detail {
namespace {

/// The loader would map a library that is cut short, and the process would die of touching it.
void check_whole(std::string_view bytes, const std::string& path) {
  Elf64_Ehdr header = {};
  check(bytes.size() >= sizeof header && bytes.starts_with(ELFMAG), path, " is not a library");
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::size_t sections = std::size_t{header.e_shnum} * header.e_shentsize;
  check(header.e_shoff <= bytes.size() && sections <= bytes.size() - header.e_shoff, path,
        " is cut short. Delete it, and build it again.");
}

/// Reads the file, since a library runs its inline copies of Wherry's code as soon as it is loaded.
void check_fit(const std::string& path) {
  const InputFile file(path);
  const std::shared_ptr<char> mapped = file.map();
  const std::string_view bytes(mapped.get(), file.size());
  check_whole(bytes, path);
  constexpr std::string_view kStart = WHERRY_DETAIL_STAMP_START;
  std::size_t at = bytes.find(kStart);
  check(at != std::string_view::npos, path,
        " defines no custom op for Wherry. If it was built for PyTorch, build it again with "
        "wherry.utils.cpp_extension. See docs/extending.md");
  for (; at != std::string_view::npos; at = bytes.find(kStart, at + 1)) {
    check_stamp(bytes.substr(at, bytes.find('\0', at) - at), path);
  }
}

bool lies_in(void* library, const void* address) {
  link_map* wanted = nullptr;
  link_map* found = nullptr;
  Dl_info ignored;
  return dlinfo(library, RTLD_DI_LINKMAP, &wanted) == 0 &&
         dladdr1(address, &ignored, reinterpret_cast<void**>(&found), RTLD_DL_LINKMAP) != 0 &&
         found == wanted;
}

std::vector<std::string> load(const std::string& path) {
  check_fit(path);
  // Without a slash, the loader would search for another file than the one that was checked.
  const std::string place = path.find('/') == std::string::npos ? "./" + path : path;
  void* const library = dlopen(place.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) fail(path, " cannot be loaded: ", dlerror());

  std::vector<const CustomOpRecord*> ops = custom_ops();
  std::erase_if(ops, [&](const CustomOpRecord* op) { return !lies_in(library, op->stamp); });
  std::set<std::string> names;
  for (const CustomOpRecord* const op : ops) {
    check(op->fault.empty(), path, ": ", op->fault);
    check(names.emplace(op->name).second, path, " defines two ops named ", op->name);
  }
  // It may have been loaded before, and another library since.
  for (const CustomOpRecord* const op : ops) install_op(*op);
  return {names.begin(), names.end()};
}

}  // namespace
}  // namespace detail

std::vector<std::string> load_library(const std::string& path) {
  const detail::OpScope scope("load_library");
  return detail::load(path);
}

}  // namespace wherry
