#include "wherry/device.h"

#include <algorithm>
#include <charconv>
#include <iterator>

#include "tensor/check.h"

namespace wherry {
namespace {

constexpr std::string_view kTypeNames[] = {"cpu", "cuda"};

}  // namespace

Device::Device(std::string_view name) : Device() {
  const std::string_view type = name.substr(0, name.find(':'));
  const auto* const found = std::find(std::begin(kTypeNames), std::end(kTypeNames), type);
  bool is_valid = found != std::end(kTypeNames);
  if (type != name) {
    const auto [end, error] = std::from_chars(type.end() + 1, name.end(), index_);
    is_valid &= error == std::errc() && end == name.end() && index_ >= 0;
  }
  detail::check(is_valid, "'", name, "' is not a device. Write 'cpu', 'cuda' or 'cuda:N'.");
  type_ = static_cast<DeviceType>(found - kTypeNames);
}

std::string to_string(Device device) {
  const std::string type(kTypeNames[static_cast<int>(device.type())]);
  return device.index() < 0 ? type : type + ":" + std::to_string(device.index());
}

}  // namespace wherry
