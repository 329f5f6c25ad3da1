// The back ends of the devices other than the CPU, and how the core calls them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "wherry/backend/table.h"
#include "wherry/device.h"

namespace wherry::detail {

/// Null until the back end has been registered.
const WherryBackend* registered_backend(DeviceType type);

/// Loads the back end if nothing has tried to yet. Null if it cannot be used.
const WherryBackend* find_backend(DeviceType type);

/// The same, but throws, saying what is missing and what to do.
const WherryBackend& backend_of(Device device);

/// The error that a status and its cause stand for.
[[noreturn]] void throw_status(WherryStatus status, const std::string& text);

/// Throws, naming the running op, unless a function of the back end succeeded.
void check_status(const WherryBackend& backend, WherryStatus status);

/// Makes a call that may wait for the device, while an interpreter's other threads run. Its error
/// may be that of an earlier op, so it does not name the running one.
void wait_on(const WherryBackend& backend, absl::FunctionRef<WherryStatus()> call);

/// Changes a setting of the back end now, or when it is loaded.
void configure_backend(DeviceType type, const std::string& name, std::int64_t value);
/// What `configure_backend` was last given.
std::optional<std::int64_t> backend_setting(DeviceType type, const std::string& name);

/// The numbers that the back end of a resolved device reports under a topic.
std::map<std::string, std::int64_t> backend_report(Device device, const char* topic);

/// What an interpreter adds to the above.
struct DeviceHooks {
  /// The folders that hold installed packages, with colons between them.
  std::string (*search_path)() = nullptr;
  WherryStatus (*run_unlocked)(absl::FunctionRef<WherryStatus()> call) = nullptr;
  /// Loads the plug-ins of installed packages, and returns why each that failed did so.
  std::vector<std::string> (*load_installed_plugins)() = nullptr;
  /// Gives a warning, which may throw. Without this it goes to standard error.
  void (*warn)(const std::string& text) = nullptr;
};
DeviceHooks& device_hooks();

}  // namespace wherry::detail
