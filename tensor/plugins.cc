#include "wherry/plugins.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "tensor/backend_library.h"
#include "tensor/check.h"
#include "tensor/device_memory.h"
#include "tensor/devices.h"
#include "tensor/primitive.h"
#include "tensor/registry.h"

namespace wherry::plugins {

using namespace detail;

namespace {

struct Loaded {
  std::mutex mutex;
  /// One library has one entry point, by whatever path it is reached.
  std::map<EntryPoint, DeviceType> types;
};

DeviceType load_library(const std::string& file) {
  static auto* const loaded = new Loaded;
  const std::string packages = search_path();
  const std::scoped_lock lock(loaded->mutex);
  const EntryPoint entry = entry_point_of(file);
  if (const auto found = loaded->types.find(entry); found != loaded->types.end()) {
    return found->second;
  }
  const WherryBackend backend = open_backend(entry, packages);
  if (backend.device_type == name_of(DeviceType::kCuda)) {
    throw Error("the name 'cuda' is taken. WHERRY_CUDA_LIBRARY chooses that device's library.");
  }
  return loaded->types[entry] = register_backend(backend);
}

}  // namespace

Device load(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw ValueError("a path cannot hold a null byte");
  const std::string refusal = join({"the plug-in '", path, "' cannot be loaded: "});
  if (access(path.c_str(), R_OK) != 0) {
    const int code = errno;
    throw FileError(refusal + std::generic_category().message(code), code);
  }
  try {
    // The system would look for a bare name in its own folders.
    return load_library(path.find('/') == std::string::npos ? "./" + path : path);
  } catch (const Error& error) {
    throw Error(refusal + error.what());
  }
}

std::vector<std::string> discover() {
  // A package may name a device while it is being imported.
  thread_local bool is_discovering = false;
  if (std::exchange(is_discovering, true)) return {};
  const absl::Cleanup done = [] { is_discovering = false; };

  std::vector<std::string> failures;
  const char* const listed = std::getenv("WHERRY_PLUGINS");
  for (const auto& path :
       absl::StrSplit(std::string(listed != nullptr ? listed : ""), ':', absl::SkipEmpty())) {
    try {
      load(std::string(path));
    } catch (const Error& error) {
      failures.push_back(join({"WHERRY_PLUGINS: ", error.what()}));
    }
  }
  if (const auto load_installed = device_hooks().load_installed_plugins) {
    for (std::string& failure : load_installed()) failures.push_back(std::move(failure));
  }
  return failures;
}

std::vector<Device> devices() {
  std::vector<Device> all;
  for (const DeviceType type : plugin_types()) {
    for (int index = 0; index < backend_of(type).device_count; ++index) {
      all.emplace_back(type, static_cast<std::int16_t>(index));
    }
  }
  return all;
}

std::string device_name(Device device) {
  const WherryBackend& backend = backend_of(device);
  const int index = resolve(device).index();
  const char* name = nullptr;
  if (backend.controls.device_name != nullptr) {
    check_status(backend, backend.controls.device_name(index, &name));
  }
  return name != nullptr ? name : backend.device_type;
}

std::vector<std::string> kernels(Device device) { return kernel_names(resolve(device).type()); }

void synchronize(Device device) {
  const WherryBackend& backend = backend_of(device);
  const int index = resolve(device).index();
  if (backend.streams.synchronize_device == nullptr) return;
  wait_on(backend, [&] { return backend.streams.synchronize_device(index); });
  return_borrowed_memory();
}

}  // namespace wherry::plugins
