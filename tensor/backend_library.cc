#include "tensor/backend_library.h"

#include <dlfcn.h>

#include "tensor/check.h"
#include "tensor/devices.h"
#include "tensor/registry.h"

namespace wherry::detail {

std::string own_folder() {
  Dl_info found = {};
  const std::string path = dladdr(&device_hooks(), &found) != 0 ? found.dli_fname : "";
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

// A C++ program that uses the wheel's library finds packages beside the wheel.
std::string search_path() {
  const std::string folder = own_folder();
  const std::size_t package = (folder + "/").rfind("/wherry/");
  const std::string beside = package == std::string::npos ? "" : folder.substr(0, package);
  const auto of_interpreter = device_hooks().search_path;
  return of_interpreter == nullptr ? beside : beside + ":" + of_interpreter();
}

EntryPoint entry_point_of(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(join({"it is not a shared library that can be loaded here: ", dlerror()}));
  }
  void* const entry = dlsym(library, "wherry_open_backend");
  if (entry == nullptr) throw Error("it does not export the function wherry_open_backend");
  return reinterpret_cast<EntryPoint>(entry);
}

WherryBackend open_backend(EntryPoint entry, const std::string& packages) {
  char cause[kWherryMessageSize + 1] = {};
  const WherryBackend* const backend = entry(kWherryBackendVersion, packages.c_str(), cause);
  if (backend == nullptr) throw Error(cause[0] != '\0' ? cause : "it refused, and did not say why");
  return checked_table(backend);
}

}  // namespace wherry::detail
