#include "tensor/devices.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>

#include "absl/strings/str_split.h"
#include "tensor/backend_library.h"
#include "tensor/check.h"
#include "tensor/primitive.h"
#include "tensor/registry.h"

namespace wherry::detail {
namespace {

/// The library of one kind of device.
struct Library {
  std::mutex mutex;
  std::atomic<bool> was_tried = false;
  std::string failure;
  std::map<std::string, int64_t> settings;
};

Library& library_of(DeviceType type) {
  static auto* const all = new Library[kMaxDeviceTypes];
  return all[static_cast<int>(type)];
}

DeviceHooks hooks;

/// Empty if it is not installed.
std::string find_cuda_library(const std::string& packages) {
  const char* const named = std::getenv("WHERRY_CUDA_LIBRARY");
  if (named != nullptr && *named != '\0') return named;
  std::vector<std::string> folders = {own_folder()};
  for (const auto& folder : absl::StrSplit(packages, ':', absl::SkipEmpty())) {
    folders.push_back(std::string(folder) + "/wherry_cuda");
  }
  for (const std::string& folder : folders) {
    std::string path = folder + "/libwherry_cuda.so";
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  return "";
}

/// Registers the CUDA back end, or returns why that cannot be done.
std::string load_cuda(const std::string& packages, const std::map<std::string, int64_t>& settings) {
  const std::string remedy = "Install it with: pip install 'wherry[cuda]'";
  const std::string path = find_cuda_library(packages);
  if (path.empty()) return "there is no back end for CUDA. " + remedy;
  EntryPoint entry = nullptr;
  try {
    entry = entry_point_of(path);
    const WherryBackend backend = open_backend(entry, packages);
    for (const auto& [name, value] : settings) {
      if (backend.controls.configure(-1, name.c_str(), value) != kWherryOk) {
        return backend.last_error();
      }
    }
    register_backend(backend);
    return "";
  } catch (const Error& error) {
    if (entry != nullptr) return error.what();
    return join({"there is no back end for CUDA at ", path, " (", error.what(), "). ", remedy});
  }
}

const char* cause_of_failure(const WherryBackend& backend) {
  const char* const cause = backend.last_error != nullptr ? backend.last_error() : nullptr;
  return cause != nullptr ? cause : "the device reported a failure";
}

}  // namespace

const WherryBackend* find_backend(DeviceType type) {
  if (const WherryBackend* const backend = registered_backend(type)) return backend;
  Library& library = library_of(type);
  if (type == DeviceType::kCuda && !library.was_tried) {
    // Before the mutex, since the hook takes the interpreter's lock.
    const std::string packages = search_path();
    const std::scoped_lock lock(library.mutex);
    if (!library.was_tried) library.failure = load_cuda(packages, library.settings);
    library.was_tried = true;
  }
  return registered_backend(type);
}

const WherryBackend& backend_of(Device device) {
  const WherryBackend* const backend = find_backend(device.type());
  if (backend == nullptr) {
    fail("the device ", device, " cannot be used: ", library_of(device.type()).failure);
  }
  return *backend;
}

Device resolve_accelerator(Device device) {
  const WherryBackend& backend = backend_of(device);
  const int count = backend.device_count;
  check(device.index() < count, "the device ", device, " does not exist: there ",
        count == 1 ? "is " : "are ", count);
  if (device.index() >= 0) return device;
  std::int32_t index = 0;
  if (count > 1 && backend.streams.current_device != nullptr) {
    check_status(backend, backend.streams.current_device(&index));
  }
  return {device.type(), static_cast<std::int16_t>(index)};
}

void throw_status(WherryStatus status, const std::string& text) {
  if (status == kWherryBadIndex) throw IndexError(text);
  if (status == kWherryOutOfMemory) throw OutOfMemoryError(text);
  throw Error(text);
}

void check_status(const WherryBackend& backend, WherryStatus status) {
  if (status != kWherryOk) throw_status(status, message({cause_of_failure(backend)}));
}

void wait_on(const WherryBackend& backend, absl::FunctionRef<WherryStatus()> call) {
  const WherryStatus status = hooks.run_unlocked != nullptr ? hooks.run_unlocked(call) : call();
  if (status != kWherryOk) throw_status(status, cause_of_failure(backend));
}

void configure_backend(DeviceType type, const std::string& name, int64_t value) {
  Library& library = library_of(type);
  const std::scoped_lock lock(library.mutex);
  const WherryBackend* const backend = registered_backend(type);
  if (backend != nullptr && backend->controls.configure != nullptr) {
    check_status(*backend, backend->controls.configure(-1, name.c_str(), value));
  }
  library.settings[name] = value;
}

std::optional<int64_t> backend_setting(DeviceType type, const std::string& name) {
  Library& library = library_of(type);
  const std::scoped_lock lock(library.mutex);
  const auto found = library.settings.find(name);
  return found != library.settings.end() ? std::optional(found->second) : std::nullopt;
}

std::map<std::string, int64_t> backend_report(Device device, const char* topic) {
  std::map<std::string, int64_t> numbers;
  const WherryVisitor collect = [](void* context, const char* name, int64_t value) {
    static_cast<decltype(numbers)*>(context)->emplace(name, value);
  };
  const WherryBackend& backend = backend_of(device);
  if (backend.controls.report == nullptr) return numbers;
  check_status(backend, backend.controls.report(device.index(), topic, collect, &numbers));
  return numbers;
}

DeviceHooks& device_hooks() { return hooks; }

}  // namespace wherry::detail
