#include "wherry/device.h"

#include <atomic>
#include <charconv>

#include "tensor/check.h"
#include "tensor/registry.h"
#include "wherry/plugins.h"

namespace wherry {

using namespace detail;

namespace {

/// Why the plug-ins that failed did so. A search is slow, so only the first unknown name starts
/// one.
const std::vector<std::string>& discover_once() {
  // No lock, since a search takes the interpreter's. Two at once do no harm.
  static std::atomic<const std::vector<std::string>*> failures = nullptr;
  if (failures == nullptr) failures = new std::vector(plugins::discover());
  return *failures;
}

[[noreturn]] void refuse(std::string_view name, const std::vector<std::string>& notes = {}) {
  Error error(message({"'", name, "' is not a device. Write 'cpu', 'cuda' or 'cuda:N'."}));
  for (const DeviceType type : plugin_types()) {
    error.add_note(join({"A plug-in also brings '", name_of(type), "'."}));
  }
  for (const std::string& note : notes) error.add_note(note);
  throw std::move(error);
}

}  // namespace

Device::Device(std::string_view name) : Device() {
  const std::string_view kind = name.substr(0, name.find(':'));
  if (kind != name) {
    const auto [end, error] = std::from_chars(kind.end() + 1, name.end(), index_);
    if (error != std::errc() || end != name.end() || index_ < 0) refuse(name);
  }
  std::optional<DeviceType> type = find_device_type(kind);
  if (!type) {
    if (!is_type_name(kind)) refuse(name);
    const std::vector<std::string>& failures = discover_once();
    type = find_device_type(kind);
    if (!type) refuse(name, failures);
  }
  type_ = *type;
}

std::string to_string(Device device) {
  const std::string type(name_of(device.type()));
  return device.index() < 0 ? type : type + ":" + std::to_string(device.index());
}

}  // namespace wherry
