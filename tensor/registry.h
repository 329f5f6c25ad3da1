// Which back ends there are, and how one more is added.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/backend/table.h"
#include "wherry/device.h"

namespace wherry::detail {

constexpr int kFirstPluginType = static_cast<int>(DeviceType::kCuda) + 1;

/// PyTorch's other devices. Its programs take them to be absent, so no plug-in may have their
/// names.
constexpr std::string_view kAbsentDeviceTypes[] = {"hpu", "meta", "mps", "mtia", "xla", "xpu"};

/// Whether the text has the form of a device's name without an index.
bool is_type_name(std::string_view name);

/// Among the CPU, CUDA and the plug-ins that are loaded.
std::optional<DeviceType> find_device_type(std::string_view name);
/// Empty if no plug-in has taken the value.
std::string_view name_of(DeviceType type);

/// Those of the plug-ins that are loaded, in order.
std::vector<DeviceType> plugin_types();

/// The table as this core knows it, whatever its size. Throws if it breaks a rule of table.h.
WherryBackend checked_table(const WherryBackend* given);

/// Makes the devices of a checked table usable. Throws if there is no place for them.
DeviceType register_backend(const WherryBackend& backend);

/// Sorted.
std::vector<std::string> kernel_names(DeviceType type);

}  // namespace wherry::detail
